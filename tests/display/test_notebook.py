"""A saved notebook gives the answer's numbers again, and cannot change an original."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import nbclient
import nbformat
import pandas as pd
import pytest

from research_assistant import ResearchAssistantError
from research_assistant.results import Origin
from tests.chat_server import calls, says

MANY = "WITH RECURSIVE t(n) AS (SELECT 1 UNION SELECT n + 1 FROM t WHERE n < 500) SELECT n FROM t"


def python(code):
    return calls("tools", "execute_python_code", code=code)


def query(sql):
    return calls("tools", "query_sqlite", sql_query=sql)


def run(path, *added, **options):
    """Run a notebook with more cells. Give what its cells printed, and what they warned of."""
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    notebook.cells += map(nbformat.v4.new_code_cell, added)
    nbclient.execute(notebook, cwd=str(path.parent), **options)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    texts = [
        "".join(each.text for each in outputs if each.get("name") == name)
        for name in ("stdout", "stderr")
    ]
    return texts[0].splitlines(), texts[1]


def test_it_runs_again_with_earlier_turns_inputs_and_saved_rows(make, server, sample, tmp_path):
    (tmp_path / "k.txt").write_text("3")
    server.script(python("import pandas as pd\nk = int(open('k.txt').read())\nk.typo"), says("No."))
    server.script(query(MANY))
    server.script(python("total = pd.read_csv('query_1.csv').n.sum()"), says("Done."))
    last = "print(total * k, len(pd.read_csv('latency.csv')), query_sqlite('SELECT 7').iat[0, 0])"
    server.script(says(f"```python\nopen('out', 'w')\n{last}\n```"), says("<script>x</script>"))
    assistant = make(thread="t")
    assistant.ask("Read it.", files=tmp_path / "k.txt")
    assistant.ask("Add them.")
    answer = assistant.ask("Multiply.", style="code")
    before = sorted(sample.rglob("*"))

    path = make(thread="t").history[-1].save(tmp_path / "elsewhere/x.ipynb")
    printed, warned = run(path, "print(k)", "open('latency.csv', 'w').close()")

    assert printed == [answer.sources[-1].text, "3"] and printed[0].startswith("375750 ")
    assert (sample / "latency.csv").stat().st_size and "not the output" not in warned
    assert sorted(sample.rglob("*")) == before
    assert "<script>" not in nbformat.read(path, 4).cells[-1].source
    with pytest.raises(ResearchAssistantError, match=r"one of .*\.ipynb"):
        answer.save(tmp_path / "x.exe")


def test_a_conversation_runs_again_on_the_data_of_each_turn(make, server, sample, home, tmp_path):
    raw = pd.DataFrame({"x": pd.array([1, None, 5], "Int8")}, index=["a", "b", "c"])
    (sample / "w.txt").write_text("old")
    show = "print(open('data.csv').read(), len(df), df.x.dtype, df.index[-1])"
    drawn = (
        "import numpy as np, random, matplotlib.pyplot as plt\nplt.plot([1]); plt.title('被引')\n"
        "print(np.random.rand(), np.random.default_rng().random(), random.random())"
    )
    turns = [
        ("2024", f"df = df.dropna(); first = open('data.csv').read(); {show}"),
        ("2025", f"{show}; print(first, open('w.txt').read()); open('made', 'w').write('8');"),
        ("", f"print('first' in dir(), open('made').read()); {drawn}"),
    ]
    assistant = make(thread="t")
    for year, code in turns:
        assistant = assistant if year else make(thread="t")
        (tmp_path / year).mkdir(exist_ok=True)
        (tmp_path / year / "data.csv").write_text(year)
        assistant.attach(df=raw)
        server.script(python(code), query("SELECT count(*) AS n FROM papers"), says("Done."))
        assistant.ask("Go.", files=tmp_path / year / "data.csv" if year else None)
    given = [line for a in assistant.history for s in a.sources for line in s.text.splitlines()]
    path = assistant.save(sample / "x.ipynb")
    saved = [each for cell in nbformat.read(path, 4).cells for each in cell.get("outputs", ())]
    assert "x_data" not in assistant.tools["manage_files"].invoke({"action": "list"})
    assistant.close()

    shutil.rmtree(home)
    (sample / "w.txt").write_text("new")
    with closing(sqlite3.connect(find_database(sample))) as database, database:
        database.execute("DELETE FROM papers")
    printed, warned = run(path)

    assert printed == given and "not the output" not in warned and "Glyph" not in warned
    assert [given[n] for n in (0, 3, 4, 8)] == [
        *("2024 2 Int8 c", "2025 3 Int8 c", "2024 old", "False 8")
    ]
    assert saved[0].text == "2024 2 Int8 c\n" and any(
        "image/png" in o.get("data", ()) for o in saved
    )


def find_database(sample):
    return next(path for path in sample.rglob("*") if path.suffix in (".db", ".sqlite"))


def test_it_cannot_change_an_original_and_says_what_has_changed(make, server, sample, tmp_path):
    with (big := sample / "big.bin").open("wb") as file:
        file.truncate(101_000_000)
    (outside := tmp_path / "outside.txt").write_text("mine")
    database = find_database(sample)
    code = f"""
import ctypes, os, sqlite3
print(len(open('big.bin', 'rb').read()), os.listdir('parts'))
for path in ('big.bin', {str(big)!r}, {str(outside)!r}, {database.name!r}, {str(database)!r}):
    for attempt in (
        lambda: open(path, 'w').write('gone'),
        lambda: sqlite3.connect(path).executescript('DELETE FROM papers'),
        lambda: ctypes.CDLL(None).fopen(path.encode(), b'w'),
    ):
        try:
            attempt()
        except Exception:
            pass
"""
    (sample / "parts").mkdir()
    server.script(python(code), says("Done."))
    with make() as assistant:
        path = assistant.ask("Go.").save(sample / "x.ipynb")
    with big.open("ab") as file:
        file.write(b"1")
    before = database.read_bytes()

    printed, warned = run(path)
    notebook = nbformat.read(path, 4)
    del notebook.cells[1]  # Nor if the set-up is skipped.
    nbclient.execute(notebook, cwd=str(sample), allow_errors=True)

    assert printed == ["101000001 []"] and big.stat().st_size == 101_000_001
    assert database.read_bytes() == before and outside.read_text() == "mine"
    assert "`big.bin` has changed" in warned and "not the output" in warned


def test_an_answer_of_an_earlier_release_runs_again(make, server, sample, tmp_path):
    server.script(calls("tools", "manage_files", action="write", filepath="k.txt", content="2"))
    code = "import pandas as pd; print(pd.read_csv('query_1.csv').n.sum(), open('k.txt').read())"
    server.script(query(MANY), python(code), says("Done."))
    answer = replace(make().ask("Add."), origin=Origin(workspace=str(sample)))
    assert run(answer.save(tmp_path / "x.ipynb"))[0][-1] == "125250 2"


def test_what_cannot_be_saved_is_refused(make):
    for name, cause in {"x.docx": r"Use \.ipynb", "x.ipynb": "no turns"}.items():
        with pytest.raises(ResearchAssistantError, match=cause):
            make().save(name)
