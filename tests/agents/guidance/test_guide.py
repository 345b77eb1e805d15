"""How a guide takes a small model through a question, in a folder with every kind of source."""

import pandas as pd
import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from research_assistant.testing import tool_call

SEARCH, SQL, PYTHON = "search_academic", "query_sqlite", "execute_python_code"


def sql(query):
    return tool_call(SQL, sql_query=query)


def twice(query):
    """The replies of a model that writes the same query in both ways."""
    return sql(f"/* Planned. */ {query}"), sql(query)


def python(code):
    return tool_call(PYTHON, code=code)


def tools_of(answer):
    return [step.tool for step in answer.steps]


def shown(model, request):
    return model.prompts[request][-1].text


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


def test_a_table_file_is_found_by_its_columns_and_values(guided):
    query = "SELECT AVG(waitMinutes) FROM visits WHERE clinic = 'Leith'"
    assistant, model = guided("data", *twice(query), "They wait 15 minutes.")
    answer = assistant.ask("how long do people wait in Leith on average")

    assert "smoker TEXT, -- 'yes' or 'no'" in shown(model, 1)
    assert "- smoker: 'yes' or 'no'" in shown(model, 2)
    assert "pd.read_csv('visits.csv')" in answer.steps[0].args["code"]
    assert answer.text == "They wait 15 minutes." and answer.checks[0].supported


def test_a_table_file_that_has_changed_is_looked_at_again(guided, sample):
    assistant, model = guided("data", "NOT FOUND", "mean fee in Leith? => data", "NOT FOUND")
    assistant.ask("mean fee of the visits in Leith?")
    (sample / "visits.csv").write_text("clinic,fee\nLeith,5\n")
    assistant.ask("and now?")
    assert "  fee" not in shown(model, 1) and "  fee" in shown(model, 3)


def test_an_attached_frame_is_used_as_it_is(guided):
    assistant, _ = guided("data", *twice("SELECT MAX(haul) FROM df"), "It is 9.")
    assistant.attach(df=pd.DataFrame({"haul": [3, 9]}))
    answer = assistant.ask("What is the biggest haul?")
    assert "read_csv" not in answer.steps[0].args["code"] and answer.checks[0].supported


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


def test_two_papers_are_read_in_turn_and_then_compared(guided):
    assistant, model = guided(
        "Where was the otter survey? => search\nWhere were the mosses? => search\ncompare",
        "Along the Tay.",
        "On the South Downs.",
        "No.",
    )
    answer = assistant.ask("Were the otter and moss studies done in the same place?")

    assert answer.text == "No.\n\nAlong the Tay.\n\nOn the South Downs."
    assert "Mosses" not in shown(model, 1) and "Otter" not in shown(model, 2)


def test_a_follow_up_is_searched_for_as_a_whole_question(guided):
    whole = "Who paid for the otter survey?"
    assistant, model = guided("search", "84 km.", f"{whole} => search", "The Riverbank Trust.")
    assistant.ask("How far did the otter volunteers walk?")
    answer = assistant.ask("Who paid for it?")

    assert "Earlier: How far did the otter volunteers walk?\nAnswer: 84 km." in shown(model, 2)
    assert answer.steps[0].args["query"] == whole and "Riverbank" in shown(model, 3)


def test_a_summary_starts_from_the_abstract_and_the_conclusion(guided):
    assistant, model = guided("summary", "Otters are back.")
    answer = assistant.ask("Summarise the otter paper")

    assert answer.steps[0].args == {"query": "", "files": ["otters.md"]}
    assert "have doubled" in shown(model, 1) and "Clean water" in shown(model, 1)


def test_each_document_is_looked_at_for_a_list(guided):
    def screen(messages):
        return "yes" if messages[-1].text.startswith("Otter") else "no"

    assistant, _ = guided("list", "Is it about mammals?\nSearch: mammal", *[screen] * 20)
    answer = assistant.ask("Which of my papers are about mammals?")

    assert answer.text.splitlines()[1:] == ["- Otter numbers on the river Tay (otters.md)"]
    assert {"otters.md", "mosses.md"} <= {source.locator for source in answer.sources}


