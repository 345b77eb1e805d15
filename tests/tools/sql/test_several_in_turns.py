"""With several databases, the briefing, the guide, studies and notebooks follow each file."""

import shutil

import duckdb
import pytest

from tests.chat_server import answers, calls, prompt_of, says
from tests.display.test_notebook import query, run
from tests.studies.test_changed_inputs import asked, obey, sql
from tests.tools.sql.test_engines import site  # noqa: F401 (a fixture)
from tests.tools.sql.test_notes import ARMS, CLINIC, PRESSURE, ROWS
from tests.tools.sql.test_several import sites, write  # noqa: F401 (a fixture)


def test_the_model_is_told_of_a_database_that_is_handed_in(make, server, sites):  # noqa: F811
    server.script(says("Hello."))
    make().ask("Hello.", files=sites / "south.sqlite")
    prompt = prompt_of(server.requests[0])
    assert "research.papers(id" in prompt and "south.crew(id" in prompt
    assert prompt.count("SQLite database:") == prompt.count("papers(id") == 1


def test_the_files_that_can_be_read_are_described(make, sites):  # noqa: F811
    with duckdb.connect(sites / "west.duckdb"):
        assert "east.visits(" in make(workspace=sites).executor.brief().schema


def test_a_study_tells_tables_of_one_name_apart(make, server, sites):  # noqa: F811
    server.otherwise = obey
    questions = {name: sql(f"SELECT n FROM {name}.visits") for name in ("north", "south")}
    make(workspace=sites).batch(list(questions.values()), name="b")
    server.requests.clear()
    write(sites / "north.db", "UPDATE visits SET n = 4")
    make(workspace=sites).batch(list(questions.values()), name="b")
    assert asked(server, questions) == ["north"]


@pytest.mark.parametrize("site", ["postgres"], indirect=True)
def test_a_study_follows_a_partition_that_is_named(make, server, site):  # noqa: F811
    site.run("CREATE TABLE t(n INT) PARTITION BY LIST (n)", "CREATE TABLE p PARTITION OF t DEFAULT")
    server.otherwise, questions = obey, {"p": sql("SELECT count(*) FROM p")}
    for _ in range(2):
        make(database=site.url()).batch(list(questions.values()), name="b")
        assert asked(server, questions) == ["p"]
        site.run("INSERT INTO t VALUES (1)")


def test_a_notebook_runs_on_each_file_as_it_was(make, server, sample, home, sites):  # noqa: F811
    total = "SELECT (SELECT count(*) FROM research.papers) + n AS x FROM west.visits"
    assistant = make()
    for each, files in [("SELECT count(*) FROM papers", None), (total, sites / "west.duckdb")]:
        server.script(query(each), says("Done."))
        assistant.ask("Go.", files=files)
    assert "changed" not in prompt_of(server.requests[-1])
    write(sample / "research.db", "DELETE FROM papers")
    server.script(query(total), says("Done."))
    assistant.ask("Again.")
    assert "The database changed" in prompt_of(server.requests[-1])
    given = [line for a in assistant.history for line in a.sources[-1].text.splitlines()]
    path = assistant.save(sites / "x.ipynb")
    assistant.close()
    shutil.rmtree(home)
    shutil.rmtree(sample)

    printed, warned = run(path)

    assert printed == given and given[-1] == "1000" != given[-3]
    assert "not the output" not in warned and "has changed" not in warned


def guide(make, server, workspace, question, statement):
    """The prompt from which a guided model writes its query."""
    written = calls("tools", "query_sqlite", sql_query=statement)
    server.requests.clear()
    server.script(says("data"), written, written, answers("tools", "Done."))
    make(workspace=workspace, guidance="on").ask(question)
    return server.requests[2]["messages"][-1]["content"]


def test_a_guided_model_is_shown_each_table_that_may_be_meant(make, server, sites):  # noqa: F811
    shown = guide(make, server, sites, "How many visits are there?", "SELECT n FROM east.visits")
    assert shown.startswith("SQLite database.") and shown.count(".visits") == 4
    shown = guide(make, server, sites, "How many visits in east?", "SELECT n FROM east.visits")
    assert shown.startswith("DuckDB database.") and shown.count(".visits") == 1


def test_a_guided_model_is_told_comments_and_allowed_values(make, server, tmp_path):
    write(tmp_path / "clinic/clinic.db", "; ".join([*CLINIC["sqlite"], ROWS]))
    question = "What is the mean systolic pressure?"
    shown = guide(make, server, tmp_path / "clinic", question, "SELECT avg(v3) FROM patients")
    assert PRESSURE in shown and ARMS in shown and "patients: One row a visit" in shown
