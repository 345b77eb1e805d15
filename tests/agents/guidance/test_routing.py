"""How a guide understands a question, chooses its source and ends the turn."""

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from research_assistant.testing import tool_call
from tests.agents.guidance.replies import PYTHON, SEARCH, SQL, python, shown, sql, tools_of, twice


def test_talk_needs_no_tool_and_sees_the_conversation(guided):
    assistant, model = guided("talk", "I am Ada now.", "talk", "You named me Ada.")
    assistant.ask("From now on your name is Ada.")
    answer = assistant.ask("What did I just ask you?")

    assert (answer.text, answer.steps) == ("You named me Ada.", ())
    assert [message.text for message in model.prompts[-1][1:]] == [
        "From now on your name is Ada.",
        "I am Ada now.",
        "What did I just ask you?",
    ]


@pytest.mark.parametrize("kind", ["search", "data", "talk"])
def test_a_question_on_a_paper_goes_to_that_paper_whatever_the_model_calls_it(guided, kind):
    assistant, model = guided(kind, "It was 4 square metres.")
    answer = assistant.ask("What plot size did the chalk mosses study use?")

    assert tools_of(answer) == [SEARCH]
    assert shown(model, 1).startswith("# Mosses of chalk grassland\n")
    assert [check.source.locator for check in answer.checks] == ["mosses.md"]


@pytest.mark.parametrize("kind", ["data", "search", "list"])
def test_a_question_on_the_database_goes_there_whatever_the_model_calls_it(guided, kind):
    query = "SELECT title FROM papers WHERE year >= 2022 ORDER BY citations DESC LIMIT 1"
    assistant, model = guided(kind, *twice(query), "Chain-of-Thought Prompting.")
    answer = assistant.ask("Which papers since 2022 are cited most?")

    assert tools_of(answer) == [SQL, SQL] and "Chain-of-Thought" in answer.steps[0].observation
    assert "TABLE papers" in shown(model, 1) and "experiments" not in shown(model, 1)


def test_each_part_is_answered_and_python_can_work_on_the_database(guided):
    assistant, model = guided(
        "Which papers in the database are from 2022 or later? => data\n"
        "What is the mean of the citations of the papers in the database since 2022? => python",
        *twice("SELECT title FROM papers WHERE year >= 2022"),
        "ReAct、Toolformer、Chain-of-Thought。",
        "What is the mean of the citations of the papers in the database since 2022? => python",
        python("print(df[df['year'] >= 2022]['citations'].mean())"),
        "平均值是 5766.67。",
    )
    answer = assistant.ask("数据库里 2022 年及以后的论文有哪些？用 Python 算平均被引次数。")

    assert answer.text == "ReAct、Toolformer、Chain-of-Thought。\n\n平均值是 5766.67。"
    assert tools_of(answer) == [SQL, SQL, SQL, PYTHON] and answer.checks[-1].source.kind == "code"
    assert shown(model, 3).endswith("请用中文回答。")


def test_a_follow_up_is_searched_for_as_a_whole_question(guided):
    whole = "Who paid for the otter survey?"
    assistant, model = guided("search", "84 km.", f"{whole} => search", "The Riverbank Trust.")
    assistant.ask("How far did the otter volunteers walk?")
    answer = assistant.ask("Who paid for it?")

    assert "Earlier: How far did the otter volunteers walk?\nAnswer: 84 km." in shown(model, 2)
    assert answer.steps[0].args["query"] == whole and "Riverbank" in shown(model, 3)


def test_the_same_call_is_never_made_twice(guided):
    broken = sql("SELECT citations FROM paper")
    assistant, _ = guided("data", broken, broken, broken)
    answer = assistant.ask("How many citations do the papers in the database have?")
    assert tools_of(answer).count(SQL) == 1 and "could not find" in answer.text


def test_a_source_that_gives_nothing_hands_over_to_the_next(guided, sample):
    (sample / "counts.csv").write_text("river,otters,walked\nTay,12,yes\n")
    assistant, _ = guided("data", "NOT FOUND", "They walked 84 km.")
    answer = assistant.ask("How far was walked for otters on the river Tay?")
    assert (tools_of(answer), answer.text) == ([SEARCH], "They walked 84 km.")


