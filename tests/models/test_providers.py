"""What is peculiar to one provider, through its real client."""

import json

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI

from research_assistant.errors import ModelError, SettingsError
from research_assistant.events import ignore
from research_assistant.models.choose import choose_model
from research_assistant.models.failures import find_status
from research_assistant.settings import Settings, read_environment
from tests.chat_server import Failure, Raw, answers, calls, native, says
from tests.models.services import KEY, events

CLAUDE, GEMINI = "anthropic:claude-haiku-4-5", "google_genai:gemini-3.5-flash"
LONG = {"sql_query": "SELECT replace(hex(zeroblob(700)), '00', 'lorem ipsum ') AS words"}
BOTH_WAYS = pytest.mark.parametrize(
    "ask",
    [lambda assistant, q: assistant.ask(q), lambda assistant, q: [*assistant.stream(q)][-1].answer],
    ids=["whole", "streamed"],
)


def chosen(**settings):
    return choose_model(Settings.load(**settings), read_environment(), ignore)


@pytest.mark.parametrize(
    ("provider", "model", "settings", "sent"),
    [
        ("openai", "gpt-4o", {}, 0),
        ("openai", "gpt-6-astra", {}, None),
        ("anthropic", CLAUDE, {}, 0),
        ("anthropic", "anthropic:claude-opus-4-7", {}, None),
        ("anthropic", "anthropic:claude-haiku-5-5", {}, None),
        ("gemini", "google_genai:gemma-4-31b-it", {}, 0),
        ("gemini", GEMINI, {}, None),
        ("gemini", GEMINI, {"temperature": 0}, 0),
        ("compatible", "google/gemini-3.5-flash", {}, None),
        ("ollama", "ollama:qwen3", {}, 0),
    ],
)
def test_temperature_is_zero_only_where_it_is_taken_and_advised(
    serve, make, provider, model, settings, sent
):
    server = serve(provider)
    server.script(says("Hi."))
    assert make(model=model, **settings).ask("Hello").text == "Hi."
    (request,) = server.requests
    holder = request.get("generationConfig") or request.get("options") or request
    assert holder.get("temperature") == sent


@BOTH_WAYS
def test_a_temperature_that_the_client_itself_refuses_is_left_out(serve, make, ask):
    server = serve("anthropic")
    server.script(says("Hi."))
    chat = ChatAnthropic(model="claude-sonnet-5-5", temperature=0)
    assert ask(make(model=chat), "Hello").text == "Hi."
    assert (chat.temperature, chat.max_retries) == (0, 2)


def test_responses_are_not_stored_and_a_model_that_cannot_reason_is_asked_again(serve, make):
    server = serve("openai")
    server.script(calls("json", "manage_files", action="list"), answers("json", "Ok."))
    assert make(model="gpt-4o", style="json", model_options={"use_responses_api": True}).ask("Hi")
    assert [(r["store"], "include" in r) for r in server.requests] == [
        (False, True),
        (False, False),
        (False, False),
    ]
    assert server.requests[-1]["text"]["format"]["strict"]


def test_stored_responses_get_their_items_back_by_id(serve, make):
    server = serve("openai")
    server.script(calls("tools", "manage_files", action="list"), says("Ok."))
    make(model="gpt-6-astra", model_options={"store": True}).ask("Hi")
    assert [item["id"] for item in server.requests[1]["input"] if "id" in item] == [
        "rs_1",
        "fc_call_0",
    ]


@BOTH_WAYS
def test_commentary_is_no_part_of_a_responses_answer(serve, make, ask):
    server, items, stream = serve("openai"), [], []
    for phase, text in (("commentary", "Let me see. "), ("final_answer", "42.")):
        content = [{"type": "output_text", "text": text}]
        items.append({"type": "message", "phase": phase, "content": content})
        stream.append({"type": "response.output_item.added", "item": items[-1]})
        stream.append({"type": "response.output_text.delta", "delta": text})
    response = {"status": "completed", "output": items}
    stream.append({"type": "response.completed", "response": response})
    server.script(lambda request: events(stream) if request["stream"] else Raw(response))
    assert ask(make(model="gpt-6-astra"), "Six sevens?").text == "42."


def test_a_gateway_that_lacks_the_responses_api_is_named(make, server):
    server.script(Failure(400, "To use function tools, use /v1/responses."))
    server.script(Failure(404, "Not Found"))
    with pytest.raises(ModelError, match="Responses API, which is not there"):
        make().ask("Hello")


