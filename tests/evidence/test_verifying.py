import pytest

from tests.chat_server import TOOL_STYLES, Failure, answers, calls, prompt_of, says

REACT = "SELECT citations FROM papers WHERE title = 'ReAct'"
BERT = "SELECT citations FROM papers WHERE title = 'BERT'"


def asks(sql, style="tools"):
    return calls(style, "query_sqlite", sql_query=sql)


def outcomes(answer):
    return [(c.text, c.source.number if c.supported else None) for c in answer.checks]


def test_sources_are_numbered_for_the_model_and_the_numbers_outlive_a_restart(make, server):
    server.script(asks(REACT), asks(BERT), asks(REACT), says("It has 5,300 [1]."))
    first = make(thread="t").ask("How often is ReAct cited?")
    assert [(source.number, source.locator) for source in first.sources] == [(1, REACT), (2, BERT)]
    assert "[2]\ncitations\n72000" in prompt_of(server.requests[2])
    server.script(asks("SELECT min(year) FROM papers"), says("72000 [2], 2017 [3] and 99 [4]."))
    assistant = make(thread="t")
    second = assistant.ask("And the others?")
    assert outcomes(second) == [
        *[("72000", 2), ("[2]", 2), ("2017", 3), ("[3]", 3)],
        *[("99", None), ("[4]", None)],
    ]
    assert [source.number for source in second.sources] == [2, 3]
    assert assistant.history == [first, second]


def test_after_a_reset_earlier_sources_support_nothing(make, server):
    server.script(asks(REACT), says("5300."), says("5300."))
    assistant = make()
    assert outcomes(assistant.ask("ReAct?")) == [("5300", 1)]
    assistant.reset()
    assert outcomes(assistant.ask("ReAct?")) == [("5300", None)]


def test_a_number_that_the_model_printed_itself_is_unsupported(make, server):
    server.script(
        calls("tools", "execute_python_code", code="print(820, 41 * 2)"), says("820, 82.")
    )
    assert outcomes(make().ask("Twice 41?")) == [("820", None), ("82", 1)]


def test_off_checks_nothing(make, server):
    server.script(says("There are 820."))
    assert make(verify="off").ask("How many?").checks == ()


@pytest.mark.parametrize("style", TOOL_STYLES)
def test_repair_gives_the_model_one_more_turn_with_what_failed(make, server, style):
    server.script(answers(style, "It has 530."), asks(REACT, style), answers(style, "5300 or 77."))
    events = list(make(verify="repair", style=style, max_steps=1).stream("ReAct?"))
    answer = events[-1].answer
    assert "It has 530." in prompt_of(server.requests[1])
    assert "530" in server.requests[1]["messages"][-1]["content"]
    assert (answer.status, answer.repairs) == ("answered", 1)
    assert outcomes(answer) == [("5300", 1), ("77", None)]
    assert "".join(event.text for event in events if event.kind == "token") == "5300 or 77."


def test_a_repair_that_fails_leaves_the_first_answer_flagged(make, server):
    server.script(says("It has 530."), Failure(400, "No."))
    answer = make(verify="repair").ask("ReAct?")
    assert (answer.status, outcomes(answer)) == ("answered", [("530", None)])


def test_repair_goes_through_the_executors_own_stream(make, server):
    server.script(says("It has 530."), says("I do not know."))
    chunks = list(make(verify="repair").executor.stream({"input": "ReAct?"}))
    assert chunks[-1]["output"] == "I do not know."


def test_a_supported_answer_is_not_sent_back(make, server):
    server.script(asks(REACT), says("5300 [1]."))
    assert make(verify="repair").ask("ReAct?").repairs == 0
