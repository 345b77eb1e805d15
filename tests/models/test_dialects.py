"""Services that end, refuse and order things in their own way: GLM, Qwen, Claude and Mistral."""

import hashlib
import json
from itertools import pairwise

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate

from research_assistant.errors import ModelError
from research_assistant.models import failures
from research_assistant.models.chat import ServerChat
from research_assistant.models.transcript import merge_system_messages
from tests.chat_server import ChatServer, Failure, Handler, native, prompt_of, says
from tests.models import services

SELECT = ("query_sqlite", {"sql_query": "SELECT 6 * 7"})
PER_MINUTE = Failure(
    429,
    "You exceeded your current quota, please check your plan and billing details. For details, "
    "see: https://help.aliyun.com/zh/model-studio/error-code#token-limit",
    {"type": "insufficient_quota", "code": "insufficient_quota"},
)
UNBOUND = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."


@pytest.fixture(params=["whole", "streamed"])
def ask(request):
    if request.param == "whole":
        return lambda assistant, question: assistant.ask(question)
    return lambda assistant, question: list(assistant.stream(question))[-1].answer


def refuse(monkeypatch, rule):
    """Makes the stand-in refuse the requests for which `rule` gives a failure."""
    usual = Handler.refusal
    monkeypatch.setattr(Handler, "refusal", lambda self, sent: rule(sent) or usual(self, sent))


def roles(request):
    return [message["role"] for message in request["messages"]]


@pytest.mark.parametrize("reason", ["network_error", "server_error", "timeout", "CANCELED"])
def test_a_reply_that_broke_off_is_asked_for_again(make, server, pauses, ask, reason):
    server.script(says("It is fo", reason), says("It is forty-two."))
    assert ask(make(), "Six sevens?").text == "It is forty-two."


@pytest.mark.parametrize("reason", ["sensitive", "content_filtered", "guardrail_intervened"])
def test_a_filtered_reply_is_no_answer(make, server, ask, reason):
    server.script(says("It is fo", reason))
    answer = ask(make(), "Six sevens?")
    assert (answer.status, answer.text) == ("error", "")
    assert "content filter" in answer.error and reason in answer.error


@pytest.mark.parametrize("reason", ["eos", "eos_token", "end_turn", "stop_sequence", "COMPLETE"])
def test_other_words_for_a_whole_reply_are_taken(make, server, reason):
    server.script(says("Hi.", reason))
    assert make().ask("Hello").status == "answered"


def test_a_limit_per_minute_is_waited_out(make, server, pauses):
    server.script(*[PER_MINUTE] * 6, says("Hi."))
    assert make(timeout=600).ask("Hello").text == "Hi."
    assert sum(pauses) > 60


def test_a_limit_per_minute_does_not_stop_a_batch(make, server, monkeypatch):
    monkeypatch.setattr(failures, "FIRST_PAUSE", 0.001)
    server.script(PER_MINUTE)
    server.otherwise = says("Hi.")
    assert list(make().batch(["One", "Two"]).to_frame()["status"]) == ["answered"] * 2


@pytest.mark.parametrize(
    "failure",
    [
        Failure(
            400, "Access denied, please make sure your account is fine.", {"code": "Arrearage"}
        ),
        Failure(429, "Free allocated quota exceeded.", {"code": "insufficient_quota"}),
        Failure(403, "The free tier is exhausted.", {"code": "AllocationQuota.FreeTierOnly"}),
        Failure(429, "Insufficient balance or no resource package.", {"code": "1113"}),
    ],
)
def test_spent_credit_stops_at_once(make, server, failure):
    server.otherwise = failure
    with pytest.raises(ModelError, match="Add credit"):
        make().ask("Hello")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "words", ["InvalidParameter: Range of input length should be [1, 30720]", "Prompt too long"]
)
def test_an_overflow_in_other_words_is_shortened(make, server, words):
    long = ("query_sqlite", {"sql_query": "SELECT * FROM papers"})
    server.script(native(long), Failure(400, words), says("Done."))
    assert make().ask("List them.").text == "Done."
    assert len(prompt_of(server.requests[2])) < len(prompt_of(server.requests[1]))


@pytest.mark.parametrize(
    "words",
    [
        "parameter.enable_thinking must be set to false for non-streaming calls",
        "parameter.enable_thinking only support stream call",
        "This model only support stream mode, please enable the stream parameter.",
    ],
)
def test_a_model_that_only_streams_is_streamed(make, server, monkeypatch, words):
    refuse(monkeypatch, lambda request: not request.get("stream") and Failure(400, words))
    server.script(native(SELECT), says("42."))
    answer = make().ask("Six sevens?")
    assert (answer.text, answer.usage.input_tokens, answer.repairs) == ("42.", 200, 0)
    assert [request["stream"] for request in server.requests] == [False, True, True]

    server.script(says("Hi."))
    assert ServerChat(model="m", base_url=server.url, api_key="k")._count_tokens("Hi") == 100


def test_guidance_sends_one_system_message_and_loses_nothing(make, server, monkeypatch):
    late = Failure(400, "System message must be at the beginning.")
    refuse(monkeypatch, lambda request: "system" in roles(request)[1:] and late)
    server.script(native(SELECT))
    server.otherwise = says("42.")
    assistant = make(guidance="on", style="tools")
    assert assistant.executor.agent.plan([], input="Six sevens?")[0].tool == "query_sqlite"
    assert "papers" in server.requests[0]["messages"][-1]["content"]
    assert assistant.ask("Hello").status == "answered"


