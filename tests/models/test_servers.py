"""What real servers refuse, need and fail with."""

import socket

import pytest
from langchain_core.messages import AIMessage
from langchain_openai import ChatOpenAI

from research_assistant import ResearchAssistantError
from research_assistant.models import wire
from research_assistant.models.quirks import Quirks
from research_assistant.network import read_retry_after
from research_assistant.testing import ScriptedChatModel
from tests.chat_server import Failure, Raw, Reply, answers, calls, native, says

SELECT = ("query_sqlite", {"sql_query": "SELECT 1"})


def streamed(assistant, question):
    return list(assistant.stream(question))[-1].answer


@pytest.mark.parametrize("parameter", ["temperature", "response_format", "stream_options"])
def test_a_refused_parameter_is_dropped_for_good(make, server, parameter):
    refusal = Failure(
        400, f"Unsupported parameter: '{parameter}' is not supported with this model."
    )
    server.otherwise = lambda request: refusal if parameter in request else answers("json", "Hi.")
    assistant = make(style="json")

    assert [streamed(assistant, "Hello").text for _ in range(2)] == ["Hi.", "Hi."]
    assert [parameter in request for request in server.requests] == [True, False, False]


def test_a_refused_stop_is_dropped_but_the_word_alone_is_no_refusal():
    quirks, body = Quirks(), {"messages": [], "stop": ["x"]}
    assert not quirks.learn(body, "Please stop sending so much.")
    assert quirks.learn(body, "Unsupported parameter: 'stop'.")
    assert quirks.apply(body) == {"messages": []}


def test_the_token_cap_goes_by_the_name_that_the_server_knows(make, server):
    refusal = Failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.")
    server.otherwise = lambda request: refusal if "max_tokens" in request else says("Hi.")
    make(max_tokens=50).ask("Hello")
    assert (server.requests[0]["max_tokens"], server.requests[1]["max_completion_tokens"]) == (
        50,
        50,
    )


@pytest.mark.parametrize(
    ("style", "failure", "fix"),
    [
        ("tools", Failure(401, "Incorrect API key: sk-very-secret"), "OPENAI_API_KEY"),
        ("tools", Failure(404, "No such thing", {"code": "model_not_found"}), "MODEL_NAME"),
        ("tools", Failure(400, "Model Not Exist"), "MODEL_NAME"),
        ("tools", Failure(429, "Pay.", {"type": "insufficient_quota", "code": "x"}), "Add credit"),
        ("tools", Failure(402, "Insufficient Balance"), "Add credit"),
        ("tools", Failure(400, "gemma does not support tools"), 'style="json"'),
        ("tools", Failure(400, '"auto" tool choice requires --enable-auto-tool-choice'), "json"),
        ("functions", Failure(400, "'messages[3].role' does not support 'function'"), '"tools"'),
        ("functions", Failure(422, "role: unknown variant `function`, expected `tool`"), '"tools"'),
    ],
)
def test_a_lasting_fault_raises_at_once_with_the_fix(make, server, style, failure, fix):
    server.otherwise = failure
    with pytest.raises(ResearchAssistantError, match=fix) as raised:
        make(style=style, api_key="sk-very-secret").ask("Hello")
    assert len(server.requests) == 1 and "sk-very-secret" not in str(raised.value)


def test_passing_faults_are_retried_with_back_off_and_retry_after(make, server, pauses):
    asked = [
        Failure(429, headers={"Retry-After": "7"}),
        Failure(429, headers={"retry-after-ms": "20"}),
    ]
    server.script(*map(Failure, (500, 502, 503, 429)), *asked, says("At last."))
    answer = make().ask("Hello")

    assert (answer.text, answer.usage.requests) == ("At last.", 1)
    assert pauses[:4] == sorted(pauses[:4]) and pauses[4:] == [7, 0.02]


def test_the_attempts_fit_a_short_timeout_and_then_it_is_an_error(make, server, pauses):
    server.otherwise = Failure(503, "Overloaded.")
    answer = make(timeout=20).ask("Hello")
    assert (answer.status, len(server.requests)) == ("error", 7)
    assert "Overloaded." in answer.error and sum(pauses) < 20


def test_a_server_that_is_not_there_is_named(make, pauses):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}"
        answer = make(model="m", base_url=f"http://{place}/v1").ask("Hello")
    assert answer.status == "error" and place in answer.error


def test_a_stream_that_breaks_off_is_asked_for_again(make, server, pauses):
    server.script(Reply(native(SELECT).message, finish_reason=None), says("Whole."))
    answer = streamed(make(), "Hello")
    assert (answer.text, answer.steps) == ("Whole.", ())