def test_what_is_not_found_is_said_with_where_it_was_looked_for(guided):
    again = "NOT FOUND. Search: Riverbank Trust"
    assistant, _ = guided("search", again, again)
    answer = assistant.ask("How heavy were the otters?")

    assert answer.text == "I could not find the answer.\n\nI looked in: otters.md."
    assert [step.args["query"] for step in answer.steps][1:] == ["Riverbank Trust"]


def test_the_same_call_is_never_made_twice(guided):
    broken = sql("SELECT citations FROM paper")
    assistant, _ = guided("data", broken, broken, broken)
    answer = assistant.ask("How many citations do the papers in the database have?")
    assert tools_of(answer).count(SQL) == 1 and "could not find" in answer.text


def test_a_query_that_fails_is_written_again(guided):
    broken = twice("SELECT COUNT(*) FROM paper")
    assistant, model = guided("data", *broken, sql("SELECT COUNT(*) FROM papers"), "There are 7.")
    assert assistant.ask("How many papers are in the database?").text.startswith("There are 7.")
    assert "no such table" in shown(model, 3)


def test_a_source_that_gives_nothing_hands_over_to_the_next(guided, sample):
    (sample / "counts.csv").write_text("river,otters,walked\nTay,12,yes\n")
    assistant, _ = guided("data", "NOT FOUND", "They walked 84 km.")
    answer = assistant.ask("How far was walked for otters on the river Tay?")
    assert (tools_of(answer), answer.text) == ([SEARCH], "They walked 84 km.")


@pytest.mark.parametrize(
    ("second_try", "given"),
    [
        ("They walked 84 km.", "They walked 84 km."),
        ("They walked 97 km.", "I could not find the answer.\n\nI looked in: otters.md."),
        ("It was spring. They walked 97 km.", "It was spring. I left out figures"),
    ],
)
def test_a_figure_in_no_source_is_tried_again_and_then_not_given(guided, second_try, given):
    assistant, model = guided("search", "They walked 97 km.", second_try)
    answer = assistant.ask("How far did the otter volunteers walk?")
    assert "do not say that of 97" in shown(model, 2)
    assert answer.text.startswith(given) and "97" not in answer.text


def test_a_result_that_the_model_misreads_is_given_as_it_is(guided):
    assistant, _ = guided("math", python("print(45 / 180 * 100)"), "It is 31%.")
    answer = assistant.ask("In our 3 sites, 45 of 180 relapsed. What percentage is that?")
    assert answer.text == "The result is:\n\n```\n25.0\n```"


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


def test_a_value_is_written_in_the_tables_own_capitals(guided):
    code = "df[df['clinic'] == 'PERTH']['waitMinutes']\nprint('done')"
    assistant, _ = guided("python", python(code), "It is 60.")
    assert assistant.ask("How long is the wait in PERTH?").text == "It is 60."


def test_a_row_is_shown_with_each_cell_under_its_columns_name(guided, sample):
    table = "# Owl broods\n\n| Outcome | Barn | Tawny |\n|---|---|---|\n| Fledged | 12 | 31 |\n"
    (sample / "owls.md").write_text(table)
    assistant, model = guided("search", "31 did.")
    assistant.ask("How many tawny owls fledged?")
    assert "Fledged: Barn = 12; Tawny = 31" in shown(model, 1)


def test_english_papers_are_read_in_english_and_the_answer_translated(guided):
    asked = "How far did the otter volunteers walk? => search"
    assistant, model = guided(asked, "They walked 84 km.", "他们走了 84 公里。")
    assert assistant.ask("水獭那篇里志愿者走了多远？").text == "他们走了 84 公里。"
    assert "中文" not in str(model.prompts[1])


def test_a_list_that_code_printed_is_not_taken_for_citations(guided):
    assistant, _ = guided("math", python("print(sorted([5, 2, 9]))"), "[5, 2, 9] gives [2, 5, 9].")
    assert all(check.supported for check in assistant.ask("Sort [5, 2, 9]").checks)


