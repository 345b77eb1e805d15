"""A finished answer stays as it was, and the model is told what has changed since."""

import gzip
import os
import pickle
import resource
import shutil
import signal
import sqlite3
import zipfile
from contextlib import closing, contextmanager

import pandas as pd
import pytest

from research_assistant.display.places import locate
from research_assistant.events import Notice
from research_assistant.testing import ScriptedChatModel
from research_assistant.tools.kept import locate_version
from tests.chat_server import calls, prompt_of, says
from tests.studies.scripts import running_the_question

KEY = "sk-proj-4f9a8b7c6d5e4f3a2b1c"


def python(code):
    return calls("tools", "execute_python_code", code=code)


def write(name, text):
    return calls("tools", "manage_files", action="write", filepath=name, content=text)


def read(name):
    return calls("tools", "manage_files", action="read", filepath=name)


def asked(server, assistant, *replies, **options):
    """The question as the model got it, with any note before it."""
    before = len(server.requests)
    server.script(*replies, says("Done."))
    assistant.ask("Go on.", **options)
    return server.requests[before]["messages"][-1]["content"]


def test_each_answer_keeps_its_own_file_while_later_turns_change_it(make, server, home):
    server.script(write("out/result.csv", "1"), says("One."))
    server.script(python("print(open('out/result.csv', 'a').write('2'))"), says("Two."))
    server.script(python("open('gone.txt', 'w').close()"))
    server.script(python("import os; os.remove('gone.txt'); os.remove('out/result.csv')"))
    server.script(says("Three."))
    with make(thread="t") as assistant:
        answers = [assistant.ask(question) for question in "abc"]
    shutil.move(home, moved := home.with_name("moved"))

    assert [len(answer.artifacts) for answer in answers] == [1, 1, 0]
    kept = [answer.artifacts[0] for answer in make(thread="t", home=moved).history[:2]]
    assert [(path.name, path.read_text()) for path in kept] == [
        ("result.csv", "1"),
        ("result.csv", "12"),
    ]


def test_a_file_that_the_user_edited_is_not_given_to_a_later_answer(make, server):
    server.script(*[write("r.txt", "same"), says("Ok.")] * 3)
    assistant = make()
    first, second = (assistant.ask("Write.").artifacts[0] for _ in range(2))
    assert first == second
    first.write_text("mine")
    assert (assistant.ask("Write.").artifacts[0].read_text(), first.read_text()) == ("same", "mine")


def test_a_studys_answer_outlives_its_run_being_asked_again(make, server):
    server.script(write("r.txt", "first"), says("Ok."), write("r.txt", "second"), says("Ok."))
    (first,) = make().batch(["q"], name="n")
    (second,) = make().batch(["q"], name="n", retry="answered")
    assert [each.artifacts[0].read_text() for each in (first, second)] == ["first", "second"]


def test_a_source_is_the_version_that_was_handed_in_then(make, server, tmp_path):
    assistant, answers = make(thread="t"), []
    for year in ("2024", "2025"):
        (tmp_path / year).mkdir()
        (tmp_path / year / "fares.csv").write_text(f"year\n{year}\n")
        server.script(read("fares.csv"), says(f"{year} [{len(answers) + 1}]."))
        answers.append(assistant.ask("Year?", files=tmp_path / year / "fares.csv"))
    answers += make(thread="t").history
    assistant.reset()

    found = [locate(answer.sources[0].locator, answer.origin).read_text() for answer in answers]
    assert found == ["year\n2024\n", "year\n2025\n"] * 2


def test_a_cited_workspace_file_is_kept_for_when_it_changes(make, server, sample):
    (sample / "otters.md").write_text("The count was 318.")
    server.script(read("otters.md"), says("It was 318 [1]."))
    origin = make().ask("How many?").origin
    assert locate_version("otters.md", origin) is None
    (sample / "otters.md").write_text("The count was 999.")
    assert locate_version("otters.md", origin).read_text() == "The count was 318."


@pytest.mark.parametrize("restarts", [False, True])
def test_a_file_that_was_handed_in_follows_its_original(make, server, tmp_path, restarts):
    (live := tmp_path / "live.csv").write_text("n\n111\n")
    assistant = make(thread="t")
    assert asked(server, assistant, read("live.csv"), files=live) == "Go on."
    live.touch()
    assert asked(server, assistant) == "Go on."

    before = live.stat()
    live.write_text("n\n222\n")
    os.utime(live, ns=(before.st_atime_ns, before.st_mtime_ns))
    assistant = make(thread="t") if restarts else assistant
    assert "`live.csv` changed" in asked(server, assistant)
    assert "`live.csv` changed" in asked(server, assistant, read("live.csv"))
    live.unlink()
    assert asked(server, assistant, read("live.csv")) == "Go on."
    assert ["222" in each.steps[0].observation for each in assistant.history[-2:]] == [True] * 2