@pytest.mark.parametrize("given_object", [False, True])
@pytest.mark.parametrize("ask", [streamed, lambda assistant, q: assistant.ask(q)])
def test_reasoning_and_thought_signatures_go_back(make, server, ask, given_object):
    signature = {"google": {"thought_signature": "c2ln"}}
    call = native(SELECT, reasoning_content="Let me look it up.")
    call.message["tool_calls"][0]["extra_content"] = signature
    server.script(call, says("One.", reasoning_content="Easy."), says("Two."))
    chat = ChatOpenAI(model="m", base_url=server.url, api_key="k")
    assistant = make(model=chat) if given_object else make()
    answer = ask(assistant, "Hello")
    ask(assistant, "Again")

    sent = server.requests[1]["messages"][2]
    assert sent["reasoning_content"] == "Let me look it up."
    assert sent["tool_calls"][0]["extra_content"] == signature
    assert server.requests[2]["messages"][2]["reasoning_content"] == "Easy."
    assert (answer.text, answer.usage.input_tokens) == ("One.", 200)


def test_a_server_that_wants_reasoning_on_every_turn_gets_it(make, server):
    def strict(request):
        said = [m for m in request["messages"] if m["role"] == "assistant"]
        if all("reasoning_content" in message for message in said):
            return says("Hi.")
        return Failure(400, "The `reasoning_content` in the thinking mode must be passed back.")

    server.otherwise = strict
    assistant = make()
    assert [assistant.ask("Hello").text for _ in range(2)] == ["Hi.", "Hi."]


def test_streamed_calls_that_share_an_index_stay_apart():
    pieces = [
        {"index": 0, "id": "a", "function": {"name": "f", "arguments": '{"x":'}},
        {"index": 0, "function": {"name": "f", "arguments": " 1}"}},
        {"index": 0, "id": "a", "function": {"name": "f", "arguments": '{"x": 2}'}},
        {"id": "b", "function": {"name": "g", "arguments": "{}"}},
    ]
    events = [
        {"choices": [{"delta": {"tool_calls": [p]}, "finish_reason": "stop"}]} for p in pieces
    ]
    (message,) = wire.to_chunks(events)
    assert [call["args"] for call in message.tool_calls] == [{"x": 1}, {"x": 2}, {}]


def test_the_json_style_sends_a_strict_schema(make, server):
    server.script(
        calls("json", "manage_files", action="list", filepath=None), answers("json", "Ok.")
    )
    answer = make(style="json").ask("Hello")

    schema = server.requests[0]["response_format"]["json_schema"]
    assert schema["strict"] and "query_sqlite" in schema["schema"]["properties"]["action"]["enum"]
    assert answer.steps[0].args == {"action": "list"}


@pytest.mark.parametrize("ask", [streamed, lambda assistant, q: assistant.ask(q)])
def test_junk_in_a_reply_is_a_failed_step(make, server, ask):
    server.script(says([7, {"type": "text", "text": 7}]), says("Fine."))
    answer = ask(make(), "Hello")
    assert (answer.text, answer.steps[0].fault) == ("Fine.", "format")


@pytest.mark.parametrize("reason", ["error", "abort", "insufficient_system_resource"])
def test_a_reply_that_the_server_gives_up_on_is_never_the_answer(make, server, pauses, reason):
    server.otherwise = says("It is fo", reason)
    own = AIMessage("It is fo", response_metadata={"finish_reason": reason})
    for answer in (make().ask("Hello"), make(model=ScriptedChatModel(replies=[own])).ask("Hello")):
        assert (answer.status, answer.text) == ("error", "") and reason in answer.error
    assert len(server.requests) == 7


def test_an_error_that_comes_as_an_array_is_quoted(make, server):
    server.script(Raw([{"error": {"code": 400, "message": "Thinking level is unknown."}}], 400))
    assert "Thinking level is unknown." in make().ask("Hello").error


@pytest.mark.parametrize("before", range(130, 620, 70))
def test_a_key_in_a_page_that_is_no_reply_is_masked_before_it_is_cut(make, server, pauses, before):
    key = "sk-" + "0123456789" * 8
    server.otherwise = Raw("x" * before + key, content_type="text/html")
    error = make(api_key=key).ask("Hello").error
    assert "not a chat completion" in error and "sk-0" not in error


def test_fragments_of_reasoning_are_joined_by_type_and_index():
    text = {"type": "reasoning.text", "format": "anthropic-claude-v1"}
    sealed = [{"type": "reasoning.encrypted", "index": 1, "data": data} for data in "ab"]
    fragments = [
        {**text, "index": 0, "text": "Let me ", "signature": ""},
        {**text, "index": 0, "text": "look."},
        {**text, "index": 0, "signature": "c2ln"},
        {**text, "index": 1, "text": "Next."},
        *sealed,
    ]
    deltas = [{"reasoning_details": [fragment]} for fragment in fragments]
    (message,) = wire.to_chunks(
        {"choices": [{"delta": d, "finish_reason": "stop"}]} for d in deltas
    )
    assert message.additional_kwargs["reasoning_details"] == [
        {**text, "index": 0, "text": "Let me look.", "signature": "c2ln"},
        {**text, "index": 1, "text": "Next."},
        *sealed,
    ]


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("1.5", 1.5), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("-1", None), ("nan", None), ("", None)],
)
def test_retry_after_is_seconds_or_a_date(value, seconds):
    assert read_retry_after({"retry-after": value}) == seconds