def test_a_typed_answer_is_made_from_what_was_found(guided):
    assistant, _ = guided("search", "They walked 84 km.", "84")
    assert assistant.ask("How many km did the otter volunteers walk?", output=int).value == 84


@pytest.mark.parametrize(("output", "status"), [(int, "invalid"), (int | None, "answered")])
def test_no_value_is_made_up_for_what_was_not_found(guided, output, status):
    assistant, _ = guided("search", "NOT FOUND")
    answer = assistant.ask("How heavy were the otters?", output=output)
    assert (answer.status, answer.value) == (status, None)


def test_a_reply_that_is_cut_off_is_no_answer(guided):
    cut = AIMessage("They walked", response_metadata={"finish_reason": "length"})
    assistant, _ = guided("search", cut)
    assert assistant.ask("How far did the otter volunteers walk?").status == "cut_off"


def test_the_model_leads_where_a_tool_of_the_users_fits(guided):
    @tool
    def tide(harbour: str) -> str:
        """The time of high tide in a harbour."""
        return "06:40"

    assistant, _ = guided("search", tool_call("tide", harbour="Oban"), "At 06:40.", tools=[tide])
    assert tools_of(assistant.ask("When is high tide in Oban?")) == ["tide"]


def test_the_limit_on_steps_holds(guided):
    assistant, _ = guided("search", max_steps=1, on_limit="force")
    answer = assistant.ask("How far did the otter volunteers walk?")
    assert (answer.status, tools_of(answer)) == ("step_limit", [SEARCH])


@pytest.mark.parametrize(
    ("question", "replies"),
    [("Hello", ["talk", "Hello to you."]), ("Who paid for otters?", ["search", "A trust did."])],
)
def test_the_stream_has_the_answer_once_and_nothing_of_the_jobs(guided, question, replies):
    assistant, _ = guided(*replies)
    events = list(assistant.stream(question))
    assert "".join(event.text for event in events if event.kind == "token") == replies[-1]


def test_a_recording_replays_without_the_folder(guided, make, tmp_path):
    code = python("print(df['citations'].max())")
    replies = "search", "They walked 84 km.", "Most citations of papers? => python", code, "Many."
    assistant, _ = guided(*replies, record=tmp_path / "run.jsonl")
    questions = "How far did the otter volunteers walk?", "And in Python, the most citations?"
    answers = list(map(assistant.ask, questions))

    replaying = make(replay=tmp_path / "run.jsonl", workspace=None)
    assert list(map(replaying.ask, questions)) == answers


def test_what_could_not_be_read_or_run_is_not_called_absent(guided, sample):
    (sample / "broken.pdf").write_bytes(b"%PDF-1.4 and nothing more")
    code = [python(f"print(df['wait'] + {n})") for n in range(3)]
    assistant, _ = guided("search", "NOT FOUND", "Mean wait of visits? => python", *code)
    assert "not searched: broken.pdf" in assistant.ask("How heavy were the otters?").text
    assert "KeyError" in assistant.ask("Mean wait of visits?").text


def test_a_sum_with_no_figures_of_its_own_is_looked_for_in_the_tables(guided):
    assistant, _ = guided("math", *twice("SELECT MAX(waitMinutes) FROM visits"), "It is 60.")
    assert assistant.ask("Work out the longest wait at a clinic").text == "It is 60."


def test_a_later_part_is_resolved_like_a_follow_up(guided):
    whole = "How often was each stretch of the otter survey walked?"
    understood = "How far did the otter volunteers walk? => search\nHow often? => search"
    assistant, model = guided(understood, "84 km.", f"{whole} => search", "Twice.")

    assert assistant.ask("How far did otter volunteers walk, how often?").text == "84 km.\n\nTwice."
    assert shown(model, 2).endswith("walk?\nAnswer: 84 km.\nMessage: How often?")
    assert shown(model, 3).endswith(whole)
