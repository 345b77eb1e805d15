"""Several database files are one database, whose tables are called `file.table`."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import duckdb
import pytest

from research_assistant import ResearchAssistantError
from research_assistant.deadline import Deadline
from research_assistant.errors import ToolError
from research_assistant.runtime import arm
from research_assistant.tools.sql.database import Database
from research_assistant.tools.sql.files import find_databases, write_location
from research_assistant.workspace import Workspace
from tests.studies.test_changed_inputs import asked, obey, sql


def write(path, script):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".duckdb":
        with duckdb.connect(path) as owner:
            owner.execute(script)
    else:
        with closing(sqlite3.connect(path)) as owner:
            owner.executescript(script)


def add_visits(path, n, more=""):
    table = "CREATE TABLE visits(id INT, pond TEXT, n INT)"
    write(path, f"{table}; INSERT INTO visits VALUES (1, 'Pond {path.stem}', {n}); {more}")


def open_all(folder):
    return Database(write_location(find_databases(Workspace(folder))))


@pytest.fixture
def sites(tmp_path):
    folder = tmp_path.resolve() / "it's #1"
    add_visits(folder / "north.db", 1, "CREATE VIEW twice AS SELECT n * 2 AS n FROM visits")
    add_visits(folder / "south.sqlite", 10, "CREATE TABLE crew AS SELECT 1 AS id, 'Ana' AS name")
    lab = "SELECT 1 AS id, DATE '2020-01-02' AS day, 2.0 AS x, [1] AS l, 2::HUGEINT << 70 AS big"
    add_visits(folder / "east.duckdb", 100, f"CREATE SCHEMA lab; CREATE TABLE lab.runs AS {lab}")
    add_visits(folder / "west.duckdb", 1000)
    return folder


def test_each_file_can_be_queried_and_any_joined(make, sites):
    assistant = make(workspace=sites)
    schema = assistant.executor.brief().schema
    assert schema.startswith("A query only on the tables of east, west is DuckDB SQL.")
    for name in ("north.visits(", "south.visits(", "east.lab.runs(", "'Pond west'", "'Pond north'"):
        assert name in schema
    expected = {
        "SELECT n FROM North.Visits": "n\n1",
        'SELECT south.visits.n FROM "south"."visits"': "n\n10",
        "WITH visits AS (SELECT * FROM east.visits) SELECT n / 8 AS x FROM visits": "x\n12.5",
        "SELECT name FROM crew north WHERE north.id = 1": "name\nAna",
        "SELECT year(day) AS y FROM lab.runs": "y\n2020",
        "SELECT t.n, name FROM north.twice t JOIN crew": "n | name\n2 | Ana",
        'SELECT a.n + b.n x FROM twice a, south.visits b WHERE pond = "Pond south"': "x\n12",
        "SELECT a.n + b.n AS x FROM east.visits a JOIN west.visits b USING (id)": "x\n1100",
        "SELECT year(day) + n AS x FROM lab.runs, west.visits": "x\n3020",
        "SELECT north.visits.n + west.visits.n AS x FROM north.visits, west.visits": "x\n1001",
        "SELECT visits.n, name FROM east.visits JOIN crew USING (id)": "n | name\n100 | Ana",
        "SELECT count(*) AS x FROM east.visits, crew": "x\n1",
        "SELECT r.*, x / 4 AS q FROM east.lab.runs r, crew": "id | day | x | l | big | q\n"
        f"1 | 2020-01-02 | 2.0 | [1] | {2**71} | 0.5",
        "SELECT CAST(n AS VERY BIG INT) AS x FROM south.visits": "x\n10",
        "SELECT name FROM south.pragma_table_info('crew')": "name\nid\nname",
        "SELECT type FROM all_columns WHERE table_name = 'east.lab.runs' LIMIT 1": "type\nINTEGER",
        "SELECT 7 AS x": "x\n7",
    }
    query = assistant.tools["query_sqlite"].invoke
    assert {each: query(each) for each in expected} == expected
    for each in ("DESCRIBE west.visits", "PRAGMA north.table_info(visits)", "DESC east.visits"):
        assert "pond" in query(each)


def test_a_mistake_names_the_files(make, sites):
    query = make(workspace=sites).tools["query_sqlite"].invoke
    expected = {
        "SELECT * FROM visits": "which: east.visits, north.visits, south.visits, west.visits.",
        "SELECT * FROM north.visits a JOIN visits b": "Say which",
        "SELECT * FROM north.crew": "Did you mean south.crew(id, name)",
        "SELECT * FROM crews": "Did you mean south.crew(id, name)",
        "SELECT pnd FROM west.visits": "Columns: west.visits(id, pond, n).",
        "SELECT name FROM sqlite_master": "FROM all_columns",
        "SHOW TABLES": "FROM all_columns",
        "SELECT n FROM north.visits WHERE pond = 'Pond south'": "south.visits.pond = 'Pond south'",
    }
    for each, advice in expected.items():
        assert advice in query(each), each


def test_more_files_than_sqlite_attaches(folder):
    for n in range(13):
        opening = "PRAGMA encoding = 'UTF-16le';" if n == 0 else ""
        table = "CREATE TABLE t(kind TEXT COLLATE NOCASE, n INT, code ANY) STRICT"
        write(folder / f"s{n}.db", f"{opening} {table}; INSERT INTO t VALUES ('Frog', {n}, '007')")
    database = open_all(folder)
    selects = (f"SELECT t.n, code FROM s{n}.t WHERE kind = 'frog' AND n >= '0'" for n in range(13))
    rows = database.query(" UNION ALL ".join(selects), 20).rows
    assert rows == tuple((n, "007") for n in range(13))
    assert database.describe(200).endswith("s8.t, s9.t: (kind TEXT, n INTEGER, code NUMERIC)")


def test_awkward_names_need_no_quotes(folder):
    names = ["2024.db", "a.db", "a.duckdb", "main.db", "my data.db", "order.duckdb", "x/d.db"]
    names += ["y/d.db", "研究.db"]
    for n, name in enumerate(names):
        add_visits(folder / name, n)
    aliases = [
        "db_2024",
        "a_db",
        "a_duckdb",
        "db_main",
        "my_data",
        "db_order",
        "x_d",
        "y_d",
        "研究",
    ]
    database = open_all(folder)
    assert [table.written for table in database.read_tables()] == [f"{a}.visits" for a in aliases]
    every = " UNION ALL ".join(f"SELECT n FROM {alias}.visits" for alias in aliases)
    assert database.query(every, 20).rows == tuple((n,) for n in range(len(names)))


@pytest.mark.parametrize("pair", ["north south", "east west", "north east"])
def test_the_check_and_the_engine_each_refuse_writes(sites, pair):
    (sites / "secret.csv").write_text("a\n1\n")
    before, database = {path: path.read_bytes() for path in sites.iterdir()}, open_all(sites)
    first, second = pair.split()
    backend, _ = database._route(f"SELECT * FROM {first}.visits, {second}.visits")
    folder = str(sites).replace("'", "''")
    for each in [
        f"DELETE FROM {first}.visits",
        f"INSERT INTO {first}.visits SELECT * FROM {second}.visits",
        f"ATTACH '{folder}/new.db' AS new",
        f"VACUUM {first} INTO '{folder}/new.db'",
        f"COPY {first}.visits TO '{folder}/new.csv'",
        f"SELECT * FROM {first}.visits, {second}.visits, '{folder}/secret.csv'",
    ]:
        with pytest.raises(ToolError):
            database.query(each, 5)
        with pytest.raises(backend.errors), backend.run(each, list):
            pass
    assert {path: path.read_bytes() for path in sites.iterdir()} == before


def test_a_copy_that_takes_too_long_gives_no_partial_result(sites):
    write(sites / "west.duckdb", "CREATE VIEW endless AS FROM range(10000000000)")
    (database := open_all(sites)).list_tables()
    with Deadline(0.5).apply(), pytest.raises(ToolError, match="out of time"):
        database.query("SELECT count(*) FROM west.endless, south.crew", 5)


def test_threads_share_the_files(sites):
    database = open_all(sites)
    queries = [f"SELECT a.n FROM east.visits a{more}" for more in ("", ", west.visits", ", crew")]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda each: database.query(each, 1).rows, queries * 6)) == {((100,),)}


def test_a_file_that_cannot_be_read_leaves_the_others(make, sites, monkeypatch):
    monkeypatch.setattr(arm, "_SCHEMA_SECONDS", 0.1)
    heard = []
    assistant = make(workspace=sites, listener=heard.append)
    query = assistant.tools["query_sqlite"].invoke
    with duckdb.connect(sites / "west.duckdb"):
        assert "`west.duckdb` cannot be read" in assistant.executor.brief().schema
        assert "`west.duckdb` cannot be read" in heard[-1].text
        assert query("SELECT name FROM crew") == "name\nAna"
        assert "open for writing" in query("FROM west.visits, east.visits")
        with pytest.raises(ResearchAssistantError, match=r"west\.duckdb"):
            assistant.batch(["One?"], name="b")
    assert "west.visits(" in assistant.executor.brief().schema


def test_a_study_asks_again_what_read_the_changed_table(make, server, sites):
    server.otherwise = obey
    questions = {
        "crew": sql("SELECT count(*) FROM crew"),
        "north": sql("SELECT sum(n) FROM north.twice"),
        "runs": sql("SELECT count(*) FROM east.lab.runs, south.crew"),
    }
    make(workspace=sites).batch(list(questions.values()), name="b")
    assert asked(server, questions) == ["crew", "north", "runs"]
    write(sites / "north.db", "UPDATE visits SET n = 4")
    write(sites / "east.duckdb", "DELETE FROM lab.runs")
    make(workspace=sites).batch(list(questions.values()), name="b")
    assert asked(server, questions) == ["north", "runs"]


@pytest.mark.parametrize("is_named", [False, True])
def test_a_database_that_is_handed_in_joins_the_others(make, server, sample, sites, is_named):
    server.otherwise = obey
    assistant = make(**{"database": sample / "research.db"} if is_named else {})
    question = sql("SELECT n + min(id) AS x FROM papers, (SELECT n FROM south.visits)")
    assert assistant.ask(question, files=sites / "south.sqlite").sources[0].text == "x\n11"
    assistant.reset()
    assert "no such table" in assistant.tools["query_sqlite"].invoke("SELECT * FROM crew")
