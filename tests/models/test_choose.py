import pytest
from langchain_openai import ChatOpenAI

from research_assistant import ResearchAssistantError
from research_assistant.models.choose import find_local_spec
from research_assistant.settings import Settings
from tests.chat_server import calls, says


def test_with_nothing_set_the_model_is_local():
    assert find_local_spec(Settings.load(), {}) == ""
    assert find_local_spec(Settings.load(model="local:a/b"), {"OPENAI_API_KEY": "k"}) == "a/b"
    assert find_local_spec(Settings.load(), {"OPENAI_API_KEY": "k"}) is None


@pytest.mark.parametrize("name", ["qwen3:8b", "openai:gpt-4o", "local", "gpt-5-codex"])
def test_with_a_base_url_a_name_is_literal_and_goes_to_chat_completions(make, server, name):
    server.script(says("Hi."))
    assert make(model=name, base_url=server.url).ask("Hello").model == name
    assert (server.paths, server.requests[0]["model"]) == (["/v1/chat/completions"], name)


def test_a_key_without_a_model_names_the_variable(make, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    with pytest.raises(ResearchAssistantError, match="MODEL_NAME"):
        make(model=None)


def test_a_model_without_a_key_names_the_variable(make):
    with pytest.raises(ResearchAssistantError, match="OPENAI_API_KEY"):
        make(model="gpt-4o")


def test_provider_and_name(make, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.script(says("Hi."))
    assert make(model="openai:gpt-4o").ask("Hello").text == "Hi."
    assert server.requests[0]["model"] == "gpt-4o"


def test_a_provider_that_is_not_installed_names_its_package(make):
    with pytest.raises(ResearchAssistantError, match="langchain-cohere"):
        make(model="cohere:command")


def test_azure_from_its_usual_variables(make, server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.origin)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "azure-key")
    monkeypatch.setenv("AZURE_OPENAI_API_VERSION", "2025-01-01")
    with pytest.raises(ResearchAssistantError, match="AZURE_OPENAI_CHAT_DEPLOYMENT_NAME"):
        make(model=None)
    monkeypatch.setenv("AZURE_OPENAI_CHAT_DEPLOYMENT_NAME", "mine")
    server.script(says("Hi."))

    assert make(model=None).ask("Hello").text == "Hi."
    assert server.paths == ["/openai/deployments/mine/chat/completions?api-version=2025-01-01"]
    assert server.headers[0]["api-key"] == "azure-key"


def test_a_langchain_model_object(make, server):
    server.script(calls("tools", "query_sqlite", sql_query="SELECT 1 AS n"), says("One."))
    chat = ChatOpenAI(model="given", base_url=server.url, api_key="key")
    answer = make(model=chat).ask("One?")
    assert (answer.text, answer.model, answer.steps[0].failed) == ("One.", "given", False)
