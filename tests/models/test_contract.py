"""What holds for every hosted service, through its real client, given only a key and a name."""

import json
from functools import partial

import pytest

from research_assistant.cli.diagnosis import diagnose
from research_assistant.errors import ModelError, SettingsError, StyleError
from research_assistant.events import ignore
from research_assistant.settings import Settings
from tests.chat_server import ChatServer, Failure, answers, calls, native, says
from tests.models.services import KEY, SIGNATURE

HOSTED = {
    "openai": ("openai", "gpt-4o"),
    "responses": ("openai", "gpt-6-astra"),
    "responses-when-told": ("compatible", "reasoner"),
    "azure": ("azure", "mine"),
    "azure-responses": ("azure", "reasoner"),
    "azure-v1": ("azure-v1", "mine"),
    "azure-v1-responses": ("azure-v1", "reasoner"),
    "anthropic": ("anthropic", "anthropic:claude-sonnet-5-5"),
    "anthropic-unlisted": ("anthropic", "anthropic:claude-next"),
    "gemini": ("gemini", "google_genai:gemini-3.5-flash"),
    "ollama": ("ollama", "ollama:qwen3"),
    "ollama-v1": ("ollama-v1", "qwen3"),
}
PRODUCT = {"sql_query": "SELECT 6 * 7 AS product"}


def only(*names):
    return pytest.mark.parametrize("hosted", names, indirect=True)


@pytest.fixture(params=HOSTED)
def hosted(request, serve, make, pauses):
    provider, model = HOSTED[request.param]
    server = serve(provider)
    server.model, server.make = model, partial(make, model=model)
    return server


@pytest.fixture(params=["whole", "streamed"])
def ask(request):
    if request.param == "whole":
        return lambda assistant, question: assistant.ask(question)
    return lambda assistant, question: list(assistant.stream(question))[-1].answer


@pytest.mark.parametrize("style", ["auto", "json"])
def test_it_uses_a_tool_answers_and_remembers(hosted, ask, style):
    form = "tools" if style == "auto" else style
    hosted.script(
        calls(form, "query_sqlite", **PRODUCT), answers(form, "42."), answers(form, "Ok.")
    )
    assistant = hosted.make(style=style)
    answer = ask(assistant, "Six sevens?")

    assert (answer.status, answer.text, answer.repairs) == ("answered", "42.", 0), answer.error
    assert (answer.usage.input_tokens, answer.usage.output_tokens) == (200, 20)
    assert "product\\n42" in json.dumps(hosted.requests[-1])
    asked = len(hosted.requests)
    assert ask(assistant, "Sure?").text == "Ok."
    assert len(hosted.requests) == asked + 1 and "Six sevens?" in json.dumps(hosted.requests[-1])


def test_the_answer_streams_in_pieces(hosted):
    hosted.script(answers("react", "It is forty-two, as six sevens make, and no more than that."))
    events = list(hosted.make(style="react").stream("Six sevens?"))
    tokens = [event.text for event in events if event.kind == "token"]
    assert len(tokens) > 1 and "".join(tokens) == events[-1].answer.text


def test_calls_side_by_side_and_again_under_the_same_ids(hosted):
    pair = [("query_sqlite", {"sql_query": f"SELECT {n}"}) for n in range(2)]
    hosted.script(native(*pair), native(("query_sqlite", PRODUCT)), says("Done."))
    answer = hosted.make(max_steps=2).ask("Go.")
    assert (answer.text, [step.failed for step in answer.steps]) == ("Done.", [False] * 3)


def test_a_reply_that_the_server_gave_up_on_is_asked_for_again(hosted, ask):
    hosted.script(says("It is fo", "error"), says("It is forty-two."))
    answer = ask(hosted.make(), "Six sevens?")
    assert answer.text == "It is forty-two."
    if not hosted.model.startswith("ollama:"):  # Its client gives nothing of such a reply.
        assert (answer.usage.requests, answer.usage.input_tokens) == (2, 200)


def test_a_stream_that_just_stops_is_asked_for_again(hosted):
    hosted.script(says("It is fo", None), says("It is forty-two."))
    assert list(hosted.make().stream("Six sevens?"))[-1].answer.text == "It is forty-two."


