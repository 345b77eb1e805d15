import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from research_assistant.errors import SettingsError
from research_assistant.runtime import arm
from research_assistant.tools.sql import sqlite
from research_assistant.tools.sql.database import Database
from research_assistant.tools.sql.files import find_databases
from research_assistant.workspace import Workspace
from tests.chat_server import prompt_of, says


def test_the_description_has_columns_keys_and_samples(path):
    assert Database(path).describe(2000).splitlines() == [
        "papers(id INTEGER PRIMARY KEY, title TEXT, venue INTEGER REFERENCES venues(id), "
        '"first seen" DATE, scan)',
        "  e.g. title: 'Bees'; \"first seen\": 'last spring'",
        "venues(id INTEGER PRIMARY KEY, name TEXT, country TEXT)",
        "  e.g. name: 'Apis'; country: 'France', 'Peru'",
        "titles(title TEXT)",
    ]


def test_a_schema_change_is_noticed_and_a_broken_view_hides_nothing(path, change):
    database = Database(path)
    assert "hives" not in database.describe(2000)
    change("CREATE TABLE hives(x REFERENCES gone); CREATE VIEW broken AS SELECT * FROM gone")
    assert "hives(x" in database.describe(2000)
    assert database.list_tables() == ["hives", "papers", "venues", "titles"]


def test_many_tables_are_cut_to_size_with_a_way_to_find_the_rest(path, change):
    change("BEGIN;" + "".join(f"CREATE TABLE t{n}(a, b);" for n in range(200)) + "COMMIT")
    text = Database(path).describe(400)
    assert len(text) <= 400
    assert "more: SELECT name FROM sqlite_master" in text


def test_describing_leaks_no_warning_and_no_filter(path):
    code = (
        "import sys, warnings; from research_assistant.tools.sql.database import Database;"
        "assert 'langchain_community' not in sys.modules;"
        "before = list(warnings.filters); Database(sys.argv[1]).describe(2000);"
        "assert 'langchain_community' in sys.modules and warnings.filters == before"
    )
    run = subprocess.run([sys.executable, "-Walways", "-c", code, path], capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")


@pytest.mark.parametrize("location", ["missing.db", "sqlite:///missing.db", "sqlite://", "."])
def test_a_missing_file_is_refused_and_not_created(location, tmp_path):
    with pytest.raises(SettingsError, match="database"):
        Database(location)
    assert not (tmp_path / "missing.db").exists()


@pytest.mark.parametrize("content", ["", "a,b\n1,2\n"])
def test_another_kind_of_file_is_refused(folder, content):
    (folder / "data.db").write_text(content)
    with pytest.raises(SettingsError, match="not a SQLite database"):
        Database(folder / "data.db")


@pytest.mark.parametrize(
    "url",
    ["x://u:a@hunter2@h/d", "x://u:hunter2@h/d", "x://u:hunter2@h:port", "mysql:/u:hunter2@h"],
)
def test_a_password_is_never_shown(url):
    with pytest.raises(SettingsError) as caught:
        Database(url)
    assert "hunter2" not in str(caught.value)


def test_a_url_opens_the_file(path, folder):
    assert "papers" in Database(f"sqlite:///{path.rename(folder / 'a.db')}").list_tables()


def test_the_databases_of_a_workspace_are_found(path, folder):
    (folder / "Thumbs.db").write_text("not SQLite")
    (folder / "empty.duckdb").touch()
    assert find_databases(Workspace(folder)) == {path.name: path}
    assert find_databases(Workspace(folder, frozenset({path}))) == {}
    shutil.copy(path, folder / "other.sqlite")
    assert list(find_databases(Workspace(folder))) == ["other.sqlite", path.name]


@pytest.mark.parametrize("side_files", [[], ["-wal"], ["-wal", "-shm"]])
def test_a_wal_database_is_read_and_its_data_left_alone(path, tmp_path, side_files):
    copy = tmp_path / "copy"
    copy.mkdir()
    with closing(sqlite3.connect(path)) as owner:
        owner.executescript("PRAGMA journal_mode=WAL; INSERT INTO venues(id) VALUES (4)")
        assert Database(path).query("SELECT count(*) FROM venues", 1).rows == ((4,),)
        for suffix in ["", *side_files]:
            shutil.copy(f"{path}{suffix}", copy / f"a.db{suffix}")
    before = {file: file.read_bytes() for file in copy.iterdir() if file.name != "a.db-shm"}
    database = Database(find_databases(Workspace(copy))["a.db"])
    assert "venues(" in database.describe(2000)
    assert database.query("SELECT count(*) FROM venues", 1).rows == ((4 if side_files else 3,),)
    assert {file: file.read_bytes() for file in before} == before


WRITER = """
import random, sqlite3, sys, time
while True:
    db = sqlite3.connect(sys.argv[1], timeout=30)
    with db:
        db.execute("UPDATE t SET x = x - 7 WHERE rowid = ?", [random.randint(1, 1000)])
        db.execute("UPDATE t SET x = x + 7 WHERE rowid = ?", [random.randint(199000, 200000)])
    db.close()
    print(flush=True)
    time.sleep(0.01)
"""


def test_with_a_writer_running_200_of_200_sums_are_right(tmp_path):
    with closing(sqlite3.connect(tmp_path / "live.db")) as owner, owner:
        owner.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t(x)")
        owner.executemany("INSERT INTO t VALUES (100)", [()] * 200_000)
    command = [sys.executable, "-c", WRITER, tmp_path / "live.db"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            database = Database(tmp_path / "live.db")
            sums = [database.query("SELECT sum(x) FROM t", 1).rows[0][0] for _ in range(200)]
            assert writer.poll() is None
        finally:
            writer.kill()
    assert sums == [20_000_000] * 200


def test_a_batch_keeps_its_database_when_a_second_appears(make, server, sample):
    server.otherwise = says("Fine.")
    make().batch(["One?"], name="b")
    shutil.copy(sample / "research.db", sample / "a backup.db")
    make().batch(["One?", "Two?"], name="b")
    assert len(server.requests) == 2 and "\npapers(id" in prompt_of(server.requests[1])


def test_a_batch_waits_for_a_locked_schema_or_stops(make, server, sample, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCK_WAIT_SECONDS", 0.05)
    server.otherwise, assistant = says("Fine."), make()
    with closing(sqlite3.connect(sample / "research.db", check_same_thread=False)) as owner:
        owner.execute("BEGIN EXCLUSIVE")
        with monkeypatch.context() as patch, pytest.raises(SettingsError, match="locked"):
            patch.setattr(arm, "_SCHEMA_SECONDS", 0.1)
            assistant.batch(["One?"], name="b")
        threading.Timer(1, owner.rollback).start()
        assistant.batch(["One?", "Two?"], name="b")
    assert ["papers(id" in prompt_of(request) for request in server.requests] == [True, True]


def test_the_timeout_covers_a_server_that_goes_silent_on_its_schema(make, server, monkeypatch):
    assistant, silence = make(timeout=0.5), threading.Event()
    server.otherwise = says("Fine.")
    with monkeypatch.context() as patch:
        patch.setattr(sqlite.Sqlite, "is_file", False)
        patch.setattr(sqlite.Sqlite, "read_tables", lambda _: silence.wait())
        answer = assistant.ask("One?")
    assert answer.status == "timeout" and "schema" in answer.error
    assistant.executor.max_execution_time = 60
    assert assistant.ask("Two?").status == "answered"


def test_threads_share_one_database(path):
    database = Database(path)
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: database.query(f"SELECT {n}", 1).rows[0][0], range(20))
        assert list(results) == list(range(20))
