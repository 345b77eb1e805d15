"""The preview, Python, SQL's results, the guide and the other tools all give the same table."""

import sqlite3
from contextlib import closing

import pandas as pd
import pyreadstat
import pytest

from research_assistant.testing import ScriptedChatModel, tool_call
from tests.chat_server import prompt_of, says

LONG = 1239162456494753671
TOWNS = "town;people\nAalen;1.200\nBonn;850\nCelle;12.400\nTotal;14.450\n"


def list_notices(reports):
    return " ".join(report.text for report in reports if report.kind == "notice")


def find_call(prompt):
    return next(line for line in prompt.split("\n") if " has the columns " in line).split(" has ")[
        0
    ]


def guide(make, query, **settings):
    replies = [
        tool_call("query_sqlite", sql_query=each) for each in (f"/* Plan. */ {query}", query)
    ]
    model = ScriptedChatModel(replies=["data", *replies, "Done."])
    return make(model=model, guidance="on", **settings), model


def test_a_doubt_is_told_to_the_model_and_the_user(make, server, sample):
    (sample / "towns.csv").write_text(TOWNS)
    server.script(says("Seen."))
    reports = []
    assistant = make(listener=reports.append)
    assistant.ask("Sum up towns.csv")
    prompt = prompt_of(server.requests[0])
    assert "a thousands mark" in prompt and "a thousands mark" in list_notices(reports)
    code = f"import pandas as pd\nprint({find_call(prompt)}.people.sum())"
    assert assistant.tools["execute_python_code"].invoke(code).startswith("14450")


def test_the_guide_reads_the_whole_file(make, sample):
    rows = "".join(f"Hamlet {n};1\n" for n in range(30_000))
    (sample / "towns.csv").write_text(f"town;people\n{rows}Celle;12.400\nTotal;42.400\n")
    reports = []
    assistant, model = guide(make, "SELECT sum(people) FROM towns", listener=reports.append)
    answer = assistant.ask("How many people are in towns.csv?")
    assert "\n42400" in answer.steps[0].observation
    assert "'Total'" in model.prompts[1][-1].text and "'Total'" in list_notices(reports)


def test_a_query_reaches_python_with_its_types(make, tmp_path):
    rows = [
        (f"{n:05}", "ZA" if n % 3 else "NA", None if n % 2 else LONG + n, [None, "", "a"][n % 3])
        for n in range(300)
    ]
    with closing(sqlite3.connect(tmp_path / "ids.db")) as database, database:
        database.execute("CREATE TABLE t(zip TEXT, cc TEXT, parent INTEGER, remark TEXT)")
        database.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
    assistant = make(database=tmp_path / "ids.db", style="code")
    note = assistant.tools["query_sqlite"].invoke("SELECT * FROM t")
    call = note.partition("saved for Python: ")[2].removesuffix(".")
    code = f"import pandas as pd\nsaved, direct = {call}, query_sqlite('SELECT * FROM t')"
    assistant.tools["execute_python_code"].invoke(code)
    for frame in map(assistant.get, ["saved", "direct"]):
        cells = frame.astype(object).where(frame.notna(), None)
        assert list(cells.itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize("name", ["survey.sav", "survey.dta", "survey.xpt"])
def test_a_statistics_file_is_read_with_its_labels(make, server, sample, name):
    write = getattr(pyreadstat, f"write_{name[-3:].replace('xpt', 'xport')}")
    codes = {} if name.endswith("xpt") else {"variable_value_labels": {"q2": {1: "vegan"}}}
    frame = pd.DataFrame({"q1": [0.0, 41.0], "q2": [1, 1]})
    write(frame, sample / name, column_labels=["Otters seen", "Diet"], **codes)
    server.script(says("Seen."))
    assistant = make()
    assistant.ask(f"Sum up {name}")
    prompt, tools, diet = prompt_of(server.requests[0]), assistant.tools, "vegan" if codes else "1"
    assert "'q1' float64 (Otters seen)" in prompt
    code = f"import pandas as pd\nprint(*{find_call(prompt)}.iloc[0])"
    assert tools["execute_python_code"].invoke(code).startswith(f"0.0 {diet}")
    text = tools["manage_files"].invoke({"action": "read", "filepath": name})
    assert "q1,Otters seen" in text and f"41,{diet}" in text
    assert name in tools["search_academic"].invoke({"query": "otters seen"})


def test_the_guide_finds_a_variable_by_its_label(make, sample):
    frame = pd.DataFrame({"q1": [2.0, 41.0]})
    pyreadstat.write_sav(frame, sample / "survey.sav", column_labels=["Otters seen"])
    assistant, model = guide(make, "SELECT max(q1) FROM survey")
    assert "41" in assistant.ask("What is the most otters seen?").steps[0].observation
    assert "q1 NUMERIC, -- Otters seen" in model.prompts[1][-1].text


def test_the_dates_of_a_time_series_are_told_and_can_be_queried(make, server):
    rain = pd.Series([1, 2, 4], pd.date_range("2023-12-31", periods=3), name="mm")
    server.script(says("Seen."))
    assistant = make()
    assistant.attach(rain=rain)
    assistant.ask("How wet?")
    assert "(2023-12-31 … 2024-01-02)" in prompt_of(server.requests[0])
    assistant, _ = guide(make, "SELECT sum(mm) FROM rain WHERE year(date) = 2024")
    assistant.attach(rain=rain)
    assert "\n6" in assistant.ask("How much rain in 2024?").steps[0].observation
