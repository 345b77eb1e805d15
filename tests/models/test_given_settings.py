"""A setting reaches the model, or is refused."""

import json

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import FakeListChatModel
from langchain_core.prompts import ChatPromptTemplate
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI

from research_assistant.errors import ModelError, SettingsError
from research_assistant.testing import ScriptedChatModel
from tests.chat_server import ChatServer, Failure, Reply, calls, prompt_of, says

READ = calls("tools", "manage_files", action="read", filepath="notes/react.md")


@pytest.fixture
def own(server):
    server.otherwise = says("Hi.")
    usual = {"model": "m", "base_url": server.url, "api_key": "own-key"}
    return lambda **fields: ChatOpenAI(**usual | fields)


def sampling(server):
    return [(request.get("temperature"), request.get("max_tokens")) for request in server.requests]


def test_each_arm_changes_its_own_copy_of_a_model_object(make, server, own):
    chat = own(temperature=0.7, max_tokens=50)
    arms = {"own": {}, "hot": {"temperature": 1.5}, "cold": {"temperature": 0, "max_tokens": 9}}
    make(model=chat).compare(["Hello"], arms=arms, concurrency=1)
    assert sampling(server) == [(0.7, 50), (1.5, 50), (0, 9)]
    assert (chat.temperature, chat.max_tokens) == (0.7, 50)


def test_a_temperature_of_zero_that_is_given_is_not_the_default(make, server, own):
    chat, arms = own(temperature=0.7), {"own": {}, "cold": {"temperature": 0}}
    make(model=chat).compare(["Hello"], arms=arms, concurrency=1)
    assert sampling(server) == [(0.7, None), (0, None)]
    make(model=chat).batch(["Hello"], name="n")
    with pytest.raises(SettingsError, match=r"temperature=0\.7"):
        make(model=chat, temperature=0).batch(["Hello"], name="n")


def test_a_setting_wins_over_an_objects_extra_parameters(make, server, own):
    chat = own(extra_body={"temperature": 0.7, "max_tokens": 50, "min_p": 0.1})
    make(model=chat, temperature=0, max_tokens=9).ask("Hello")
    assert sampling(server) == [(0, 9)] and server.requests[0]["min_p"] == 0.1
    assert chat.extra_body["temperature"] == 0.7


@pytest.mark.parametrize(
    ("provider", "kind", "name"),
    [
        ("anthropic", ChatAnthropic, "claude-haiku-4-5"),
        ("gemini", ChatGoogleGenerativeAI, "gemini-3.5-flash"),
        ("ollama", ChatOllama, "qwen3"),
    ],
)
def test_settings_reach_each_providers_object(serve, make, provider, kind, name):
    server = serve(provider)
    server.script(says("Hi."))
    chat = kind(model=name, base_url=server.origin, temperature=0.75)
    assert make(model=chat, temperature=0.25, max_tokens=4321).ask("Hello").text == "Hi."
    sent = json.dumps(server.requests[0])
    assert '"temperature": 0.25' in sent and ": 4321" in sent and chat.temperature == 0.75


@pytest.mark.parametrize("name", ["temperature", "max_tokens"])
def test_an_object_with_no_such_parameter_refuses_it_unless_it_is_scripted(make, name):
    with pytest.raises(SettingsError, match=f"FakeListChatModel takes no `{name}`"):
        make(model=FakeListChatModel(responses=["Hi."]), **{name: 1})
    assert make(model=ScriptedChatModel(replies=["Hi."]), **{name: 1}).ask("Hello").text == "Hi."


@pytest.mark.parametrize("setting", [{"base_url": "http://127.0.0.1:9/v1"}, {"api_key": "other"}])
def test_an_object_refuses_another_address_or_key(make, server, own, setting):
    with pytest.raises(SettingsError, match="Pass it to ChatOpenAI"):
        make(model=own(), **setting)
    with pytest.raises(SettingsError, match="Pass it to ChatOpenAI"):
        make(model=own()).compare(["Hello"], arms={"a": {}, "b": setting})
    assert not server.requests


def test_an_object_keeps_its_key_beside_a_model_that_has_another(make, server, own, monkeypatch):
    assistant = make(api_key="named-key")
    assistant.compare(["Hello"], styles=["direct"], models=[own()])
    assistant.compare(["Hello"], arms={"a": {"model": own()}})
    monkeypatch.setenv("RESEARCH_ASSISTANT_API_KEY", "named-key")
    make(model=own()).ask("Hello")
    assert [headers["Authorization"] for headers in server.headers] == ["Bearer own-key"] * 3


