import pytest

from research_assistant import Step
from research_assistant.agents.briefing import Briefing
from research_assistant.agents.guidance.shortlist import shortlist
from research_assistant.tools.sql.schema import Column, SqlTable

SEARCH, SQL, FILES, PAGE, PYTHON = TOOLS = [
    "search_academic", "query_sqlite", "manage_files", "fetch_web_page", "execute_python_code",
]  # fmt: skip
SCHEMA = Briefing(
    text="",
    schema="",
    tables=(
        SqlTable("Documents", "Documents", (Column("CountryCode", "CountryCode", ""),), False),
    ),
    frames=("df",),
    variables="df: a DataFrame of 2 rows, with 'rainfall' int64",
)


@pytest.mark.parametrize(
    ("question", "tools"),
    [
        ("Which countries does notes/trip.md name?", [FILES]),
        ("Sum the costs in costs.csv.", [PYTHON]),
        ("What is new at https://example.org/report.pdf?", [PAGE]),
        ("Search for the countries that we visited.", [SEARCH]),
        ("How many documents are there?", [SEARCH, SQL]),
        ("How many countries?", [SEARCH, SQL]),
        ("数据库里有多少行？", [SQL]),
        ("What is 12 squared?", [SEARCH, PYTHON]),
        ("Which countries are in df?", [PYTHON]),
        ("What is the mean rainfall?", [SEARCH, PYTHON]),
        ("Why is the sky blue?", [SEARCH]),
    ],
)
def test_the_first_call_follows_what_the_question_mentions(question, tools):
    assert shortlist(question, SCHEMA, TOOLS, []) == tools
    assert shortlist(question, SCHEMA, [*TOOLS, "mine"], []) == [*tools, "mine"]


def test_it_must_go_on_until_a_call_works_but_not_for_ever():
    failed = Step(tool=SQL, args={}, observation="", failed=True)
    worked = Step(tool=SQL, args={}, observation="")
    lists = [shortlist("Ask the database.", SCHEMA, TOOLS, [failed] * n) for n in range(4)]

    assert lists == [[SQL], [SQL], [SEARCH], []]
    assert shortlist("Ask the database.", SCHEMA, TOOLS, [failed, worked]) == []


@pytest.mark.parametrize(
    "question",
    ["Hello!", "Thanks a lot.", "你好", "Translate that into German.", "Write a SQL query for it."],
)
def test_a_question_that_needs_no_tool_is_not_made_to_call_one(question):
    assert shortlist(question, SCHEMA, TOOLS, []) == []


@pytest.mark.parametrize("question", ["Hi, how many countries?", "Translate notes/trip.md."])
def test_a_real_question_is_not_taken_for_small_talk(question):
    assert shortlist(question, SCHEMA, TOOLS, [])


def test_a_table_is_never_left_to_a_preview():
    failed = Step(tool=PYTHON, args={}, observation="", failed=True)
    assert shortlist("Sum costs.csv.", SCHEMA, TOOLS, [failed] * 2) == [PYTHON]