def test_what_could_not_be_read_or_run_is_not_called_absent(guided, sample):
    (sample / "broken.pdf").write_bytes(b"%PDF-1.4 and nothing more")
    code = [python(f"print(df['wait'] + {n})") for n in range(3)]
    assistant, _ = guided("search", "NOT FOUND", "Mean wait of visits? => python", *code)
    assert "not searched: broken.pdf" in assistant.ask("How heavy were the otters?").text
    assert "KeyError" in assistant.ask("Mean wait of visits?").text


@pytest.mark.parametrize(
    ("second", "confirmed"),
    [
        ("SELECT 100.0 * 2 / 3", True),
        ("SELECT 'Leith', 2 / 3", True),
        ("SELECT 1 / 3", False),
        ("SELECT -2 / 3", False),
        ("SELECT nothing", False),
        ("SELECT 2 / 3 WHERE false", False),
    ],
)
def test_a_result_that_a_second_query_does_not_give_is_doubted(guided, second, confirmed):
    first = sql("SELECT AVG(CASE WHEN clinic = 'Leith' THEN 1 ELSE 0 END) FROM visits")
    assistant, _ = guided("data", first, sql(second), "Most were.")
    answer = assistant.ask("What share of the visits were in Leith?")

    doubt = "\n\nThis may be wrong: I could not get the same result in a second way."
    assert answer.text == "Most were." + ("" if confirmed else doubt)


@pytest.mark.parametrize(
    ("second", "confirmed"),
    [
        ("VALUES ('Perth', 60), ('Leith', 15)", True),
        ("SELECT 15, 60", True),
        ("VALUES ('Perth', 15), ('Leith', 60)", False),
        ("VALUES ('Leith', 15), ('Leith', 15)", False),
        ("VALUES ('Perth', 60), ('Leith', 15), ('Oban', 15)", False),
    ],
)
def test_results_are_compared_row_by_row(guided, second, confirmed):
    first = sql("SELECT clinic, AVG(waitMinutes) FROM visits GROUP BY clinic")
    assistant, _ = guided("data", first, sql(second), "Perth is slower.")
    assert ("may be wrong" in assistant.ask("Mean wait at each clinic?").text) is not confirmed


@pytest.mark.parametrize(
    ("said", "is_whole"),
    [("Leith and Perth.", True), ("Only Leith.", False), ("只有Leith。", False)],
)
def test_rows_that_a_sentence_leaves_out_are_shown(guided, said, is_whole):
    queries = (
        sql(f"SELECT clinic, {other} FROM visits WHERE smoker = 'no'")
        for other in ("smoker", "waitMinutes")
    )
    assistant, _ = guided("data", *queries, said)
    text = assistant.ask("Which clinics had visits from non-smokers?").text
    assert (text == said) is is_whole and "Perth" in text and "may be wrong" not in text


def test_a_list_that_drops_a_row_is_not_given(guided):
    assistant, _ = guided("data", *twice("SELECT waitMinutes FROM visits"), "They are 10 and 20.")
    text = assistant.ask("What were the waits at the clinics?").text
    assert text == "The result is:\n\n```\nwaitMinutes\n10\n20\n60\n```"


def test_of_a_figure_and_its_percentage_the_planned_one_is_given(guided):
    queries = (sql(f"SELECT {factor} * AVG(waitMinutes) / 40 FROM visits") for factor in (1, 100))
    assistant, model = guided("data", *queries, "It is 0.75.")
    assert assistant.ask("Mean wait at the clinics, over 40?").text == "It is 0.75."
    assert shown(model, 3).endswith("0.75")


def test_two_columns_of_one_row_do_not_confirm_each_other(guided):
    queries = (
        sql(f"SELECT clinic, {other} FROM visits WHERE clinic = 'Perth'")
        for other in ("smoker", "waitMinutes")
    )
    assistant, _ = guided("data", *queries, "No.")
    assert "may be wrong" in assistant.ask("What was the wait at the Perth clinic?").text


