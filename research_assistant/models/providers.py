"""Making the model for "provider:name", where the provider is not OpenAI or Azure."""

import logging
import math
from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel

from research_assistant.models.http_clients import build_client_arguments
from research_assistant.models.internals import load_provider_class
from research_assistant.models.options import convert_options, convert_sampling, find_field
from research_assistant.settings import Settings

Environment = Mapping[str, str]
Fields = dict[str, Any]

_SHORTEST_TIMEOUT = 10
"""Gemini refuses a shorter timeout. The question's own deadline still holds."""


def key_variable(provider: str, environment: Environment) -> str:
    """The variable that holds a provider's key."""
    if provider == "google_genai" and "GOOGLE_API_KEY" not in environment:
        return "GEMINI_API_KEY"
    return f"{provider.partition('_')[0].upper()}_API_KEY"


def make_provider_chat(
    provider: str, name: str, key: str | None, settings: Settings, environment: Environment
) -> BaseChatModel:
    """The provider's own LangChain model, with each setting under the name that it knows."""
    from langchain.chat_models import init_chat_model

    kind = load_provider_class(provider)
    fields: Fields = {"temperature": settings.temperature, **convert_sampling(kind, settings)}
    if key:
        fields[find_field(kind, "api_key") or "api_key"] = key
    timeout = max(math.ceil(settings.timeout), _SHORTEST_TIMEOUT)
    for option, value in {"max_retries": 0, "timeout": timeout}.items():
        if field := find_field(kind, option):
            fields[field] = value
    fields |= convert_options(kind, settings.model_options)
    if provider in _SET_UP:
        fields = _SET_UP[provider](fields, environment)
    # Not every class takes a field by its name, where it has an alias.
    aliases = {field: about.alias for field, about in kind.model_fields.items()}
    if not kind.model_config.get("populate_by_name"):
        fields = {aliases.get(field) or field: value for field, value in fields.items()}
    chosen = "temperature" in {*settings.model_fields_set, *settings.model_options}
    if provider != "google_genai" or chosen:
        return init_chat_model(name, model_provider=provider, **fields)
    # With no temperature passed, Gemini's class unsets it where Google advises against one.
    temperature = fields.pop("temperature")
    chat: Any = init_chat_model(name, model_provider=provider, **fields)
    chat.temperature = None if chat.temperature is None else temperature
    return chat


def _set_up_anthropic(fields: Fields, environment: Environment) -> Fields:
    url = environment.get("ANTHROPIC_API_URL") or environment.get("ANTHROPIC_BASE_URL")
    return ({"anthropic_api_url": url} if url else {}) | fields


def _set_up_gemini(fields: Fields, environment: Environment) -> Fields:
    # Silence Gemini's warnings, such as for a blocked prompt, as we report those ourselves.
    for name in ("langchain_google_genai", "google_genai"):
        if not logging.getLogger(name).handlers:
            logging.getLogger(name).addHandler(logging.NullHandler())
    url = fields.get("base_url") or environment.get("GOOGLE_GEMINI_BASE_URL")
    route = build_client_arguments(str(url or "https://generativelanguage.googleapis.com"))
    arguments = route | (fields.get("client_args") or {})
    return fields | {"client_args": arguments} | ({"base_url": url} if url else {})


def _set_up_ollama(fields: Fields, environment: Environment) -> Fields:
    host = fields.get("base_url") or environment.get("OLLAMA_HOST") or "127.0.0.1"
    arguments = build_client_arguments(host if "://" in host else f"http://{host}")
    if key := fields.pop("api_key", None):
        arguments["headers"] = {"Authorization": f"Bearer {key}"}
    arguments |= fields.get("client_kwargs") or {}
    return fields | {"base_url": host, "client_kwargs": arguments}


_SET_UP: dict[str, Callable[[Fields, Environment], Fields]] = {
    "anthropic": _set_up_anthropic,
    "google_genai": _set_up_gemini,
    "ollama": _set_up_ollama,
}
