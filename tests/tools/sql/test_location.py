import sys

import pytest
from sqlalchemy.dialects import registry

from research_assistant.errors import MissingExtraError, ToolError
from research_assistant.tools.sql.check import check
from research_assistant.tools.sql.database import Database, open_backend


@pytest.mark.parametrize(("extra", "driver"), [("postgres", "psycopg"), ("mysql", "pymysql")])
def test_a_missing_driver_names_its_install_command(extra, driver, monkeypatch):
    monkeypatch.setitem(sys.modules, driver, None)
    with pytest.raises(MissingExtraError, match=rf"pip install .*\[{extra}\]"):
        open_backend(f"{extra}:///name")


def test_another_engine_works_with_a_warning(path, folder):
    registry.register("other", "sqlalchemy.dialects.sqlite.pysqlite", "dialect")
    file, notices = path.rename(folder / "a.db"), []
    before = file.read_bytes()
    database = Database(f"other:///{file}", notices.append)
    assert [notice.text for notice in notices] == [database.caution()]
    assert "own check" in database.caution()
    assert "papers(id" in database.describe(2000)
    assert database.query("SELECT id FROM papers WHERE title LIKE 'B%';", 5).rows == ((1,),)
    for sql in ["DROP TABLE papers", "SELECT CAST(7 AS UNSIGNED VERY BIG INT)"]:
        with pytest.raises(ToolError, match="read-only"):
            database.query(sql, 5)
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("grammar", "sql"),
    [
        ("duckdb", "SELECT * FROM read_csv('a.csv')"),
        ("duckdb", "SELECT * FROM 'a.csv'"),
        ("mysql", "SELECT LOAD_FILE /* gap */ ('a.csv')"),
        ("mysql", "SHOW TABLES WHERE load_file('a.csv')"),
    ],
)
def test_reading_a_file_is_refused(grammar, sql):
    with pytest.raises(ToolError, match="read-only"):
        check(sql, grammar, grammar, grammar == "mysql")
