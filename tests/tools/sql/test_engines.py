"""One contract for every engine, on real servers."""

import os
import secrets
import sqlite3
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa

from research_assistant.cli.diagnosis import _database
from research_assistant.deadline import Deadline
from research_assistant.errors import SettingsError, ToolError
from research_assistant.events import ignore
from research_assistant.runtime.resources import Resources
from research_assistant.settings import Settings
from research_assistant.tools.sql.check import check
from research_assistant.tools.sql.database import Database, open_backend
from research_assistant.tools.sql.tool import SqlTool

VARIABLES = {"postgres": "TEST_POSTGRES_URL", "mysql": "TEST_MYSQL_URL"}
SETUP = [
    "CREATE TABLE venues(id INTEGER PRIMARY KEY, name TEXT)",
    "CREATE TABLE papers(id INTEGER PRIMARY KEY, title TEXT, venue INTEGER REFERENCES venues(id))",
    "INSERT INTO venues VALUES (1, 'Apis')",
    "INSERT INTO papers VALUES (1, 'Bees', 1), (2, '蜜蜂', 1)",
    "CREATE TABLE numbers(n INTEGER)",
    "INSERT INTO numbers VALUES " + ", ".join(f"({n})" for n in range(300)),
]
HUGE = "FROM numbers a, numbers b, numbers c, numbers d, numbers e"
READS = {
    "all": {
        "-- why; not\n/* so */ WITH a AS (SELECT 7 AS x) SELECT x FROM a; -- done": "x\n7",
        "SELECT 1 AS x UNION SELECT 2 ORDER BY 1;": "x\n1\n2",
        "VALUES (41), (42)": "41\n42",
        "SELECT '5% :name %s ; DROP' AS x FROM papers WHERE title LIKE 'B%'": "5% :name %s ; DROP",
        "SELECT p.id, v.id FROM papers p, venues v WHERE title = '蜜蜂'": "id | id\n2 | 1",
        "SELECT title FROM papers WHERE id = 9": "title\n\nNo rows match.",
        "SELECT replace(title, 'B', 'F') FROM papers": "Fees",
    },
    "sqlite": {
        "EXPLAIN QUERY PLAN SELECT * FROM papers": "SCAN",
        "PRAGMA main.table_info(papers);": "title",
        "PRAGMA journal_mode": "delete",
        "SELECT CAST(7 AS UNSIGNED VERY BIG INT) AS x": "x\n7",
    },
    "postgres": {
        "EXPLAIN (ANALYZE, COSTS off) SELECT * FROM papers": "Seq Scan",
        "SHOW transaction_read_only;": "on",
        "TABLE venues": "Apis",
        "SELECT 'infinity'::date, '{\"a\": true}'::jsonb, $$;$$": 'infinity | {"a": true} | ;',
        "SELECT id FROM papers ORDER BY id USING > LIMIT 1": "id\n2",
    },
    "mysql": {
        "EXPLAIN SELECT * FROM papers": "SIMPLE",
        "SHOW CREATE TABLE papers;": "CREATE TABLE",
        "DESCRIBE `papers`": "title",
        "SELECT INSERT('abc', 1, 1, 'x'), TIME '26:00:00' # note": "xbc | 26:00:00",
        "(SELECT 1 AS x) UNION (SELECT 2) ORDER BY x DESC LIMIT 1": "x\n2",
    },
}
WRITES = {
    "all": [
        "DELETE FROM papers",
        "UPDATE papers SET title = 'x'",
        "INSERT INTO venues VALUES (2, 'x')",
        "DROP TABLE papers",
        "CREATE TABLE more(x INTEGER)",
        "SELECT 1; DELETE FROM papers",
        "COMMIT; DELETE FROM papers",
        "EXPLAIN SELECT 1; COMMIT; DELETE FROM papers",
    ],
    "sqlite": [
        "WITH a AS (SELECT 1) DELETE FROM papers",
        "WITH a AS (SELECT CAST(7 AS VERY BIG INT)) DELETE FROM papers",
        "VACUUM INTO '{file}'",
        "ATTACH '{file}' AS more",
        "PRAGMA user_version = 3",
    ],
    "postgres": [
        "WITH a AS (DELETE FROM papers RETURNING id) SELECT * FROM a",
        "EXPLAIN ANALYZE DELETE FROM papers",
        "SELECT * INTO more FROM papers",
        "SELECT * FROM papers FOR UPDATE",
        "SET TRANSACTION READ WRITE",
        "COPY papers TO '{file}'",
        "SELECT pg_catalog.pg_read_file('PG_VERSION')",
        "SELECT ('PG_VERSION'::text).pg_read_file",
    ],
    "mysql": [
        "SELECT * FROM papers INTO OUTFILE '{file}'",
        "SELECT 1 /*! INTO OUTFILE '{file}' */",
        "SET STATEMENT tx_read_only = 0 FOR DELETE FROM papers",
        "SET SESSION TRANSACTION READ WRITE",
    ],
}