def test_a_reply_at_the_token_cap_is_cut_off(hosted, ask):
    hosted.otherwise = says("It is fo", "length")
    assert ask(hosted.make(max_tokens=77), "Six sevens?").status == "cut_off"
    caps = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
    sent = json.dumps(hosted.requests[-1])
    assert sum(f'"{cap}": 77' in sent for cap in (*caps, "num_predict")) == 1


@only("openai", "responses", "azure", "azure-v1", "anthropic", "gemini", "ollama")
def test_rate_limits_get_one_layer_of_retries(hosted, pauses):
    hosted.otherwise = Failure(429, "Slow down.")
    answer = hosted.make().ask("Hello")
    assert (answer.status, len(hosted.requests), len(pauses)) == ("error", 7, 6)
    assert "Slow down." in answer.error


@only("openai", "responses", "azure", "azure-v1", "anthropic", "gemini")
def test_a_wrong_key_raises_at_once_and_names_its_variable(hosted, ask):
    with pytest.raises(ModelError, match=r"refused the key.*_API_KEY"):
        ask(hosted.make(api_key="wrong-key"), "Hello")
    assert len(hosted.requests) == 1


def test_an_unknown_model_raises(hosted):
    hosted.otherwise = Failure(404, "model not found")
    with pytest.raises(ModelError, match="model"):
        hosted.make(style="react").ask("Hello")


def test_a_finished_batch_and_a_replay_make_no_request(hosted, tmp_path):
    hosted.script(calls("tools", "query_sqlite", **PRODUCT), says("42."))
    tape = tmp_path / "tape.jsonl"
    first = hosted.make(record=tape).batch(["Six sevens?"], name="n")
    made = list(hosted.paths)

    assert hosted.make().batch(["Six sevens?"], name="n") == first
    assert [a.text for a in hosted.make(replay=tape).batch(["Six sevens?"], name="n")] == ["42."]
    assert hosted.paths == made and KEY not in tape.read_text()


def test_model_options_and_a_context_reach_the_model(hosted):
    hosted.script(says("Hi."))
    name = "max_tokens" if "anthropic" in hosted.model else "top_p"
    value = 321 if name == "max_tokens" else 0.321
    assistant = hosted.make(model_options={name: value}, context_tokens=9000)
    assert assistant.ask("Hello").text == "Hi."
    assert str(value) in json.dumps(hosted.requests[-1])
    assert assistant.executor.agent.model.context_tokens == 9000


def test_a_misspelt_option_is_named(hosted):
    if hosted.model == "qwen3":  # This endpoint ignores what it does not know.
        hosted.otherwise = Failure(400, "unknown field top_pp")
    with pytest.raises((SettingsError, ModelError), match=r"(?=.*`top_pp`).*`model_options`"):
        hosted.make(model_options={"top_pp": 0.5}).ask("Hello")


@only("responses-when-told", "responses", "anthropic", "ollama", "ollama-v1")
def test_legacy_functions_are_a_style_error_where_they_are_missing(hosted, ask):
    if hosted.model == "qwen3":  # This endpoint ignores them.
        hosted.script(says("From memory."))
    with pytest.raises(StyleError, match='style="tools"'):
        ask(hosted.make(style="functions"), "Hello")


@only("responses", "responses-when-told", "azure-responses", "anthropic", "gemini")
def test_signed_reasoning_goes_back_with_its_call(hosted, ask):
    hosted.script(calls("tools", "query_sqlite", **PRODUCT), says("42."))
    ask(hosted.make(), "Six sevens?")
    assert SIGNATURE in json.dumps(hosted.requests[-1])


def test_this_machine_is_reached_without_the_proxy(hosted, monkeypatch):
    proxy = ChatServer()
    for name in ("no_proxy", "NO_PROXY", "http_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HTTP_PROXY", proxy.origin)
    monkeypatch.setenv("ALL_PROXY", proxy.origin.replace("http", "socks5"))
    hosted.script(says("Hi."))
    answer = hosted.make().ask("Hello")
    proxy.close()
    assert (answer.text, proxy.requests) == ("Hi.", [])


def test_doctor_makes_a_tool_call_and_lists_the_styles(hosted):
    hosted.script(native(("ping", {})))
    hosted.otherwise = calls("functions", "ping")
    finding = next(diagnose(Settings.load(model=hosted.model), ignore))

    legacy = "functions, " if hosted.model in ("gpt-4o", "mine") else ""
    assert finding.state == "ok", finding.detail
    assert finding.detail.endswith(f"Styles: tools, {legacy}react, json, code, plan, direct.")
