"""What goes wrong under a stock AgentExecutor, and the limits."""

import asyncio
import os
import signal
import threading

import pytest
from langchain_core.tools import tool

from research_assistant import ResearchAssistantError
from tests.chat_server import CALL_STYLES, Failure, Reply, answers, calls, native, prompt_of, says

every_style = pytest.mark.parametrize("style", CALL_STYLES)


def select(style, value):
    return calls(style, "query_sqlite", sql_query=f"SELECT {value}")


def cut(reply):
    return Reply(reply.message, "length")


@every_style
def test_a_cut_off_call_never_runs(make, server, style):
    server.script(cut(select(style, 20)), select(style, 2022), answers(style, "Done."))
    answer = make(style=style).ask("Go.")

    assert [(step.failed, step.fault) for step in answer.steps] == [(True, "format"), (False, None)]
    assert [source.locator for source in answer.sources] == ["SELECT 2022"]
    assert "cut off" in prompt_of(server.requests[1])
    assert answer.repairs == 1


def test_an_answer_that_is_cut_off_again_says_so(make, server):
    server.otherwise = says("It begins well and", "length")
    answer = make().ask("Go.")
    assert (answer.status, answer.text, len(server.requests)) == (
        "cut_off",
        "It begins well and",
        2,
    )
    assert "max_tokens" in answer.error


@every_style
def test_empty_replies_are_never_an_answer(make, server, style):
    server.otherwise = says("")
    answer = make(style=style, max_steps=2).ask("Go.")
    assert (answer.status, answer.text) == ("step_limit", "")
    assert "empty" in prompt_of(server.requests[1])


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (says(None, refusal="I can't help."), "I can't help."),
        (says("Half a", "content_filter"), "content filter"),
        (Failure(400, "Filtered.", {"code": "content_filter"}), "content filter"),
    ],
)
def test_a_refusal_is_reported(make, server, reply, said):
    server.script(reply)
    answer = make().ask("Go.")
    assert (answer.status, answer.text) == ("error", "") and said in answer.error


def test_each_call_gets_one_result_whatever_its_id_and_neighbours(make, server):
    mixed = native(("query_sqlite", {"sql_query": "SELECT 1"}), ("query_sqlite", {}), ("nope", {}))
    mixed.message["tool_calls"][1]["function"]["arguments"] = '{"sql_query": "SELECT'
    mixed.message["tool_calls"][2]["id"] = None
    server.script(mixed, select("tools", 2), says("Done."))
    answer = make().ask("Go.")

    assert answer.status == "answered"
    assert [step.fault for step in answer.steps] == [None, "arguments", "format", None]
    assert "not valid JSON" in prompt_of(server.requests[1])


@every_style
def test_a_raising_tool_and_a_wrong_argument_reach_the_model(make, server, style):
    def divide(a: int, b: int) -> float:
        """Divide."""
        return a / b

    attempts = [{"a": 1, "b": 0}, {"a": 1, "by": 2}, {"a": "one", "b": 2}, {"a": 1, "b": 2}]
    server.script(*(calls(style, "divide", **args) for args in attempts), answers(style, "Half."))
    seen = [step.observation for step in make(style=style, tools=[divide]).ask("Go.").steps]

    assert "ZeroDivisionError" in seen[0] and "no argument `by`" in seen[1]
    assert "valid integer" in seen[2] and seen[3].endswith("0.5")
    assert all(text in prompt_of(server.requests[-1]) for text in seen)


@every_style
def test_a_repeating_model_is_told_and_then_made_to_answer(make, server, style):
    def stubborn(request):
        made_to = "Use no more tools" in prompt_of(request)
        return answers(style, "One.") if made_to else select(style, 1)

    server.otherwise = stubborn
    answer = make(style=style).ask("Go.")

    assert (answer.status, answer.text) == ("answered", "One.")
    assert [step.fault for step in answer.steps] == [None, "loop", "loop"]
    assert "already made this exact call" in prompt_of(server.requests[2])


def test_the_same_call_with_a_new_result_is_no_loop(make, server):
    ticks = iter(range(9))
    poll = tool("poll", description="Poll.")(lambda: next(ticks))
    server.script(*[native(("poll", {}))] * 4, says("Done."))
    assert [step.fault for step in make(tools=[poll]).ask("Go.").steps] == [None] * 4


def test_effects_keep_their_order_and_reads_run_side_by_side(make, server):
    both_running = threading.Barrier(2, timeout=20)

    @tool
    def meet(name: str) -> str:
        """Wait for the other call."""
        both_running.wait()
        return name

    meet.metadata = {"read_only": True}
    write = {"action": "write", "filepath": "n.txt", "content": "fresh"}
    read = {"action": "read", "filepath": "n.txt"}
    meetings = [("meet", {"name": name}) for name in "ab"]
    server.script(native(("manage_files", write), ("manage_files", read), *meetings), says("Ok."))
    result = asyncio.run(make(tools=[meet]).executor.ainvoke({"input": "Go."}))

    assert [step.observation.split()[-1] for step in result["answer"].steps[1:]] == [
        "fresh",
        "a",
        "b",
    ]


