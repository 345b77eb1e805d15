"""A reply that only writes or announces the work is sent back once. The cases are model-written."""

import json

import pytest

from tests.chat_server import CALL_STYLES, answers, calls, prompt_of, says

QUESTION = "How many papers are there?"
WRITTEN = "```sql\nSELECT COUNT(*) FROM papers;\n```\nThe result is 12."


def count(style):
    return calls(style, "query_sqlite", sql_query="SELECT COUNT(*) FROM papers")


@pytest.mark.parametrize("style", CALL_STYLES)
def test_it_is_sent_back_and_is_neither_a_step_used_nor_streamed(make, server, style):
    server.script(answers(style, WRITTEN), count(style), answers(style, "Seven."))
    events = list(make(style=style, max_steps=2).stream(QUESTION))
    answer = events[-1].answer

    assert (answer.status, answer.text, answer.repairs) == ("answered", "Seven.", 1)
    assert [step.fault for step in answer.steps] == ["evidence", None]
    assert "Nothing has been run" in prompt_of(server.requests[1])
    assert "".join(event.text for event in events if event.kind == "token") == "Seven."


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        (QUESTION, "SELECT COUNT(*) FROM papers"),
        (QUESTION, "select count(*) from papers;"),
        (QUESTION, "You can run `SELECT COUNT(*) FROM papers` to find out."),
        (QUESTION, "I will query the database to count them."),
        (QUESTION, "To answer this, we need to count the rows of the papers table."),
        (QUESTION, "That takes a call: use the `query_sqlite` tool."),
        ("Give the mean of latency.csv.", "import pandas as pd\npd.read_csv('latency.csv').mean()"),
        ("Use Python to add 1 to 350.", "```\nprint(sum(range(351)))\n```\n61425"),
        ("Use Python to add 1 to 350.", "```\ntotal = sum(range(351))\n```"),
        ("Write code for the sum of 1 to 9 and run it.", "<code>sum(range(10))</code>"),
        ("Which code has the most orders?", "SELECT code FROM orders ORDER BY n DESC LIMIT 1"),
        ("Show me the country code of Aruba.", "SELECT code FROM country WHERE name = 'Aruba'"),
        ("Who funded it?", "Let me search your notes for that."),
        ("数据库里有多少篇论文？", "我将查询数据库来统计论文数量。"),
        ("请用 Python 计算平均值。", "可以这样计算：\n```python\nsum(x) / len(x)\n```"),
    ],
)
def test_what_is_sent_back(make, server, question, reply):
    server.script(says(reply), says("Done."))
    assert make().ask(question).text == "Done."


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        ("Hello", "Hello! I can search your notes, or query the database."),
        ("What can you do?", "I will search your files and run SQL when you ask."),
        ("What is the capital of France?", "Paris. If you like, I will search for more."),
        ("How should I sample?", "Select a few plots at random from each field."),
        ("Why randomise?", "We would run into confounding otherwise."),
        ("Write a SQL query that counts the papers.", WRITTEN),
        ("Give me Python code to read a CSV file.", "import pandas as pd\npd.read_csv('a.csv')"),
        ("What query would count the papers?", WRITTEN),
        ("Which query did you use?", WRITTEN),
        ("How do I count rows in SQL?", WRITTEN),
        ("What is a LEFT JOIN?", "It keeps every row: SELECT * FROM a LEFT JOIN b ON a.x = b.x"),
        ("Convert this to pandas: SELECT * FROM papers", "pd.read_sql_table('papers', db)"),
        ("帮我写一条统计论文数量的 SQL 语句", WRITTEN),
    ],
)
def test_what_needs_no_tool_is_answered_at_once(make, server, question, reply):
    server.script(says(reply))
    assert (make().ask(question).text, len(server.requests)) == (reply, 1)


def test_only_once_and_not_after_a_tool_has_run_or_with_no_tools(make, server):
    server.otherwise = says(WRITTEN)
    assert make().ask(QUESTION).usage.requests == 2
    assert make(style="direct").ask(QUESTION).usage.requests == 1
    server.script(count("tools"))
    assert make().ask(QUESTION).repairs == 0


def test_a_recording_from_before_this_rule_still_replays(make, server, tmp_path):
    path = tmp_path / "run.jsonl"
    server.otherwise = says(WRITTEN)
    make(record=path).ask(QUESTION)
    assert make(replay=path).ask(QUESTION).usage.requests == 2

    header, line = map(json.loads, path.read_text().splitlines())
    del line["hint"], line["replies"][1]
    path.write_text(f"{json.dumps(header)}\n{json.dumps(line)}\n")
    assert make(replay=path).ask(QUESTION).text == WRITTEN