@dataclass
class Site:
    """A database, and its owner's connection."""

    kind: str
    owner: sa.Engine
    file: Path
    """Where the engine could create a file."""

    def url(self, **changes):
        plain = self.owner.url.set(drivername=self.kind, **changes)
        return plain.render_as_string(hide_password=False)

    def run(self, *statements):
        with self.owner.connect() as connection:
            for sql in statements:
                connection.exec_driver_sql(sql, None, {"no_parameters": True})

    def contents(self):
        if self.kind == "sqlite":
            return Path(self.owner.url.database).read_bytes(), self.file.exists()
        with self.owner.connect() as connection:
            names = sa.inspect(connection).get_table_names()
            rows = {n: list(connection.exec_driver_sql(f"SELECT * FROM {n}")) for n in names}
        return rows, self.file.exists()


def owner_of(url):
    return sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def site(request, folder):
    kind, name = request.param, f"test_{secrets.token_hex(6)}"
    if kind == "sqlite":
        made = Site(kind, owner_of(f"sqlite:///{folder / name}"), folder / "written")
    elif VARIABLES[kind] not in os.environ:
        pytest.skip(
            f"no {kind} server: install postgresql and mariadb-server, "
            "then run `.ci/with-databases make test`"
        )
    else:
        url = sa.make_url(os.environ[VARIABLES[kind]])
        with owner_of(url).connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        home = url.query.get("host") or Path(url.query["unix_socket"]).parent
        made = Site(kind, owner_of(url.set(database=name)), Path(home, name))
    made.run(*SETUP)
    return made


on_servers = pytest.mark.parametrize("site", list(VARIABLES), indirect=True)


@pytest.fixture
def tool(context, site):
    return SqlTool(context=context, database=Database(site.url()))


def writes(site):
    return [sql.format(file=site.file) for sql in WRITES["all"] + WRITES[site.kind]]


def test_honest_reads_work(site, tool, caplog):
    for sql, expected in (READS["all"] | READS[site.kind]).items():
        text = tool.invoke(sql)
        assert expected in text and not text.startswith("Error"), sql
    assert caplog.text == ""


def test_no_call_changes_anything(site, tool):
    before = site.contents()
    tool.database.describe(2000)
    for sql in READS["all"] | READS[site.kind]:
        tool.invoke(sql)
    for sql in writes(site):
        assert tool.invoke(sql).startswith("Error"), sql
    assert site.contents() == before


@pytest.mark.parametrize(
    ("kind", "sql"),
    [(kind, sql) for kind in list(WRITES)[1:] for sql in WRITES["all"] + WRITES[kind]],
)
def test_our_check_alone_stops_a_write(kind, sql):
    with pytest.raises(ToolError):
        check(sql, kind, kind, True)


def test_the_engine_alone_stops_a_write(site):
    backend, before = open_backend(site.url()), site.contents()
    for sql in writes(site):
        with pytest.raises(backend.errors), backend.run(sql, list) as stream:
            pytest.fail(f"{sql} gave {list(stream.rows)}")
    assert site.contents() == before


def test_a_mistake_comes_back_with_real_names(tool):
    assert "Did you mean title?" in tool.invoke("SELECT p.titel FROM papers p")
    assert "Did you mean papers(id, title" in tool.invoke("SELECT * FROM paper")
    assert "papers.id or venues.id" in tool.invoke("SELECT id FROM papers, venues")
    assert "Tables: papers(id" in tool.invoke("SELECT id FROM papers WHERE WHERE")