def test_the_model_is_told_when_what_it_read_has_changed(make, server, sample, tmp_path):
    for name in ("read.csv", "unread.csv"):
        (sample / name).write_text("n\n1\n")
    with closing(sqlite3.connect(tmp_path / "d.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE t(n)")
        assistant = make(database=tmp_path / "d.db")
        count = calls("tools", "query_sqlite", sql_query="SELECT count(*) FROM t")
        asked(server, assistant, python("open('re' + 'ad.csv').read()"), count)
        assert asked(server, assistant) == "Go on."
        database.execute("INSERT INTO t VALUES (1)")
    for name in ("read.csv", "unread.csv"):
        (sample / name).write_text("n\n2\n")
    note = asked(server, assistant)
    assert "Note: `read.csv` changed" in note and "database changed" in note


def test_the_model_is_told_of_a_new_kernel_and_of_a_frame_attached_again(make, server):
    raw = pd.DataFrame({"x": [1, None]})
    with make(thread="t") as before:
        before.attach(df=raw)
        assert asked(server, before, python("df = df.dropna()")) == "Go on."
        assert asked(server, before) == "Go on."
        before.attach(df=raw)
        note = asked(server, before)
        assert "`df`: attached anew" in note and "restarted" not in note
    after = make(thread="t")
    after.attach(df=raw)
    for replies in ((), (python("df = df.dropna()"),)):
        note = asked(server, after, *replies)
        assert "Python has restarted" in note and "`df`" in note
    assert asked(server, after) == "Go on."

    model = ScriptedChatModel(replies=["Hello. => talk", "Hello."])
    make(thread="t", model=model, guidance="on").ask("Hello.")
    assert "Python has restarted" in model.prompts[-1][-1].text


@contextmanager
def full_disk():
    """No file can grow, or be written past its first byte."""
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("then", ["ask", "close"])
def test_an_answer_that_finds_no_room_is_kept_and_stored_later(make, server, then):
    server.otherwise, reports = says("Ok."), []
    assistant = make(thread="t", listener=reports.append)
    assistant.ask("a")
    with full_disk():
        texts = [assistant.ask(question).text for question in "bc"]
        during = [answer.question for answer in assistant.history]
    assert texts == ["Ok."] * 2 and during == ["a", "b", "c"]
    assert sum(isinstance(r, Notice) and "not stored yet" in r.text for r in reports) == 2
    assert len(make(thread="t").history) == 1

    assistant.ask("d") if then == "ask" else assistant.close()
    stored = "".join(answer.question for answer in make(thread="t").history)
    assert stored == ("abcd" if then == "ask" else "abc")


def test_deleting_its_own_thread_leaves_the_assistant_usable(make, server):
    assistant = make(thread="t")
    asked(server, assistant, python("x = 1"))
    assistant.delete_thread("t")
    assert asked(server, assistant, python("open('a', 'w').write(str('x' in dir()))")) == "Go on."
    assert [answer.artifacts[0].read_text() for answer in assistant.history] == ["False"]


def test_keys_stay_out_of_saved_files(make, server, sample, home, tmp_path):
    (sample / "keys.csv").write_text(f"key,n\n{KEY},7\n")
    code = (
        "import pandas as pd; t = pd.read_csv('keys.csv'); t.to_excel('a.xlsx'); t.to_csv('a.csv');"
        "t.to_csv('a.csv.gz'); t.to_pickle('a.pkl'); t.to_csv('b.csv', encoding='utf-16')"
    )
    server.script(python(code), write("note.md", f"Use {KEY}."), says("Saved."))
    with make(api_key=KEY) as assistant:
        files = {path.name: path for path in assistant.ask("Copy.").artifacts}
        assistant.save(tmp_path / "saved/x.ipynb")

    tables = [pd.read_csv(files[name]) for name in ("a.csv", "a.csv.gz")]
    tables += [
        pd.read_excel(files["a.xlsx"], engine="openpyxl"),
        pd.read_csv(files["b.csv"], encoding="utf-16"),
    ]
    tables.append(pickle.loads(files["a.pkl"].read_bytes()))
    assert [(table.key[0], table.n[0]) for table in tables] == [("*" * len(KEY), 7)] * 5
    for path in filter(os.path.isfile, [*home.rglob("*"), *(tmp_path / "saved/x_data").rglob("*")]):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as book:
                data = b"".join(map(book.read, book.namelist()))
        assert KEY.encode() not in data, path


def test_a_question_that_uses_no_file_keeps_nothing(make, server, home):
    server.otherwise = running_the_question
    make(thread="t", style="direct").ask("Hello.")
    assert "Note:" not in prompt_of(server.requests[0]) and not (home / "kept").exists()
