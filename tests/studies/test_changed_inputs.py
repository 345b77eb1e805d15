"""On resume, the runs whose inputs have changed are asked again, and no others."""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from research_assistant import Answer, ResearchAssistantError
from research_assistant.events import Notice
from research_assistant.tools import versions
from tests.chat_server import Failure, calls, says
from tests.studies.scripts import question_in


def call(tool, **args):
    """A question that names the call which the scripted model then makes."""
    return json.dumps([tool, args])


def sql(query):
    return call("query_sqlite", sql_query=query)


def python(code):
    return call("execute_python_code", code=code)


QUESTIONS = {
    "frogs": sql("SELECT sum(n) FROM frogs"),
    "view": sql('SELECT * FROM "All frogs"'),
    "newts": sql("SELECT sum(n) FROM Newts"),
    "toads": sql("SELECT sum(n) FROM toads"),
    "read": call("manage_files", action="read", filepath="notes/a.md"),
    "absent": call("manage_files", action="read", filepath="notes/c.md"),
    "list": call("manage_files", action="list", filepath="notes"),
    "search": call("search_academic", query="pond"),
    "narrow": call("search_academic", query="pond", files=["notes/b.md"]),
    "talk": "Hello?",
}


def obey(request):
    last = request["messages"][-1]
    if last["role"] == "tool":
        return says(last["content"])
    if not last["content"].startswith("["):
        return says("Hello.")
    tool, args = json.loads(last["content"])
    return calls("tools", tool, **args)


def change(folder, script):
    with closing(sqlite3.connect(folder / "ponds.db")) as connection:
        connection.executescript(script)


def asked(server, questions=QUESTIONS):
    texts = [question_in(each) for each in server.requests if len(each["messages"]) == 2]
    server.requests.clear()
    names = {text: name for name, text in questions.items()}
    return sorted(names[text] for text in texts)


@pytest.fixture
def ponds(tmp_path):
    (root := tmp_path / "ponds" / "notes").mkdir(parents=True)
    (root / "a.md").write_text("Alder pond is 2 m deep.")
    (root / "b.md").write_text("Birch pond is 3 m deep.")
    change(
        root.parent,
        "CREATE TABLE frogs(n); CREATE TABLE newts(n); INSERT INTO frogs VALUES (1), (2);"
        'INSERT INTO newts VALUES (5); CREATE VIEW "All frogs" AS SELECT * FROM frogs',
    )
    return root.parent


@pytest.fixture
def notices():
    return []


@pytest.fixture
def open_ponds(make, server, ponds, notices):
    server.otherwise = obey

    def listen(report):
        notices.extend([report.text] if isinstance(report, Notice) else [])

    return lambda **settings: make(workspace=ponds, style="tools", listener=listen, **settings)