def test_a_slow_query_is_stopped_by_time_or_by_cancelling(tool, context):
    slow = f"SELECT sum(a.n + b.n + c.n + d.n + e.n) {HUGE}"
    hasty = SqlTool(context=replace(context, timeout=0.2), database=tool.database)
    assert "ran out of time" in hasty.invoke(slow)
    with Deadline().apply() as deadline, pytest.raises(ToolError, match="ran out of time"):
        threading.Timer(0.2, deadline.cancel).start()
        tool.database.query(slow, 1)
    assert tool.invoke("SELECT 1 AS x") == "x\n1"


def test_a_large_result_is_saved_up_to_a_limit(tool, monkeypatch):
    assert tool.work("SELECT * FROM papers").artifacts == ()
    result = tool.work("SELECT n, title FROM numbers, papers WHERE id = 2 ORDER BY n")
    assert 'All rows are saved for Python: pd.read_csv("query_1.csv")' in result.note
    assert pd.read_csv(*result.artifacts).values.tolist() == [[n, "蜜蜂"] for n in range(300)]
    monkeypatch.setattr("research_assistant.tools.sql.backend.MAX_SAVED_ROWS", 500)
    result = tool.work(f"SELECT a.n {HUGE}")
    assert "Only the first 500" in result.note
    assert len(pd.read_csv(*result.artifacts)) == 500


def test_the_description_has_keys_and_samples(tool):
    text = tool.database.describe(2000)
    assert "venue INTEGER REFERENCES venues(id))\n  e.g. title: 'Bees'" in text


def test_of_500_tables_the_rest_can_be_looked_up(site, tool):
    tool.database.list_tables()
    tables = [f"CREATE TABLE plot_{n}(depth_{n} INTEGER)" for n in range(500)]
    if site.kind == "sqlite":
        with sqlite3.connect(site.owner.url.database) as connection:
            connection.executescript(f"BEGIN; {'; '.join(tables)}; COMMIT")
        connection.close()
    else:
        site.run(*(sql + " ENGINE=MEMORY" * (site.kind == "mysql") for sql in tables))
    text = tool.database.describe(1000)
    assert len(text) <= 1000 and "plot_499" not in text
    find, columns = (line.rpartition(": ")[2] for line in text.splitlines())
    assert "plot_499" in tool.invoke(find.replace("word", "499"))
    named = columns.replace("'table'", "'plot_499'").replace("DESCRIBE table_name", "DESC plot_499")
    assert "depth_499" in tool.invoke(named)


@pytest.mark.parametrize("site", ["postgres"], indirect=True)
def test_other_schemas_and_capitals_are_written_as_a_query_needs(site, tool):
    site.run("CREATE SCHEMA lab", 'CREATE TABLE lab."Runs"("Mass" REAL)')
    assert 'lab."Runs"("Mass" REAL)' in tool.database.describe(2000)
    assert 'Did you mean lab."Runs"' in tool.invoke("SELECT * FROM runs")
    assert 'quotes: "Mass"' in tool.invoke('SELECT mass FROM lab."Runs"')


@on_servers
def test_doctor_warns_only_about_an_account_that_can_write(site):
    name = site.owner.url.database
    if site.kind == "postgres":
        site.run(f"CREATE USER {name}", f"GRANT SELECT ON papers TO {name}")
    else:
        user = f"{name}@localhost"
        site.run(f"CREATE USER {user} IDENTIFIED BY 'hunter2'", f"GRANT SELECT ON papers TO {user}")
    reader = site.url(username=name, password="hunter2")
    assert _database(Settings(database=reader), Resources(ignore))[0] == "ok"
    assert "'Bees'" in Database(reader).describe(2000)
    assert Database(reader).query("SELECT count(*) FROM papers", 1).rows == ((2,),)
    state, detail = _database(Settings(database=site.url()), Resources(ignore))
    assert state == "warning" and "can change tables" in detail and "files" in detail


@on_servers
def test_a_failed_login_does_not_show_the_password(site):
    with pytest.raises(SettingsError, match="Cannot connect") as caught:
        Database(site.url(username="hunter2", password="hunter2"))
    assert "hunter2" not in str(caught.value)


def test_a_checksum_changes_with_its_table_alone(site, tool):
    def read():
        return [tool.database.read_checksum(name) for name in ("papers", "venues")]

    before = read()
    site.run("UPDATE papers SET title = NULL WHERE id = 2")
    assert all(before) and read()[0] != before[0] and read()[1] == before[1]
    site.run("UPDATE papers SET title = '蜜蜂' WHERE id = 2")
    assert read() == before
