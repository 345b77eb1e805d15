"""The `plan` style: a plan, then its calls, and a new plan after a failure."""

import pytest

from tests.chat_server import calls, prompt_of, says

PLAN = "Plan:\n1. Count the papers.\n2. Answer."


def sql(query):
    return calls("tools", "query_sqlite", sql_query=query)


def test_the_plan_is_a_step_is_revised_after_a_failure_and_replays(make, server, tmp_path):
    revised = "Revised plan:\n1. Use the table papers."
    server.script(says(PLAN), sql("SELECT count(*) FROM paper"), says(revised))
    server.script(sql("SELECT count(*) FROM papers"), says("1. There are 7."))
    events = list(make(style="plan", record=tmp_path / "r.jsonl").stream("How many?"))
    answer = events[-1].answer

    assert [step.tool for step in answer.steps] == ["plan", "query_sqlite"] * 2
    assert [answer.steps[n].observation for n in (0, 2)] == [PLAN, revised]
    assert "".join(e.text for e in events if e.kind == "token") == answer.text == "1. There are 7."
    prompts = list(map(prompt_of, server.requests))
    assert ["a revised plan" in prompt for prompt in prompts] == [False, False, True, True, True]
    assert prompts[-1].index("Count the papers") < prompts[-1].index("Use the table papers")
    assert (answer.repairs, answer.usage.requests) == (0, 5)
    assert make(style="plan", replay=tmp_path / "r.jsonl").ask("How many?").steps == answer.steps


@pytest.mark.parametrize(
    "plan",
    ["1. Query.\n2. Answer.", "**Plan**\n- query", "计划：查询数据库", "I will query the table."],
)
def test_a_plan_in_any_usual_form_is_never_the_answer(make, server, plan):
    server.script(says(plan), sql("SELECT 7"), says("7"), says("Hello."))
    assistant = make(style="plan")
    assert assistant.ask("How many?").steps[0].observation == plan
    assert assistant.ask("Hi.").steps == () and plan not in prompt_of(server.requests[-1])


def test_a_model_that_only_plans_gives_no_answer(make, server):
    server.otherwise = says(PLAN)
    assert make(style="plan", max_steps=1).ask("How many?").status == "step_limit"