def edit_in_place(path):
    """Change a file, and leave its size and time as they were."""
    before = path.stat()
    path.write_text(path.read_text().replace("2", "9"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("edit", "again", "cause"),
    [
        (lambda p: change(p, "INSERT INTO frogs VALUES (4)"), "frogs view", "table `frogs`"),
        (lambda p: change(p, "UPDATE newts SET n = 6"), "newts", "table `newts`"),
        (lambda p: change(p, "CREATE TABLE toads(n)"), "toads", "schema"),
        (lambda p: edit_in_place(p / "notes/a.md"), "read search", "file `notes/a.md`"),
        (lambda p: (p / "notes/b.md").unlink(), "list narrow search", "searched"),
        (lambda p: (p / "notes/c.md").write_text("Cedar"), "absent list search", "list of files"),
        (lambda p: (p / "photo.jpg").write_bytes(b"x"), "", ""),
        (lambda p: (p / "notes/a.md").touch(), "", ""),
        (lambda p: change(p, "VACUUM"), "", ""),
    ],
)
def test_only_the_runs_that_used_what_changed_are_asked_again(
    open_ponds, server, ponds, notices, edit, again, cause
):
    open_ponds().batch(list(QUESTIONS.values()), name="b")
    assert asked(server) == sorted(QUESTIONS)
    edit(ponds)
    open_ponds().batch(list(QUESTIONS.values()), name="b")
    assert asked(server) == again.split()
    told = [text for text in notices if "asked again" in text]
    assert [f"{len(again.split())} answer" in t and cause in t for t in told] == [True] * bool(
        again
    )
    open_ponds().batch(list(QUESTIONS.values()), name="b")
    assert asked(server) == []


def test_python_depends_on_the_files_that_it_reads(open_ponds, server, ponds):
    questions = {
        "built": python("print(open('notes/' + chr(97) + '.' + 'md').read())"),
        "other": python("print(open('notes/b.md').read())"),
        "glob": python("import glob; print(len(glob.glob('notes/*.md')))"),
        "sum": python("print(1 + 1)"),
    }
    open_ponds().batch(list(questions.values()), name="b")
    server.requests.clear()
    (ponds / "notes/a.md").write_text("Alder pond is 7 m deep.")
    batch = open_ponds().batch(list(questions.values()), name="b")
    assert asked(server, questions) == ["built", "glob"] and "7 m" in batch[0].text


def test_a_table_that_is_previewed_counts_as_read(open_ponds, server, ponds):
    (ponds / "counts.csv").write_text("month,frogs\nMay,45\n")
    open_ponds().batch(["What is in counts.csv?"], name="b")
    (ponds / "counts.csv").write_text("month,frogs\nMay,46\n")
    open_ponds().batch(["What is in counts.csv?"], name="b")
    assert len(server.requests) == 2


def test_a_table_too_large_to_sum_changes_with_its_file(open_ponds, server, ponds, monkeypatch):
    monkeypatch.setattr(versions, "_CHECKSUM_SECONDS", 0)
    for script, count in (("", 1), ("", 0), ("UPDATE frogs SET n = 3", 1)):
        change(ponds, script)
        open_ponds().batch([QUESTIONS["frogs"]], name="b")
        assert len(asked(server)) == count


def test_a_folder_that_is_copied_elsewhere_has_not_changed(make, server, ponds, tmp_path):
    server.otherwise = obey
    questions, moved = list(QUESTIONS.values()), tmp_path / "moved"
    make(workspace=ponds, home=ponds / "runs", style="tools").batch(questions, name="b")
    shutil.copytree(ponds, moved, copy_function=shutil.copy)
    server.requests.clear()
    make(workspace=moved, home=moved / "runs", style="tools").batch(questions, name="b")
    assert asked(server) == []


def test_saving_the_notebook_that_runs_the_study_changes_nothing(
    open_ponds, server, ponds, monkeypatch
):
    notebook = ponds / "study.ipynb"
    monkeypatch.setattr(sys.modules["__main__"], "__session__", str(notebook), raising=False)
    for count in (1, 0):
        notebook.write_text(json.dumps({"cells": [], "metadata": {"saves": count}}))
        open_ponds().batch([QUESTIONS["search"]], name="b")
        assert len(asked(server)) == count


TOOL = """
RATES, calls = {{"kg": {rate}}}, 0

def scale(x):
    return x * RATES["kg"] + {offset}

def convert(x: int) -> int:
    "Convert a weight."
    global calls  # {comment}
    calls += 1
    return scale(x){body}
"""


def define(rate=2, offset=0, comment="", body=""):
    namespace = {"__name__": "__main__"}
    exec(TOOL.format(rate=rate, offset=offset, comment=comment, body=body), namespace)
    return namespace["convert"]


@pytest.mark.parametrize(
    ("edit", "again"),
    [({"body": " + 1"}, 1), ({"offset": 1}, 1), ({"rate": 3}, 1), ({"comment": "Counted."}, 0)],
)
def test_editing_an_own_tool_has_its_runs_asked_again(open_ponds, server, edit, again):
    questions, tool = {"own": call("convert", x=1), "talk": "Hello?"}, define()
    for _ in range(2):
        open_ponds(tools=[tool]).batch(list(questions.values()), name="b")
    assert asked(server, questions) == ["own", "talk"]
    batch = open_ponds(tools=[define(**edit)]).batch(list(questions.values()), name="b")
    assert asked(server, questions) == ["own"] * again
    assert batch[0].text.endswith(str(2 + again))


def test_an_agent_does_not_beat_its_twin_after_the_data_has_changed(open_ponds, server, ponds):
    questions = [
        {"question": sql(f"SELECT sum(n) + {n} FROM frogs"), "expected": 3 + n}
        for n in range(100, 110)
    ]
    first = open_ponds().compare(questions, arms={"old": {}}, name="m")
    change(ponds, "INSERT INTO frogs VALUES (500)")
    second = open_ponds().compare(questions, arms={"old": {}, "twin": {}}, name="m")
    assert list(first.summary()["accuracy"]) == [1]
    assert list(second.summary()["accuracy"]) == [0, 0] and "beats" not in second.verdict
    old, twin = (next(run.answer for run in second.runs if run.arm == a) for a in ("old", "twin"))
    assert old.usage == twin.usage == old.origin.replaced_usage


def test_a_run_that_read_nothing_is_asked_again_only_beside_a_new_rival(open_ponds, server, ponds):
    open_ponds().compare(["Hello?"], arms={"a": {}, "b": {}}, name="m")
    (ponds / "more.md").write_text("More")
    open_ponds().compare(["Hello?"], arms={"a": {}, "b": {}}, name="m")
    assert len(asked(server)) == 2
    open_ponds().compare(["Hello?"], arms={"a": {}, "c": {"max_steps": 3}}, name="m")
    assert len(asked(server)) == 2
    open_ponds().compare(["Hello?"], arms={"b": {}, "c": {"max_steps": 3}}, name="m")
    assert len(asked(server)) == 1


def test_a_function_is_not_set_against_its_twin_on_other_data(open_ponds, ponds):
    def read(question):
        return Answer(question=question, text=(ponds / "notes/a.md").read_text(), status="answered")

    open_ponds().compare(["Depth?"], arms={"old": read}, name="m")
    (ponds / "notes/a.md").write_text("7 m")
    second = open_ponds().compare(["Depth?"], arms={"old": read, "twin": read}, name="m")
    assert [run.answer.text for run in second.runs] == ["7 m", "7 m"]


def changing(ponds, times):
    """A model whose every answer is followed by a new row, for that many times."""
    left = iter(range(times))

    def reply(request):
        if request["messages"][-1]["role"] == "tool" and next(left, None) is not None:
            change(ponds, "INSERT INTO frogs VALUES (10)")
        return obey(request)

    return reply


def test_data_that_changes_during_a_comparison_is_asked_about_again(open_ponds, server, ponds):
    server.otherwise = changing(ponds, 1)
    both = open_ponds().compare([QUESTIONS["frogs"]], arms={"a": {}, "b": {}}, concurrency=1)
    assert [run.answer.text[-2:] for run in both.runs] == ["13", "13"]


def test_data_that_never_rests_gives_no_verdict(open_ponds, server, ponds):
    server.otherwise = changing(ponds, 99)
    with pytest.raises(ResearchAssistantError, match="changes to the table `frogs`"):
        open_ponds().compare([QUESTIONS["frogs"]], arms={"a": {}, "b": {}}, concurrency=1)


def test_a_retried_run_costs_all_its_attempts(open_ponds, server):
    server.script(obey, Failure(400))
    assert open_ponds().batch([QUESTIONS["frogs"]], name="b")[0].status == "error"
    assert open_ponds().batch([QUESTIONS["frogs"]], name="b")[0].usage.requests == 3
    (answer,) = open_ponds().batch([QUESTIONS["frogs"]], name="b", retry="answered")
    assert (answer.usage.requests, answer.usage.input_tokens) == (5, 500)


def test_runs_of_an_earlier_release_keep_their_answers(open_ponds, server, ponds, home, notices):
    (first,) = open_ponds().batch([QUESTIONS["frogs"]], name="b")
    with closing(sqlite3.connect(Path(home, "store.sqlite"))) as store, store:
        store.execute("UPDATE runs SET answer = json_remove(answer, '$.origin.versions')")
    change(ponds, "INSERT INTO frogs VALUES (4)")
    assert open_ponds().batch([QUESTIONS["frogs"]], name="b")[0] == first
    assert len(asked(server)) == 1 and "earlier release" in notices[-1]


def test_a_run_that_a_spent_quota_ended_is_still_paid_for(open_ponds, server):
    server.script(obey, Failure(429, "No credit.", {"code": "insufficient_quota"}))
    with pytest.raises(ResearchAssistantError, match="0 of 1 answers are saved"):
        open_ponds().batch([QUESTIONS["frogs"]], name="b")
    assert open_ponds().batch([QUESTIONS["frogs"]], name="b").usage.requests == 3


def test_saving_a_batch_into_its_workspace_changes_nothing(open_ponds, server, ponds):
    for count in (1, 0, 0):
        open_ponds().batch([QUESTIONS["search"]], name="b").save(ponds / "results.csv")
        assert len(asked(server)) == count


def test_an_edited_function_arm_is_asked_again(open_ponds):
    def saying(text):
        return lambda question: Answer(question=question, text=text, status="answered")

    for text in ("2 m", "3 m"):
        both = open_ponds().compare(["Hello?"], arms={"mine": saying(text), "ours": {}}, name="m")
        assert both.runs[0].answer.text == text


def test_a_verdict_says_when_it_mixes_in_runs_of_an_earlier_release(open_ponds, home):
    questions = [{"question": "Hello?", "expected": "Hello"}]
    assert (
        "earlier release" not in open_ponds().compare(questions, arms={"a": {}}, name="m").verdict
    )
    with closing(sqlite3.connect(Path(home, "store.sqlite"))) as store, store:
        store.execute("UPDATE runs SET answer = json_remove(answer, '$.origin', '$.finished_at')")
    both = open_ponds().compare(questions, arms={"a": {}, "b": {}}, name="m")
    assert "earlier release" in both.verdict
