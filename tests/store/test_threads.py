import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from research_assistant import ResearchAssistantError, load
from research_assistant.cli.main import app
from research_assistant.store import database, schema
from research_assistant.store.database import Store
from research_assistant.store.studies import StoredStudy
from research_assistant.store.threads import Thread
from research_assistant.testing import ScriptedChatModel
from tests.chat_server import Reply, answers, calls, prompt_of, says

FIXTURES = Path(__file__).parent / "fixtures"
ASKER = """
import sys
from research_assistant import ResearchAssistant
url, home = sys.argv[1:3]
assistant = ResearchAssistant(model="m", base_url=url, home=home, offline=True, thread="t")
for question in sys.argv[3:]:
    assistant.ask(question)
"""


def start_asking(server, home, *questions):
    return subprocess.Popen([sys.executable, "-c", ASKER, server.url, home, *questions])


def test_a_thread_goes_on_after_a_restart_in_another_style(make, server, home):
    name = "../论文 'notes'"
    server.script(
        calls(
            "tools", "query_sqlite", sql_query="SELECT authors FROM papers WHERE citations = 3100"
        ),
        calls("tools", "manage_files", action="write", filepath="kept.txt", content="kept"),
        says("Found."),
        answers("react", "Yes."),
    )
    with make(thread=name, api_key="sk-very-secret") as before:
        first = before.ask("Who?")
    after = make(thread=name, style="react")

    assert after.history == [first] and after.threads() == [name]
    assert first.artifacts[0].is_relative_to(home / "kept")
    after.ask("Remember?")
    assert "Schick et al." in prompt_of(server.requests[-1])
    assert "kept" in after.tools["manage_files"].invoke({"action": "read", "filepath": "kept.txt"})
    assert not any(b"sk-very-secret" in f.read_bytes() for f in home.rglob("*") if f.is_file())


