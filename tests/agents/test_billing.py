"""An answer's usage has every request that was paid for."""

from dataclasses import replace

import pytest
from langchain_core.runnables import RunnableLambda

from research_assistant import Usage
from research_assistant.deadline import Deadline
from tests.chat_server import USAGE, Failure, Raw, calls, says

EACH = (100 * 2.5 + 10 * 10) / 1e6
READ = calls("tools", "manage_files", action="read", filepath="notes/react.md")


def of(requests):
    cost = pytest.approx(requests * EACH)
    tokens = {"input_tokens": 100 * requests, "output_tokens": 10 * requests}
    return Usage(requests=requests, cost=cost, **tokens)


def stream(assistant):
    return list(assistant.stream("Go."))[-1].answer


@pytest.fixture
def priced(make, server, monkeypatch):
    monkeypatch.setattr(Deadline, "sleep", lambda self, seconds: None)
    return lambda **settings: make(model="gpt-4o", base_url=server.url, **settings)


@pytest.mark.parametrize(
    "first",
    [
        says("It is fo", "error"),
        says(""),
        says("It is fo", "length"),
        Raw({"choices": [], "usage": USAGE}),
        Raw({"error": "The upstream failed.", "usage": USAGE}),
    ],
)
def test_a_reply_that_is_asked_for_again_counts_and_a_failure_does_not(priced, server, first):
    server.script(first, Failure(500), says("Four."))
    answer = priced().ask("Go.")
    assert (answer.text, answer.usage) == ("Four.", of(2))


def test_replies_count_when_none_could_be_used(priced, server):
    server.otherwise = says("It is fo", "abort")
    assert priced().ask("Go.").usage == stream(priced()).usage == of(7)


def test_a_filtered_reply_and_the_closing_request_count(priced, server):
    server.script(READ, says("Once", "content_filter"))
    assert priced(max_steps=1).ask("Go.").usage == of(2)


def test_a_stream_that_broke_before_its_count_costs_its_prompt(priced, server):
    server.script(replace(says("It is fo", None), usage=None), says("Four."))
    usage = stream(priced(max_cost=1)).usage
    assert usage == replace(of(2), output_tokens=10, cost=pytest.approx(EACH + 100 * 2.5 / 1e6))


def test_a_judges_broken_reply_counts(priced, server):
    server.script(READ, says("It mixes thought and action [1]."))
    server.script(says("supp", "error"), says("supported"))
    assert priced(judge="self").ask("What is ReAct?").usage == of(4)


@pytest.mark.parametrize("ask", [stream, lambda assistant: assistant.ask("Go.")])
def test_each_request_of_a_users_runnable_counts(priced, server, ask):
    server.otherwise, assistant = says("Four."), priced()
    agent = assistant.executor.agent

    def think_first(variables, config):
        assistant.chat_model.invoke("Think.", config)
        return variables

    agent.runnable = RunnableLambda(think_first) | agent.runnable
    assert ask(assistant).usage == of(2)


def test_cached_tokens_that_the_count_leaves_out_are_paid_for(priced, server):
    used = {"prompt_tokens": 100, "completion_tokens": 10, "cache_read_input_tokens": 900}
    server.script(replace(says("Four."), usage=used))
    usage = priced().ask("Go.").usage
    assert (usage.input_tokens, usage.cost) == (1000, pytest.approx(EACH + 900 * 1.25 / 1e6))
