import duckdb
import pytest

from research_assistant.deadline import Deadline
from research_assistant.errors import SettingsError, ToolError
from research_assistant.tools.sql.database import Database
from research_assistant.tools.sql.files import find_databases
from research_assistant.workspace import Workspace
from tests.chat_server import prompt_of, says


@pytest.fixture
def duck(folder):
    with duckdb.connect(folder / "q.duckdb") as owner:
        owner.execute("""
            CREATE TABLE m(id INT PRIMARY KEY, "order" TEXT, x DECIMAL(4, 1));
            INSERT INTO m VALUES (1, 'bee', 1.5), (2, 'bee', 2.5);
            CREATE SCHEMA lab; CREATE TABLE lab.runs AS SELECT now() AS t, [1] AS list;
            CREATE VIEW v AS FROM m""")
    (folder / "secret.csv").write_text("a\nhunter2\n")
    return folder / "q.duckdb"


def test_the_schema_reaches_the_prompt_and_rows_a_dataframe(duck, make, server):
    code = "print(query_sqlite('FROM m').x.mean(), query_sqlite('FROM lab.runs').list[0])"
    server.script(says(f"```python\n{code}\n```"), says("2"))
    answer = make(database=f"duckdb:///{duck}", style="code").ask("Mean?")
    prompt = prompt_of(server.requests[0])
    assert 'm(id INTEGER PRIMARY KEY, "order" VARCHAR, x DECIMAL(4,1))' in prompt
    assert "'bee'" in prompt and "lab.runs(t " in prompt and "\nv(id" in prompt
    assert answer.sources[-1].text == "2.0 [1]"


@pytest.mark.parametrize(
    "sql", ["SUMMARIZE m", "SUMMARIZE SELECT x FROM m", "DESCRIBE m", "FROM v"]
)
def test_its_own_reading_statements(duck, folder, sql):
    assert Database(find_databases(Workspace(folder))["q.duckdb"]).query(sql, 5).rows


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM m",
        "FROM '{}/secret.csv'",
        "SUMMARIZE '{}/secret.csv'",
        "SELECT * FROM read_text('{}/secret.csv')",
        "COPY m TO '{}/new.csv'",
        "ATTACH '{}/new.duckdb'",
        "SET enable_external_access = true",
    ],
)
def test_the_check_and_the_engine_each_refuse_writes_and_other_files(duck, folder, sql):
    before, database = {path: path.read_bytes() for path in folder.iterdir()}, Database(duck)
    with pytest.raises(ToolError) as refusal:
        database.query(sql.format(folder), 5)
    with pytest.raises(duckdb.Error):
        database._backend.select(sql.format(folder))
    assert "hunter2" not in str(refusal.value)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_mistakes_are_named(duck, folder):
    with pytest.raises(SettingsError, match="no DuckDB database"):
        Database(f"duckdb:///{folder}/typo.duckdb")
    assert not (folder / "typo.duckdb").exists()
    database = Database(duck.rename(folder / "q.db"))
    with pytest.raises(ToolError, match=r"no such column: xx.*\bx\b"):
        database.query("SELECT xx FROM m", 5)
    with Deadline(0.2).apply(), pytest.raises(ToolError, match="out of time"):
        database.query("SELECT sum(hash(range)) FROM range(100000000000)", 5)
    with duckdb.connect(folder / "q.db"), pytest.raises(ToolError, match="open for writing"):
        database.query("FROM m", 5)