def test_a_column_that_varies_only_far_down_a_file_is_shown(guided, sample):
    (sample / "tides.csv").write_text("port,height\n" + "Oban,1\nOban,2\n" * 3000 + "Wick,9\n")
    assistant, model = guided("data", "NOT FOUND")
    assistant.ask("What is the mean height of the tides at Wick?")
    assert "  port TEXT" in shown(model, 1)


def test_both_spellings_of_a_value_are_kept(guided, sample):
    (sample / "tasks.csv").write_text("state\nDone\ndone\nopen\n")
    query = "SELECT COUNT(*) FROM tasks WHERE state IN ('Done', 'done')"
    assistant, _ = guided("data", *twice(query), "There are 2.")
    assert assistant.ask("How many tasks are done?").text == "There are 2."


def test_a_doubted_result_is_not_given_as_a_bare_value(guided):
    assistant, _ = guided("data", sql("SELECT COUNT(*) FROM visits"), sql("SELECT 2"), "It is 3.")
    answer = assistant.ask("How many visits were there?", output=int)
    assert (answer.status, answer.value) == ("invalid", None) and "It is 3." in answer.text


def test_the_last_steps_are_not_spent_on_a_second_query(guided):
    assistant, _ = guided("data", sql("SELECT COUNT(*) FROM visits"), "It is 3.", max_steps=2)
    assert assistant.ask("How many visits were there?").text.startswith("It is 3.\n\nThis may be")


def test_a_file_with_dates_and_odd_names_can_be_queried(guided, sample):
    (sample / "2024 order.csv").write_text("Day, Rain (mm)\n13/01/2024, 4\n02/03/2024, 9\n")
    query = """SELECT SUM("Rain (mm)") FROM "order" WHERE MONTH(Day) = 3"""
    assistant, model = guided("data", *twice(query), "It was 9 mm.")

    assert assistant.ask("How much rain fell on a day in March?").text == "It was 9 mm."
    assert 'CREATE TABLE "order" (\n  Day DATE, -- 2024-01-13' in shown(model, 1)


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


@pytest.mark.parametrize(
    ("second_try", "ending"),
    [("The Riverbank Trust.", "Trust."), ("The WWF.", "what I read does not mention WWF.")],
)
def test_an_acronym_in_no_excerpt_is_tried_again_and_then_doubted(guided, second_try, ending):
    assistant, _ = guided("search", "The WWF.", second_try)
    assert assistant.ask("Who paid for the otter survey?").text.endswith(ending)


def test_a_row_is_shown_under_both_rows_of_its_header(guided, sample):
    rows = ["| Outcome | Owls |  |", "|  | Barn | Tawny |"]
    rows += [f"| Visit {n} to the nest boxes | 1 | 2 |" for n in range(23)] + [
        "| Fledged | 12 | 31 |"
    ]
    (sample / "owls.md").write_text("# Owl broods\n\n" + "\n".join(rows))
    assistant, model = guided("search", "31 did.")
    assistant.ask("How many owls fledged?")
    assert "Fledged: Owls Barn = 12; Owls Tawny = 31" in shown(model, 1)


def test_what_sql_cannot_work_out_from_a_file_is_tried_in_pandas(guided):
    queries = twice("SELECT IQR(waitMinutes) FROM visits")
    code = python("print(df['waitMinutes'].quantile(0.75) - df['waitMinutes'].quantile(0.25))")
    assistant, _ = guided("data", *queries, code, "It is 25.")
    assert assistant.ask("IQR of the wait at the clinics?").text.startswith("It is 25.\n\nThis may")


def test_a_row_is_found_and_shown_by_the_heading_of_its_group(guided, sample):
    rows = ["| Measure | Barn | Tawny |", "| Wingspan |  |  |", "| Mean | 88 | 97 |"]
    rows += ["| Weight |  |  |", *(f"| Nest box number {n} | 1 | 2 |" for n in range(20))]
    (sample / "owls.md").write_text("# Owl broods\n\n" + "\n".join(rows))
    assistant, model = guided("search", "It was 97.")
    assistant.ask("What was the wingspan of the owls?")
    assert "Wingspan: \nMean: Barn = 88; Tawny = 97" in shown(model, 1)