def test_two_assistants_on_a_thread_see_each_others_turns_resets_and_deletions(make, server):
    server.otherwise = lambda request: says(str(len(request["messages"]) // 2))
    one, other = make(thread="t"), make(thread="t")
    seen = [one.ask("A").text, other.ask("B").text, one.ask("C").text]
    other.reset()
    seen += [one.ask("D").text, other.ask("E").text]
    assert [answer.question for answer in make(thread="t").history] == ["D", "E"]
    other.delete_thread("t")

    assert one.history == [] and one.threads() == []
    assert [*seen, one.ask("F").text] == ["1", "2", "3", "1", "2", "1"]
    with pytest.raises(ResearchAssistantError, match="nearest are: t"):
        one.delete_thread("tt")


def test_two_processes_share_a_new_home_and_take_turns(make, server, home):
    server.otherwise = lambda request: says(str(len(request["messages"]) // 2))
    processes = [start_asking(server, home, *[name] * 15) for name in "ab"]
    assert [process.wait() for process in processes] == [0, 0]
    assert [int(answer.text) for answer in make(thread="t").history] == list(range(1, 31))


def test_after_kill_9_the_finished_turns_are_there_and_no_kernel_is(make, server, home):
    server.script(
        says("One."), calls("tools", "execute_python_code", code="1 + 1"), Reply({}, delay=3600)
    )
    process = start_asking(server, home, "First.", "Second.")
    server.wait_for_requests(3)
    children = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    server.script(says("Three."))
    assistant = make(thread="t")
    assistant.ask("Third.")

    assert [answer.text for answer in assistant.history] == ["One.", "Three."]
    left = psutil.wait_procs(children, timeout=10)[1]
    assert children and all(child.status() == psutil.STATUS_ZOMBIE for child in left)


def test_the_buffer_is_bounded_and_the_store_is_not(make, server):
    server.otherwise = says("Ok.")
    assistant = make(thread="t", style="direct")
    for number in range(105):
        assistant.ask(f"Question {number}.")
    reopened = make(thread="t")

    assert len(reopened.history) == 105
    assert reopened.executor.memory.buffer[0].content == "Question 5."


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_newer_store_is_refused_untouched(make, home, journal):
    with closing(sqlite3.connect(path := home / "store.sqlite")) as newer:
        newer.executescript(f"PRAGMA journal_mode={journal}; PRAGMA user_version=99;")
    before = path.read_bytes(), sorted(home.iterdir())
    with pytest.raises(ResearchAssistantError, match="newer release"):
        make(thread="t")
    assert (path.read_bytes(), sorted(home.iterdir())) == before


def test_a_damaged_store_is_named(make, home):
    (home / "store.sqlite").write_text("not a database " * 20)
    with pytest.raises(ResearchAssistantError, match=r"store\.sqlite"):
        make(thread="t")


def test_version_1_opens_whole(make, home):
    shutil.copy(FIXTURES / "v1.sqlite", home / "store.sqlite")
    (answer,) = make(thread="论文").history
    assert (answer.text, answer.usage.requests) == ("There are 8 [1].", 3)
    assert answer.steps[0].args == {"sql_query": "SELECT count(*) FROM experiments"}
    assert answer.sources[0].kind == "sql" and answer.artifacts[0].is_relative_to(home)
    (stored,) = make(model=ScriptedChatModel(), workspace=None).batch(["Two and two?"], name="sums")
    assert stored.text == "Four."


def test_version_2_opens_whole(make, home):
    shutil.copy(FIXTURES / "v2.sqlite", home / "store.sqlite")
    typed, judged = make(thread="论文").history
    assert typed.value == 8 and judged.checks[0].verdict == "contradicted"
    assert load("sums", home).summary().accuracy.to_dict() == {"brief": 1.0}


def test_version_3_opens_whole(make, home):
    shutil.copy(FIXTURES / "v3.sqlite", home / "store.sqlite")
    (answer,) = make(thread="论文").history
    assert answer.text == "It is 2.4 m deep [1]." and answer.origin.files["a.md"].copy
    with closing(Store(home)) as store:
        ((_, run),) = StoredStudy(store, "ponds").load_answers()
    assert run.finished_at and list(run.origin.versions) == ["file a.md"]


def test_version_4_opens_whole(make, home):
    shutil.copy(FIXTURES / "v4.sqlite", home / "store.sqlite")
    assert make().threads() == ["论文"]
    with closing(Store(home)) as store:
        thread = Thread(store, "论文")
        summary, (branch,) = thread.summarise(), thread.list_branches()
        assert (summary.title, summary.question["text"]) == ("池塘", "How wide?")
        assert branch.branch == {"start": 1, "styles": ["tools", "react"]}
        assert Thread(store, branch.name).answers() == thread.answers() != []


def test_a_migration_runs_once_and_a_failed_one_changes_nothing(home, monkeypatch):
    shutil.copy(FIXTURES / "v1.sqlite", home / "store.sqlite")
    released, add = list(database.MIGRATIONS), "ALTER TABLE threads ADD COLUMN note TEXT"
    monkeypatch.setattr(database, "MIGRATIONS", [*released, (add, "NOT SQL")])
    with pytest.raises(ResearchAssistantError):
        Store(home)
    monkeypatch.setattr(database, "MIGRATIONS", [*released, (add,)])
    for _ in range(2):
        with closing(Store(home)) as store, store.connect() as connection:
            assert connection.exec_driver_sql("SELECT name, note FROM threads").all() == [
                ("论文", None)
            ]


def test_the_migrations_give_the_tables_that_the_code_uses(home):
    with closing(Store(home)) as store, store.connect() as connection:
        for name, table in schema.metadata.tables.items():
            found = [column["name"] for column in sa.inspect(connection).get_columns(name)]
            assert found == table.columns.keys()


def test_the_command_lists_shows_and_deletes(make, server, home):
    def threads(*words):
        return CliRunner().invoke(app, ["threads", *words, "--home", str(home)]).stdout

    server.otherwise = says("Hi.")
    for name in ("old", "new"):
        make(thread=name).ask("Hello")

    assert threads() == "new\nold\n"
    assert threads("show", "old") == "? Hello\nHi.\n\n"
    threads("delete", "old")
    assert json.loads(threads("--json")) == ["new"]