@pytest.mark.parametrize(
    ("provider", "model", "path"),
    [
        ("azure", "reasoner", "/openai/v1/responses?api-version=preview"),
        ("azure-v1", "reasoner", "/openai/v1/responses"),
        ("azure-v1", "mine", "/openai/v1/chat/completions"),
    ],
)
def test_azure_is_reached_at_its_v1_paths(serve, make, provider, model, path):
    server = serve(provider)
    server.script(says("Hi."))
    make(model=model).ask("Hello")
    assert (server.paths[-1], server.requests[-1]["model"]) == (path, model)


@pytest.mark.parametrize("responses", [False, True])
@pytest.mark.parametrize(
    ("name", "bound", "complaint"),
    [
        ("grammar", {"extra_body": {"grammar": 'root ::= "a"'}}, "Unknown parameter: 'grammar'."),
        ("tool_choice", {"tool_choice": "required"}, "This tool_choice is not supported."),
        ("function_call", {"function_call": {"name": "f"}}, "Unsupported: function_call"),
        ("stop", {"stop": ["\nObservation:"]}, "Unsupported parameter: 'stop'."),
    ],
)
def test_refused_guidance_is_left_out_from_then_on(serve, responses, name, bound, complaint):
    server = serve("openai")
    server.otherwise = lambda request: Failure(400, complaint) if name in request else says("Hi.")
    chat = chosen(model="gpt-4o", model_options={"use_responses_api": responses}).chat.bind(**bound)
    assert chat.invoke("Hello").text == "Hi."
    asked = len(server.requests)
    assert "".join(chunk.text for chunk in chat.stream("Hello")) == "Hi."
    assert len(server.requests) == asked + 1 and name not in server.requests[-1]


def test_a_server_that_refuses_to_require_a_call_is_still_told_to_make_none(server):
    refusal = Failure(400, "Thinking mode does not support this tool_choice")
    server.otherwise = lambda r: refusal if r.get("tool_choice") == "required" else says("Hi.")
    chat = chosen(model="m", base_url=server.url).chat
    for choice in ("required", "none"):
        chat.invoke("Hello", tool_choice=choice)
    assert [request.get("tool_choice") for request in server.requests] == ["required", None, "none"]


def test_a_grammar_joins_the_options_and_one_that_is_malformed_is_not_hidden(server):
    server.script(says("Hi."), Failure(400, "Failed to parse grammar"))
    chat = chosen(model="m", base_url=server.url, model_options={"top_k": 5}).chat
    chat.invoke("Hello", extra_body={"grammar": "g"})
    assert (server.requests[0]["top_k"], server.requests[0]["grammar"]) == (5, "g")
    with pytest.raises(Exception, match="Failed to parse grammar"):
        chat.invoke("Hello", extra_body={"grammar": "g"})


@pytest.mark.parametrize(
    ("settings", "asked"),
    [({}, 16_384), ({"context_tokens": 9000}, 9000), ({"model_options": {"num_ctx": 7000}}, 7000)],
)
def test_ollama_is_asked_for_the_context_that_is_counted_on(serve, settings, asked):
    server = serve("ollama")
    server.otherwise = says("Hi.")
    for model in ("ollama:qwen3", ChatOllama(model="qwen3")):
        resolved = chosen(model=model, **settings)
        resolved.chat.invoke("Hello")
        assert server.requests[-1]["options"]["num_ctx"] == resolved.context_tokens == asked


@BOTH_WAYS
@pytest.mark.parametrize(
    ("provider", "model"), [("ollama-v1", "qwen3"), ("ollama", "ollama:qwen3")]
)
def test_no_answer_is_taken_from_an_ollama_that_dropped_the_question(
    serve, make, ask, provider, model
):
    server = serve(provider)
    server.trained_context = 4096
    queries = [{"sql_query": f"{LONG['sql_query']}, {n}"} for n in range(6)]
    server.script(native(*[("query_sqlite", query) for query in queries]))
    server.otherwise = lambda r: says("42." if "Six sevens?" in json.dumps(r) else "What?")
    assistant = make(model=model)
    assert ask(assistant, "Six sevens?").text == "42."
    assert "/api/ps" in server.paths


def test_a_question_too_long_for_ollama_says_how_to_raise_its_context(serve, make):
    serve("ollama-v1").otherwise = says("What?")
    answer = make(model="qwen3").ask("Six sevens? " * 2000)
    assert answer.status == "error" and "4,096 tokens" in answer.error
    assert "OLLAMA_CONTEXT_LENGTH" in answer.error


def test_ollamas_missing_question_is_an_overflow(make, server):
    lost = Failure(500, "no user query found in messages")
    server.script(calls("tools", "query_sqlite", **LONG), lost, says("Done."))
    assert make().ask("Go.").text == "Done."
    assert len(json.dumps(server.requests[2])) < len(json.dumps(server.requests[1]))