@pytest.mark.parametrize(
    ("provider", "model"), [("ollama", "ollama:qwen3"), ("compatible", "qwen3.5")]
)
def test_a_prompt_of_ones_own_may_have_several_system_messages(make, serve, provider, model):
    (server := serve(provider)).script(says("Hi."))
    messages = [("system", "Be brief."), ("human", "Ready?"), ("ai", "Yes."), ("system", "Rhyme.")]
    rest = [("human", "{input}"), ("placeholder", "{agent_scratchpad}")]
    make(model=model, prompt=ChatPromptTemplate([*messages, *rest])).ask("Hello")
    assert "system" not in roles(server.requests[0])[1:]
    assert all(text in prompt_of(server.requests[0]) for _, text in messages)


def test_system_messages_are_merged_in_place():
    picture = {"type": "image_url", "image_url": {"url": "data:,"}}
    opening = [SystemMessage("A"), SystemMessage("B"), HumanMessage("C"), AIMessage("D")]
    later = [SystemMessage("E"), SystemMessage(""), HumanMessage([picture]), SystemMessage("F")]
    assert [(each.type, each.content) for each in merge_system_messages(opening + later)] == [
        *(("system", "A\n\nB"), ("human", "C"), ("ai", "D")),
        *(("human", [{"type": "text", "text": "E"}, picture]), ("human", "F")),
    ]


@pytest.mark.parametrize(
    "failure",
    [
        Failure(400, "Unexpected role 'user' after role 'tool'", {"code": "3230"}),
        Failure(500, "After the optional system message, conversation roles must alternate"),
    ],
)
def test_the_last_answer_comes_where_no_user_may_follow_a_tool(
    make, server, monkeypatch, ask, failure
):
    refuse(monkeypatch, lambda request: ("tool", "user") in pairwise(roles(request)) and failure)
    server.script(native(SELECT), says("42."))
    assert ask(make(max_steps=1), "Six sevens?").text == "42."
    assert "Use no more tools" in server.requests[-1]["messages"][-1]["content"]


def test_a_template_with_no_system_role_gets_the_instructions_from_the_user(make, server):
    server.script(Failure(400, "System role not supported"), says("Hi."))
    assert make(instructions="Rhyme.").ask("Hello").text == "Hi."
    assert roles(server.requests[1]) == ["user"] and "Rhyme." in prompt_of(server.requests[1])


def test_a_refusal_that_no_revision_mends_ends_the_question(make, server):
    server.otherwise = Failure(400, f"{UNBOUND} Roles must alternate.")
    assert make().ask("Hello").status == "error" and len(server.requests) == 1


class BindingAnthropic(services.Anthropic):
    """Takes a thinking block only after the very messages that came before it."""

    def refusal(self, request):
        chat, messages = self.server.chat, request["messages"]
        chat.prefixes.add(self.digest(messages))
        for at, message in enumerate(messages):
            if (
                '"signature"' in json.dumps(message)
                and self.digest(messages[:at]) not in chat.prefixes
            ):
                chat.refused += 1
                return Failure(400, f"messages.{at}.content.0: {UNBOUND}")
        return None

    def digest(self, messages):
        return hashlib.sha256(json.dumps(messages).encode()).digest()


@pytest.fixture
def claude(monkeypatch):
    server = ChatServer(BindingAnthropic)
    server.prefixes, server.refused = set(), 0
    monkeypatch.setenv("ANTHROPIC_API_KEY", services.KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.origin)
    yield server
    server.close()


def test_thinking_is_left_out_once_earlier_results_are_shortened(make, claude, ask):
    queries = [f"SELECT {n}, * FROM papers" for n in range(2)]
    claude.script(*(native(("query_sqlite", {"sql_query": query})) for query in queries))
    claude.script(Failure(400, "prompt is too long"), says("Done."), native(SELECT), says("42."))
    assistant = make(model="anthropic:claude-next")
    assert (ask(assistant, "List them.").text, claude.refused) == ("Done.", 1)
    assistant.reset()
    assert ask(assistant, "Six sevens?").text == "42."
    assert services.SIGNATURE in json.dumps(claude.requests[-1])


def test_a_plan_that_is_not_revised_edits_no_earlier_message(make, claude):
    wrong = native(("query_sqlite", {"sql_query": "SELECT nothing"}))
    claude.script(says("Plan:\n1. Ask the database."), wrong, native(SELECT), says("42."))
    answer = make(model="anthropic:claude-next", style="plan").ask("Six sevens?")
    assert (answer.text, claude.refused) == ("42.", 0)


def test_signed_reasoning_is_left_out_behind_a_gateway_too(make, server, ask):
    details = [{"type": "reasoning.text", "text": "Hm.", "signature": "c2ln"}]
    server.script(native(SELECT, reasoning_details=details), Failure(400, UNBOUND), says("42."))
    assert ask(make(), "Six sevens?").text == "42."
    assert ["c2ln" in json.dumps(request) for request in server.requests] == [False, True, False]
