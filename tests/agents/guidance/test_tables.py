"""How a guide answers from databases, table files and code."""

import pandas as pd
import pytest

from tests.agents.guidance.replies import python, shown, sql, twice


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


def test_a_query_that_fails_is_written_again(guided):
    broken = twice("SELECT COUNT(*) FROM paper")
    assistant, model = guided("data", *broken, sql("SELECT COUNT(*) FROM papers"), "There are 7.")
    assert assistant.ask("How many papers are in the database?").text.startswith("There are 7.")
    assert "no such table" in shown(model, 3)


def test_a_result_that_the_model_misreads_is_given_as_it_is(guided):
    assistant, _ = guided("math", python("print(45 / 180 * 100)"), "It is 31%.")
    answer = assistant.ask("In our 3 sites, 45 of 180 relapsed. What percentage is that?")
    assert answer.text == "The result is:\n\n```\n25.0\n```"


def test_a_value_is_written_in_the_tables_own_capitals(guided):
    code = "df[df['clinic'] == 'PERTH']['waitMinutes']\nprint('done')"
    assistant, _ = guided("python", python(code), "It is 60.")
    assert assistant.ask("How long is the wait in PERTH?").text == "It is 60."


def test_a_list_that_code_printed_is_not_taken_for_citations(guided):
    assistant, _ = guided("math", python("print(sorted([5, 2, 9]))"), "[5, 2, 9] gives [2, 5, 9].")
    assert all(check.supported for check in assistant.ask("Sort [5, 2, 9]").checks)


@pytest.mark.parametrize(
    ("second", "confirmed"),
    [
        ("SELECT 100.0 * 2 / 3", True),
        ("SELECT 'Leith', 2 / 3", True),
        ("SELECT 1 / 3", False),
        ("SELECT -2 / 3", False),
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


def test_what_sql_cannot_work_out_from_a_file_is_tried_in_pandas(guided):
    queries = twice("SELECT IQR(waitMinutes) FROM visits")
    code = python("print(df['waitMinutes'].quantile(0.75) - df['waitMinutes'].quantile(0.25))")
    assistant, _ = guided("data", *queries, code, "It is 25.")
    assert assistant.ask("IQR of the wait at the clinics?").text.startswith("It is 25.\n\nThis may")


@pytest.mark.parametrize("broken_at", [0, 1])
@pytest.mark.parametrize(
    ("mended", "confirmed"),
    [
        (sql("SELECT SUM(waitMinutes) / COUNT(*) FROM visits"), True),
        (sql("SELECT MAX(waitMinutes) FROM visits"), False),
        (sql("SELECT nothing"), False),
        ("NOT FOUND", False),
    ],
)
def test_a_query_that_fails_is_mended_before_the_other_is_doubted(
    guided, broken_at, mended, confirmed
):
    queries = [sql("SELECT AVG(waitMinutes) FROM visits")]
    queries.insert(broken_at, sql("SELECT TYPICAL(waitMinutes) FROM visits"))
    assistant, _ = guided("data", *queries, mended, "It is 30.")
    text = assistant.ask("What was the mean wait at the clinics?").text

    assert text.startswith("It is 30.") and ("may be wrong" in text) is not confirmed
