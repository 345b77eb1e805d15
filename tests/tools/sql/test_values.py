"""A question's words, and a filter that matched nothing, are looked up among the real values."""

import sqlite3
from contextlib import closing

import pytest

from research_assistant.agents.guidance.matching import match_table
from research_assistant.tools.profiles import profile_database
from research_assistant.tools.sql.database import Database
from tests.chat_server import answers, calls, prompt_of, says


@pytest.fixture
def path(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "ports.db")) as connection:
        connection.executescript("""
            CREATE TABLE ports (city TEXT, country TEXT, size TEXT, berths INTEGER);
            INSERT INTO ports VALUES ('St. John''s', 'Canada', 'S', 4), ('上海', 'China', 'L', 90),
                ('New York', 'USA', 'L', 30), ('York', 'ARE', 'S', 0);
        """)
    return path


@pytest.mark.parametrize(
    ("question", "values"),
    [
        ("Which ports are in canada?", {"country": ["Canada"]}),
        ("How big is St. John's?", {"city": ["St. John's"]}),
        ("上海有多少泊位？", {"city": ["上海"]}),
        ("Berths in New York?", {"city": ["New York", "York"]}),
        ("How many are there?", {}),
    ],
)
def test_the_values_that_a_question_names(path, question, values):
    (database := Database(path)).list_tables()
    (table,) = profile_database(database, list(database.tables()))
    assert match_table(question, table).values == values


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ("SELECT avg(berths) FROM ports WHERE city = 'China'", "ports.country = 'China'"),
        ("SELECT count(*) FROM ports WHERE city = 'new york'", "ports.city = 'New York'"),
        ("SELECT city FROM ports WHERE country IN ('Kanada')", "ports.country = 'Canada'"),
        ("SELECT city FROM ports WHERE country == 'Kanada'", "ports.country = 'Canada'"),
        ("SELECT city FROM ports WHERE size = 'large'", "size has values such as 'S', 'L'"),
        ("SELECT 1 FROM ports p WHERE p.\"city\" /* x */ like 'St Johns'", "'St. John''s'"),
        ("SELECT city FROM ports WHERE berths > 100 -- AND city = 'China'", None),
        ("SELECT berths FROM ports WHERE city = 'York'", None),
        ("SELECT city FROM ports WHERE berths > 100", None),
        ("SELECT city FROM ports WHERE city LIKE '%york%' AND berths > 100", None),
        ("SELECT city FROM ports WHERE city = 'New York 2'", None),
    ],
)
def test_an_empty_result_comes_with_the_nearest_values(make, path, sql, advice):
    said = make(database=path).tools["query_sqlite"].invoke(sql)
    assert advice in said if advice else "wrong value" not in said


def test_a_guided_model_is_told_the_values_and_must_try_once_more(make, server, path):
    wrong = calls(
        "tools", "query_sqlite", sql_query="SELECT berths FROM ports WHERE city = 'China'"
    )
    right = calls("tools", "query_sqlite", sql_query="SELECT max(berths) FROM ports")
    server.script(says("data"), wrong, wrong, right, answers("tools", "90."))
    answer = make(database=path, guidance="on").ask("How many berths has China?")
    assert answer.text.startswith("90.")
    assert "- country: 'China'" in prompt_of(server.requests[2])
    assert "ports.country = 'China'" in prompt_of(server.requests[3])
