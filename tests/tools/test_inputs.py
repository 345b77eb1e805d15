"""Files that are handed in, and the previews of tables."""

import asyncio
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from research_assistant import ResearchAssistantError
from research_assistant.tools.previews import find_named_tables, preview
from tests.chat_server import native, prompt_of, says


def test_every_tool_reads_them_by_name_for_the_rest_of_the_thread(make, server, tmp_path):
    (tmp_path / "otters.md").write_text("The otter count was 318.")
    with closing(sqlite3.connect(tmp_path / "field.db")) as database:
        database.executescript("CREATE TABLE holts(n); INSERT INTO holts VALUES (318)")
    every_tool = native(
        ("search_academic", {"query": "otter count"}),
        ("search_academic", {"query": "count", "files": ["otters.md"]}),
        ("query_sqlite", {"sql_query": "SELECT n FROM holts"}),
        ("manage_files", {"action": "read", "filepath": "otters.md"}),
        ("fetch_web_page", {"url_or_filepath": "otters.md"}),
        ("execute_python_code", {"code": "open('otters.md').read()"}),
    )
    server.script(says("Hello."), every_tool, says("318."), every_tool, says("318."))
    first = make(workspace=None, thread="t")
    first.ask("Hello.")
    answers = [first.ask("How many?", files=[tmp_path / "otters.md", tmp_path / "field.db"])]
    (tmp_path / "otters.md").unlink()
    answers.append(make(workspace=None, thread="t").ask("Again?"))

    for answer in answers:
        assert ["318" in step.observation for step in answer.steps] == [True] * 6
        assert not answer.artifacts
    assert "holts(n)" in prompt_of(server.requests[1])
    assert "otters.md" not in make(workspace=None).tools["manage_files"].invoke({"action": "list"})


def test_one_is_read_in_place_of_a_workspace_file_until_a_reset(make, server, tmp_path):
    (tmp_path / "latency.csv").write_text("mine\n1\n")
    server.otherwise = says("Seen.")
    assistant = make()
    python = assistant.tools["execute_python_code"]
    python.invoke("kept = open('latency.csv').read()")
    asyncio.run(assistant.aask("Look.", files=tmp_path / "latency.csv"))

    assert python.invoke("len(kept) > 9, open('latency.csv').read()") == "(True, 'mine\\n1\\n')"
    read = {"action": "read", "filepath": "latency.csv"}
    assert "mine" in assistant.tools["manage_files"].invoke(read)
    assistant.reset()
    assert "mine" not in assistant.tools["manage_files"].invoke(read)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["a/x.csv", "gone.csv"], "missing"),
        (["a"], "is a folder"),
        (["a/.env"], "hidden"),
        (["a/x.csv", "b/x.csv"], "same name"),
        ([7], "`files` must be"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_before_any_request(make, home, files, cause):
    for name in ("a/x.csv", "b/x.csv", "a/.env"):
        (home.parent / name).parent.mkdir(exist_ok=True)
        (home.parent / name).touch()
    with pytest.raises(ResearchAssistantError, match=cause):
        make().ask("Look.", files=files)
    assert not (home / "inputs").exists()


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("What is the mean in runs.csv?", ["runs.csv"]),
        ("请看Runs.csv的均值", ["runs.csv"]),
        ("Summarise the runs table.", ["runs.csv"]),
        ("Open data/field notes.xlsx", ["data/field notes.xlsx"]),
        ("Is old_runs.csv there?", []),
        ("How many runs are in the file?", []),
    ],
)
def test_the_tables_that_a_question_names(question, named):
    assert find_named_tables(question, ["runs.csv", "runs.md", "data/field notes.xlsx"]) == named


@pytest.mark.parametrize(
    "data",
    [
        "城市,x\n北京,1.5\n上海,2.5\n".encode("utf-8-sig"),
        "城市;x\r\n北京是中国的首都;1,5\r\n上海是最大的城市;2,5\r\n".encode("gbk"),
        "A title\n\n城市,x\n北京,1.5\n上海,2.5\n".encode(),
        "sep=;\n城市;x\n北京;1.5\n上海;2.5\n".encode(),
        "城市\tx\n北京\t1.5\n上海\t2.5\n".encode("utf-16"),
    ],
)
def test_a_preview_gives_a_call_that_reads_the_file(tmp_path, data):
    (tmp_path / "t.csv").write_bytes(data)
    call, _, rest = preview("t.csv", tmp_path / "t.csv", 1000).partition(" has the columns ")
    assert rest.startswith("'城市' str, 'x' float64") and "| 2.5" in rest
    assert eval(call, {"pd": pd}).x.sum() == 4


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["2024-03-02", "2024-01-13"], pd.Timestamp("2024-03-02")),
        (["02/03/2024", "13/01/2024"], pd.Timestamp("2024-03-02")),
        (["03/02/2024 08:30", "01/13/2024 09:00"], pd.Timestamp("2024-03-02 08:30")),
        (["2 Mar 2024", "3 Mar 2024"], pd.Timestamp("2024-03-02")),
        (["02/03/2024", "02/04/2024"], "02/03/2024"),
        (["2024-03-02", "soon"], "2024-03-02"),
        (["March", "April"], "March"),
    ],
)
def test_dates_are_read_as_dates_only_where_their_format_is_sure(
    tmp_path, monkeypatch, cells, first
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("day,x\n" + "".join(f"{cell},1\n" for cell in cells))
    call, _, _ = preview("t.csv", tmp_path / "t.csv", 1000).partition(" has the columns ")
    assert eval(call, {"pd": pd}).day[0] == first


def test_the_model_sees_a_named_table_and_no_other(make, server):
    server.otherwise = says("Fine.")
    make().ask("What is in latency.csv?")
    make().ask("What is ReAct?")
    assert ["first rows" in prompt_of(request) for request in server.requests] == [True, False]


def test_the_copies_go_with_their_thread(make, server, home, tmp_path):
    (tmp_path / "otters.md").write_text("318")
    server.script(says("Hello."))
    assistant = make(thread="t")
    assistant.ask("Hello.", files=tmp_path / "otters.md")
    assert list(home.rglob("otters.md"))
    assistant.delete_thread("t")
    assert not list(home.rglob("otters.md"))