def test_a_key_from_the_environment_does_not_follow_an_arm_to_another_server(make, monkeypatch):
    monkeypatch.setenv("RESEARCH_ASSISTANT_API_KEY", "first-servers-key")
    other = ChatServer()
    other.otherwise = says("Hi.")
    make().compare(["Hello"], arms={"far": {"base_url": other.url}})
    other.close()
    assert "first-servers" not in other.headers[0]["Authorization"]


def test_a_judge_object_samples_in_its_own_way(make, server, own):
    server.script(READ, says("It mixes thought and action [1]."))
    make(temperature=1.5, max_tokens=9, judge=own(temperature=0.2)).ask("What is ReAct?")
    assert sampling(server) == [(1.5, 9), (1.5, 9), (0.2, None)]


def test_an_objects_own_timeout_holds(make, server, own, pauses):
    server.script(Reply({}, delay=3600))
    assert make(model=own(timeout=1), timeout=30).ask("Hello").text == "Hi."


@pytest.mark.parametrize("given", [{"temperature": 0}, {"model_options": {"temperature": 0.5}}])
@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("compatible", "reasoner"),
        ("openai", "gpt-6-astra"),
        ("anthropic", "anthropic:claude-next"),
        ("anthropic", "anthropic:claude-sonnet-5-5"),
        ("gemini", "google_genai:gemini-3.6-flash"),
    ],
)
def test_a_chosen_temperature_is_never_left_out(serve, make, provider, model, given):
    serve(provider).otherwise = says("Hi.")
    with pytest.raises((SettingsError, ModelError), match="`temperature`"):
        make(model=model, **given).ask("Hello")


@pytest.mark.parametrize("name", ["gpt-5", "gpt-5-pro"])
def test_a_temperature_that_the_class_would_drop_is_left_to_the_server(serve, make, name):
    server = serve("openai")
    server.otherwise = says("Hi.")
    make(model=name, temperature=0.5).ask("Hello")
    assert server.requests[-1]["temperature"] == 0.5


def test_objects_do_not_become_twins_on_a_server_that_takes_no_temperature(make, server, own):
    refusal = Failure(400, "Unsupported parameter: 'temperature'.")
    models = [own(temperature=0), own(temperature=0.9)]
    server.otherwise = lambda request: refusal if "temperature" in request else says("Hi.")
    with pytest.raises(ModelError, match="refused `temperature`"):
        make().compare(["Hello"], styles=["direct"], models=models)


def test_an_option_that_the_server_refuses_is_not_left_out(make, server):
    server.otherwise = lambda r: Failure(400, "Unknown: 'stop'.") if "stop" in r else says("Hi.")
    with pytest.raises(ModelError, match="refused `stop` in `model_options`"):
        make(model_options={"stop": ["END"]}).ask("Hello")


@pytest.mark.parametrize(
    "settings",
    [
        {"temperature": 1, "model_options": {"temperature": 0.5}},
        {"max_tokens": 9, "model_options": {"extra_body": {"max_completion_tokens": 50}}},
        {"context_tokens": 9000, "model_options": {"num_ctx": 7000}},
    ],
)
def test_a_setting_and_an_option_that_differ_are_refused(make, settings):
    with pytest.raises(SettingsError, match="differ"):
        make(**settings)


def test_a_cap_on_cost_is_refused_even_if_one_unpriced_reply_answers(make, server):
    server.otherwise = says("Hi.")
    with pytest.raises(SettingsError, match="`max_cost` cannot be kept"):
        make(max_cost=1).batch(["a", "b", "c"], concurrency=1)
    assert len(server.requests) == 1


def test_a_cap_on_cost_is_refused_for_an_unpriced_judge(make, server):
    server.script(READ, says("It mixes thought and action [1]."), says("supported"))
    with pytest.raises(SettingsError, match="price of `other`"):
        make(model="gpt-4o", base_url=server.url, judge="other", max_cost=1).ask("What is ReAct?")


def test_instructions_join_those_that_a_prompt_has_filled_in(make, server):
    server.script(says("Hi."))
    prompt = ChatPromptTemplate([("system", "{instructions}"), ("human", "{input}")])
    prompt = prompt.partial(instructions="Be kind.")
    make(prompt=prompt, instructions="Be brief.", style="direct").ask("Hello")
    assert "Be kind.\n\nBe brief." in prompt_of(server.requests[0])