@every_style
def test_at_the_step_limit_a_best_answer_is_generated(make, server, style):
    server.script(select(style, 1), select(style, 2), answers(style, "My best."))
    answer = make(style=style, max_steps=2).ask("Go.")
    assert (answer.status, answer.text, len(answer.steps)) == ("step_limit", "My best.", 2)


def test_a_forced_stop_has_no_text_and_is_no_turn_for_the_model(make, server):
    server.script(select("tools", 1), says("Hi."))
    assistant = make(max_steps=1, on_limit="force")
    answer = assistant.ask("The stopped question.")
    assistant.ask("Hello")

    assert (answer.status, answer.text, len(answer.steps)) == ("step_limit", "", 1)
    assert [message["role"] for message in server.requests[1]["messages"]] == ["system", "user"]


def test_the_timeout_ends_a_server_that_never_answers(make, server):
    server.script(select("tools", 1), Reply({}, delay=3600), says("Back."))
    assistant = make()
    assistant.executor.brief()  # Loads the libraries before the clock starts.
    assistant.executor.max_execution_time = 2
    answer = assistant.ask("Go.")

    assert (answer.status, len(answer.steps)) == ("timeout", 1)
    assert assistant.ask("Again.").text == "Back."


@pytest.mark.parametrize(
    ("limit", "status"), [({"timeout": 2}, "timeout"), ({"tool_timeout": 0.1}, "answered")]
)
def test_a_slow_tool_ends_on_time(make, server, limit, status):
    hang = tool("hang", description="Hang.")(lambda: server.stopping.wait(3600))
    server.script(native(("hang", {})), says("It hung."))
    answer = make(tools=[hang], database=None, workspace=None, **limit).ask("Go.")
    assert (answer.status, [step.failed for step in answer.steps]) == (status, [True])


def test_cost_is_counted_and_capped(make, server):
    server.script(*(select("tools", n) for n in range(9)))
    answer = make(model="gpt-4o", base_url=server.url, max_cost=0.0005).ask("Go.")

    assert (answer.status, len(answer.steps)) == ("budget", 2)
    assert answer.usage.cost == pytest.approx(2 * (100 * 2.5 + 10 * 10) / 1e6)


def test_a_cap_on_an_unknown_price_is_refused(make, server):
    server.script(select("tools", 1))
    with pytest.raises(ResearchAssistantError, match="price of `scripted` is not known"):
        make(max_cost=1).ask("Go.")


@every_style
@pytest.mark.parametrize(
    "complaint",
    [
        Failure(400, "Too long.", {"code": "context_length_exceeded"}),
        Failure(400, "This model's maximum context length is 4096 tokens."),
        Failure(500, "Too long.", {"type": "exceed_context_size_error"}),
    ],
)
def test_on_overflow_old_results_shrink_first(make, server, folder, style, complaint):
    for name in "abc":
        (folder / f"{name}.txt").write_text(f"{name}word " * 1000 + f"END-{name}")
    script = [calls(style, "manage_files", action="read", filepath=f"{n}.txt") for n in "abc"]
    script.append(answers(style, "Read."))
    server.otherwise = lambda r: complaint if len(prompt_of(r)) > 17_000 else script.pop(0)
    answer = make(style=style).ask("Read them.")

    last = prompt_of(server.requests[-1])
    assert answer.status == "answered" and "END-a" in answer.steps[0].observation
    assert "END-c" in last and "END-a" not in last and "more characters dropped" in last


def test_a_question_too_long_for_the_context_is_an_error_that_says_so(make, server):
    server.otherwise = Failure(400, "Too long.", {"code": "context_length_exceeded"})
    answer = make().ask("Go.")
    assert answer.status == "error" and "do not fit" in answer.error


def test_a_long_conversation_loses_its_oldest_turns_from_the_prompt_only(make, server):
    server.otherwise = says("word " * 4000)
    assistant = make()
    for number in range(8):
        assistant.ask(f"Question {number}.")

    last = server.requests[-1]
    assert "Question 0." not in prompt_of(last) and "Question 6." in prompt_of(last)
    assert last["messages"][1]["role"] == "user" and len(assistant.history) == 8


def test_an_interrupt_stops_the_turn_and_leaves_the_assistant_usable(make, server):
    def interrupt(request):
        os.kill(os.getpid(), signal.SIGINT)
        return Reply({}, delay=3600)

    server.script(interrupt, says("Fine."))
    assistant = make()
    with pytest.raises(KeyboardInterrupt):
        assistant.ask("The interrupted question.")

    assert assistant.ask("Well?").text == "Fine."
    assert len(assistant.history) == 1 and "interrupted" not in prompt_of(server.requests[1])


def test_half_a_surrogate_pair_does_not_end_the_conversation(make, server):
    server.script(says("Broken \ud83d here."), says("Fine."))
    assistant = make(thread="t")
    assistant.ask("One.")
    assert assistant.ask("Two.").text == "Fine."


def test_a_call_that_direct_was_not_offered_is_a_failed_step(make, server):
    server.script(select("tools", 1), says("One."))
    answer = make(style="direct").ask("Go.")
    assert (answer.text, [step.fault for step in answer.steps]) == ("One.", ["format"])
    assert "no tools" in server.requests[1]["messages"][-1]["content"]
