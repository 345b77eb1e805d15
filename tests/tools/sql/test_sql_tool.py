import sqlite3
from contextlib import chdir, closing
from dataclasses import replace

import pandas as pd
import pytest

from research_assistant.tools.sql.database import Database
from research_assistant.tools.sql.tool import SqlTool

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture
def ask(context, path):
    def run(sql, **limits):
        tool = SqlTool(context=replace(context, **limits), database=Database(path))
        return tool.invoke({"sql_query": sql})

    return run


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("-- why\n/* so */ WITH a AS (SELECT 1 AS x) SELECT x FROM a;", "x\n1"),
        ("```sql\nSELECT ':a %s ?' AS x\n```", "x\n:a %s ?"),
        ("SELECT p.id, v.id FROM papers p, venues v WHERE v.id = 3 LIMIT 1", "id | id\n1 | 3"),
        ("SELECT title, scan FROM papers", "title | scan\nBees | <BLOB of 2 bytes>\n蜜蜂 | NULL"),
        ("SELECT 'a|b' || char(10) AS x, CAST(x'ff' AS TEXT) y", 'x | y\n"a|b\\n" | \ufffd'),
        ("SELECT value FROM json_each('[7]')", "value\n7"),
        ("SELECT median(value) m FROM json_each('[9, 1, null, 4, 2]')", "m\n3.0"),
        (
            "SELECT stddev(value) s, corr(key, value) r FROM json_each('[5, 3, 1]')",
            "s | r\n2.0 | -1.0",
        ),
        ("SELECT stddev(value) s FROM json_each('[5]')", "s\nNULL"),
        ("SELECT name FROM pragma_table_info('titles')", "name\ntitle"),
        ("SELECT id FROM papers WHERE id = 9", "id\n\nNo rows match."),
        ('SELECT "name" FROM venues WHERE country = "France"', "name\nApis"),
        ('SELECT id FROM venues WHERE "France" = country', "id\n1"),
        ('SELECT id FROM venues WHERE name IN ("Vespa", "it\'s") OR name LIKE "A%"', "id\n1\n2"),
        ('SELECT id FROM venues WHERE name BETWEEN "B" AND "C"', "id\n3"),
        ('SELECT id FROM venues WHERE lower(name) = lower("APIS")', "id\n1"),
        ('SELECT strftime("%Y", "2020-01-02") || " " || coalesce(NULL, "AD") x', "x\n2020 AD"),
        ('SELECT count(*) AS "How many" FROM papers ORDER BY "How many"', "How many\n2"),
    ],
)
def test_honest_reads_work(ask, sql, expected):
    assert ask(sql) == expected


def test_virtual_tables_can_be_read(ask, change):
    change("CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('red ants')")
    assert ask("SELECT body FROM notes WHERE notes MATCH 'ants'") == "body\nred ants"


def test_the_rows_are_a_source(context, path):
    (source,) = SqlTool(context=context, database=Database(path)).work("SELECT 1 AS x").sources
    assert (source.kind, source.locator, source.text) == ("sql", "SELECT 1 AS x", "x\n1")


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ('SELECT "titel" FROM papers', "Did you mean title?"),
        ('SELECT SUM("2021") FROM papers', "no such column: 2021"),
        ('SELECT SUM(CASE WHEN id THEN "cost" END) FROM papers', "no such column: cost"),
        ('SELECT id FROM papers WHERE "titel" = "Bees"', "Did you mean title?"),
        ('SELECT id FROM papers ORDER BY id, "titel"', "Did you mean title?"),
        ('SELECT coalesce(scan, "titel") FROM papers', "Did you mean title?"),
        ('SELECT max("headline") FROM papers', "papers(id, title, venue"),
        ('SELECT "headline" || " " FROM papers', "no such column: headline"),
        ("SELECT * FROM paper", "Did you mean papers(id, title"),
        ("SELECT country FROM papers", "country is in venues"),
        ("SELECT id FROM papers, venues", "papers.id or venues.id"),
        ("SELECT id FROM venues WHERE country = Peru", "write 'Peru'"),
        ("EXPLAIN SELECT id FROM venues WHERE country = Peru", "write 'Peru'"),
        ("SELECT 1; SELECT 2", "one SQL statement"),
        ("SELECT median(title) FROM papers", "a value that is no number"),
        ("How many are there", "one SQLite SELECT"),
        ("", "one SELECT"),
    ],
)
def test_a_mistake_comes_back_with_its_fix(ask, sql, advice):
    text = ask(sql)
    assert text.startswith("Error: ")
    assert advice in text


def test_a_table_named_without_its_quotes_is_the_one_shown(ask, change):
    change('CREATE TABLE "sales-2020"(total)')
    assert ask("SELECT * FROM sales-2020").endswith('Tables: "sales-2020"(total).')


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM papers",
        "WITH a AS (SELECT 1) UPDATE papers SET title = 'x' RETURNING id",
        "DROP TABLE papers",
        "CREATE TEMP TABLE t(x)",
        "PRAGMA journal_mode=WAL",
        "PRAGMA user_version=3",
        "ATTACH 'new.db' AS new",
        "VACUUM INTO 'new.db'",
    ],
)
def test_nothing_can_be_changed(ask, sql, path, tmp_path):
    before = path.read_bytes(), sorted(tmp_path.rglob("*"))
    assert "read-only" in ask(sql)
    assert (path.read_bytes(), sorted(tmp_path.rglob("*"))) == before


def test_an_endless_query_is_stopped(ask):
    assert "ran out of time" in ask(ENDLESS + "SELECT count(*) FROM n", timeout=0.1)


def test_left_out_rows_are_counted(ask, monkeypatch):
    monkeypatch.setattr("research_assistant.tools.sql.backend.MAX_SAVED_ROWS", 1000)
    assert "Showing 100 of 250 rows" in ask(ENDLESS + "SELECT i FROM n LIMIT 250")
    assert "Showing 100 of at least" in ask(ENDLESS + "SELECT i FROM n")


@pytest.mark.parametrize(
    ("sql", "note"),
    [
        ("SELECT hex(zeroblob(9000)) AS x", "substr"),
        (ENDLESS + "SELECT hex(zeroblob(900)) AS x FROM n LIMIT 50", "of 50 rows"),
        ("SELECT " + ", ".join(["123456789"] * 300), "select fewer"),
    ],
)
def test_a_large_result_fits_and_says_what_is_missing(ask, sql, note):
    text = ask(sql, max_chars=1000)
    assert len(text) <= 1000
    assert note in text


def test_saved_rows_hold_no_formula_or_key_and_python_reads_them_back(context, path, change):
    texts = ["=1+1", "'t Hooft", "@me", "a;=2", "-5", None, "key sk-12345678901234567890"]
    change("CREATE TABLE notes(n, note)")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executemany("INSERT INTO notes VALUES (?, ?)", enumerate(texts * 20, -3))
    context = replace(context, secrets=("sk-12345678901234567890",))
    result = SqlTool(context=context, database=Database(path)).work("SELECT * FROM notes")
    saved = result.artifacts[0].read_text()
    assert "-3,'=1+1" in saved and '"0","a;=2"' in saved and "sk-1" not in saved
    with chdir(context.outputs):
        frame = eval(result.note.partition("Python: ")[2].removesuffix("."), {"pd": pd})
    assert list(frame.note.fillna("none")[:7]) == [*texts[:5], "none", "key ***"]