def test_gemini_says_how_long_to_wait_and_its_status_is_found(serve, make, pauses):
    server = serve("gemini")
    delay = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7s"}
    limited = Failure(429, "You exceeded your current quota.", {"details": [delay]})
    server.script(limited, says("Hi."), limited)
    assert (make(model=GEMINI).ask("Hello").text, pauses) == ("Hi.", [7])
    with pytest.raises(Exception, match="RESOURCE_EXHAUSTED") as raised:
        chosen(model=GEMINI).chat.invoke("Hello")
    assert find_status(raised.value) == 429


@BOTH_WAYS
@pytest.mark.parametrize("reason", ["RECITATION", "PROHIBITED_CONTENT", "SPII", "BLOCKLIST"])
def test_geminis_refusals_end_the_question_and_are_named(serve, make, ask, reason):
    server = serve("gemini")
    blocked = {"promptFeedback": {"blockReason": reason}}
    streamed = lambda: "stream" in server.paths[-1]  # noqa: E731
    server.script(says("Once upon", reason))
    if reason == "BLOCKLIST":
        server.queue[0] = lambda request: events([blocked]) if streamed() else Raw(blocked)
    answer = ask(make(model=GEMINI), "Hello")
    assert (answer.status, len(server.requests)) == ("error", 1) and reason in answer.error


def test_an_empty_balance_at_anthropic_stops_a_batch_with_its_answers_kept(serve, make):
    server = serve("anthropic")
    server.script(says("A."), Failure(400, "Your credit balance is too low to access the API."))
    with pytest.raises(ModelError, match="Add credit"):
        make(model=CLAUDE).batch(["a", "b", "c"], name="n", concurrency=1)
    server.otherwise = says("Later.")
    texts = [answer.text for answer in make(model=CLAUDE).batch(["a", "b", "c"], name="n")]
    assert texts == ["A.", "Later.", "Later."]


def test_anthropic_is_asked_to_cache_the_instructions_and_the_steps(serve, make):
    server = serve("anthropic")
    server.script(calls("tools", "manage_files", action="list"), says("Ok."))
    make(model=CLAUDE).ask("Hello")
    first, second = server.requests
    assert first["system"] == second["system"]
    assert first["system"][0]["cache_control"] == second["cache_control"] == {"type": "ephemeral"}


def test_a_server_like_anthropics_that_has_no_cache_is_asked_without(serve, make):
    server = serve("anthropic")
    refusal = Failure(400, "cache_control: Extra inputs are not permitted")
    server.otherwise = lambda r: refusal if "cache_control" in json.dumps(r) else says("Hi.")
    assert make(model=CLAUDE).ask("Hello").text == "Hi."


def test_options_reach_a_copy_of_the_users_own_model(server, make):
    server.script(says("Hi."))
    chat = ChatOpenAI(model="m", base_url=server.url, api_key=KEY, extra_body={"min_p": 0.1})
    options = {"reasoning_effort": "low", "top_k": 5}
    make(model=chat, model_options=options).ask("Hello")
    assert server.requests[0].items() >= {**options, "min_p": 0.1}.items()
    assert (chat.reasoning_effort, chat.extra_body) == (None, {"min_p": 0.1})
    assert chosen(model=chat, context_tokens=9000).context_tokens == 9000
    with pytest.raises(SettingsError, match="Pass it to ChatOpenAI"):
        make(model=chat, model_options={"default_headers": {"a": "b"}})


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (
            {"top_p": "high"},
            "`top_p` in `model_options` cannot be used: it should be a valid number",
        ),
        ({"model": "other"}, "cannot hold `model`"),
        ({"api_key": "k"}, "cannot hold `api_key`"),
        ({"base_url": "http://127.0.0.1:1"}, "Use the `base_url` setting"),
    ],
)
def test_bad_options_are_refused_before_any_request(make, options, said):
    with pytest.raises(SettingsError, match=said):
        make(model_options=options)


def test_the_context_is_the_profiles(serve):
    serve("anthropic")
    assert chosen(model=CLAUDE).context_tokens == 200_000


def test_a_blocked_prompt_is_replayed_as_blocked(serve, make, tmp_path):
    server = serve("gemini")
    blocked = {"promptFeedback": {"blockReason": "BLOCKLIST"}}
    server.script(lambda _: events([blocked]) if "stream" in server.paths[-1] else Raw(blocked))
    live = make(model=GEMINI, record=tmp_path / "r.jsonl").ask("Hello")
    again = make(model=GEMINI, replay=tmp_path / "r.jsonl").ask("Hello")
    assert again.error == live.error and "BLOCKLIST" in again.error
