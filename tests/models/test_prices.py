import pytest
from langchain_core.messages import AIMessage

from research_assistant.models import wire
from research_assistant.models.model import Model
from research_assistant.models.prices import compute_cost

OPENAI, OWN = "https://api.openai.com/v1/", "http://127.0.0.1:11434/v1/"
GOOGLE = "https://generativelanguage.googleapis.com/v1beta/openai/"


def cost(name, url, reply=None, **usage):
    usage = {"prompt_tokens": 10_000, "completion_tokens": 0, **usage}
    message = wire.to_message({"choices": [{}], "model": name, "usage": usage, **(reply or {})})
    return compute_cost(Model(chat=None, name=name, url=url), message)


def test_writing_to_the_cache_costs_a_quarter_more():
    written = cost("gpt-5.6", OPENAI, prompt_tokens_details={"cache_write_tokens": 10_000})
    assert written == pytest.approx(cost("gpt-5.6", OPENAI) * 1.25)


def test_thinking_that_is_only_in_the_total_is_paid_as_output():
    hidden = cost("gemini-2.5-flash", GOOGLE, completion_tokens=10, total_tokens=10_510)
    assert hidden == cost("gemini-2.5-flash", GOOGLE, completion_tokens=510)
    assert hidden > cost("gemini-2.5-flash", GOOGLE, completion_tokens=10)


def test_a_name_is_priced_by_the_service_that_sells_it():
    assert cost("anthropic/claude-sonnet-4.5", "https://openrouter.ai/api/v1/") == pytest.approx(
        0.03
    )
    assert cost("deepseek-r1", "https://api.deepseek.com/") > 0


@pytest.mark.parametrize("name", ["deepseek-r1:8b", "deepseek-r1", "gpt-oss-20b"])
def test_an_open_model_on_an_unknown_server_has_no_price(name):
    assert cost(name, OWN) is None


def test_a_tier_with_rates_of_its_own_has_no_price():
    assert cost("gpt-4o", OPENAI, {"service_tier": "priority"}) is None


@pytest.mark.parametrize(
    ("provider", "name", "expected"),
    [("anthropic", "claude-haiku-4-5", 0.0125), ("ollama", "deepseek-r1:8b", None)],
)
def test_a_providers_own_client_names_the_seller(provider, name, expected):
    usage = {"input_tokens": 10_000, "output_tokens": 0, "total_tokens": 10_000}
    usage["input_token_details"] = {"cache_creation": 0, "ephemeral_5m_input_tokens": 10_000}
    reply = AIMessage("", usage_metadata=usage, response_metadata={"model_provider": provider})
    assert compute_cost(Model(chat=None, name=f"{provider}:{name}"), reply) == pytest.approx(
        expected
    )
