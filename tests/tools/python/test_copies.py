"""Python sees the workspace as it is now, however it is confined, and leaves nothing behind."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from research_assistant.tools.base import ToolContext
from research_assistant.tools.python import copies
from research_assistant.workspace import Workspace
from tests.tools.python.ways import python_tool, run

WAYS = ["bubblewrap", "landlock", "none"]


def save_by_rename(path, text):
    path.with_name("draft").write_text(text)
    path.with_name("draft").replace(path)


def fill(folder, count):
    folder.mkdir(exist_ok=True)
    for number in range(count):
        (folder / f"{number}.txt").write_text(str(number))


@pytest.fixture(scope="module", params=[(way, many) for way in WAYS for many in (0, 400)], ids=str)
def python(request, tmp_path_factory):
    way, many = request.param
    base = tmp_path_factory.mktemp("copies").resolve()
    fill(base / "workspace", many)
    fill(base / "workspace/notes", 2)
    context = ToolContext(workspace=Workspace(base / "workspace"), outputs=base / "outputs/one")
    with python_tool(way, context) as tool:
        run(tool, "import glob, os, pathlib, shutil, sqlite3, subprocess, pandas as pd; kept = 7")
        yield tool
        assert run(tool, "kept").text == "7"


@pytest.fixture
def root(python):
    return python.context.workspace.root


def test_a_file_saved_again_reaches_a_function_from_earlier(python, root):
    (root / "runs.csv").write_text("x\n1\n")
    assert (
        run(python, "def load(): return pd.read_csv('ru' + 'ns.csv').x.sum()\nload()").text == "1"
    )
    save_by_rename(root / "runs.csv", "x\n2\n")
    assert run(python, "load()").text == "2"
    (root / "runs.csv").write_text("x\n3\n")
    assert run(python, "load()").text == "3"
    (root / "runs.csv").unlink()
    assert "FileNotFoundError" in run(python, "load()").note
    assert run(python, "'ru' + 'ns.csv' in os.listdir()").text == "False"


def test_a_new_file_is_listed_and_read_in_every_usual_way(python, root):
    (root / "新/deep").mkdir(parents=True)
    (root / "新/deep/a b.txt").write_text("new")
    for code in (
        "pathlib.Path(chr(0x65b0), 'deep', 'a b' + '.txt').read_text()",
        "[open(name).read() for name in glob.glob('*/*/a b.*')][0]",
        "next(p.read_text() for p in pathlib.Path().rglob('a b*') if p.is_file())",
        "next(open(f'{d}/{f[0]}').read() for d, _, f in os.walk('.') if d.endswith('deep'))",
        f"open({str(root)!r} + '/新/deep/a b.txt').read()",
        "open(shutil.copytree('新', 'copied') + '/deep/a b.txt').read()",
        "subprocess.check_output(['cat', '新/deep/a b.txt'], text=True)",
    ):
        assert run(python, code).sources[0].text == "'new'", code
    assert run(python, "os.path.getsize('新/deep/a b.txt')").text == "3"


def test_a_compiled_reader_gets_the_present_file_too(python, root):
    pd.DataFrame({"x": [1]}).to_parquet(root / "t.parquet")
    code = "from pyarrow import parquet\ndef read(): return parquet.read_table('t.parquet')['x'][0]"
    assert run(python, f"{code}\nread().as_py()").text == "1"
    pd.DataFrame({"x": [2]}).to_parquet(root / "t.parquet")
    assert run(python, "read().as_py()").text == "2"


def test_an_open_connection_sees_a_live_databases_new_rows(python, root):
    with closing(sqlite3.connect(root / "live.db", isolation_level=None)) as owner:
        owner.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t(x); INSERT INTO t VALUES (1)")
        total = "db.execute('SELECT sum(x) FROM t').fetchall()"
        assert run(python, f"db = sqlite3.connect('live.db'); {total}").text == "[(1,)]"
        owner.execute("INSERT INTO t VALUES (2)")
        assert run(python, total).text == "[(3,)]"


def test_a_hidden_file_that_appears_later_stays_hidden(python, root):
    run(python, "open('notes/0.txt').read()")
    for name in (".env", "notes/.env"):
        (root / name).write_text("secret")
        tries = [f"open({name!r}).read()", f"subprocess.run(['cat', {name!r}], stderr=-3).stdout"]
        if python.sandbox != "none":
            tries.append(f"open({str(root / name)!r}).read()")
        assert not any("secret" in run(python, code).text for code in tries)
    assert run(python, "sorted(os.listdir('notes'))").text == "['0.txt', '1.txt']"


def test_a_workspace_file_wins_over_an_earlier_result_of_its_name(python, root):
    run(python, "open('both.txt', 'w').write('old')")
    (root / "both.txt").write_text("theirs")
    assert run(python, "open('both.txt').read()").text == "'theirs'"


@pytest.mark.parametrize("way", WAYS)
def test_only_what_the_code_wrote_stays_and_unused_files_are_not_copied(way, context, folder, home):
    fill(folder / "many", copies.FEW_FILES + 1)
    fill(folder / "other", 1)
    with python_tool(way, context) as python:
        run(python, "open('out.txt', 'w').write(open('many/7.txt').read())")
        assert len([path for path in home.rglob("*.txt") if path.name != "out.txt"]) == 2
    assert list((home / "outputs").rglob("*")) == [context.outputs, context.outputs / "out.txt"]


def test_the_model_is_told_when_a_compiled_reader_would_see_a_part(context, folder, monkeypatch):
    monkeypatch.setattr(copies, "FEW_FILES", 1)
    monkeypatch.setattr(copies, "MOST_AHEAD", 2)
    fill(folder / "many", 3)
    with python_tool("none", context) as python:
        result = run(python, "import glob; sum(int(open(n).read()) for n in glob.glob('many/*'))")
    assert result.sources[0].text == "3" and "would see only some" in result.note
