"""Our uses of other packages' private names, kept together. A test fails if one is moved."""

import warnings
from functools import cache, cached_property
from importlib import import_module
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, HumanMessage

WITH_KEY: dict[str, Any] = {"security": {"bearer_auth": True}}
"""The request option without which openai's client leaves the key off a plain request."""


def is_provider(prefix: str) -> bool:
    """Whether `init_chat_model` knows this provider."""
    return prefix in _load_providers()


def load_provider_class(provider: str) -> type[BaseChatModel]:
    """Import the class that `init_chat_model` would use. The error names a missing package."""
    module, name, _ = _load_providers()[provider]
    try:
        return getattr(import_module(module), name)
    except ImportError as error:
        package = module.partition(".")[0].replace("_", "-")
        raise ImportError(f"{error}. Run: pip install {package}") from None


def _load_providers() -> dict[str, Any]:
    from langchain.chat_models.base import _BUILTIN_PROVIDERS

    return _BUILTIN_PROVIDERS


def build_payload(
    chat: Any, messages: list[BaseMessage], stop: list[str] | None, options: dict[str, Any]
) -> dict[str, Any]:
    """What one of langchain-openai's models would send."""
    return chat._get_request_payload(messages, stop=stop, **options)


def preview_parameters(chat: Any) -> dict[str, Any] | None:
    """The parameters that Anthropic's or Gemini's model would send; None for any other model."""
    messages: list[BaseMessage] = [HumanMessage("Hello")]
    if chat._llm_type == "anthropic-chat":
        payload = build_payload(chat, messages, None, {})
        return payload | (payload.get("extra_body") or {})
    if chat._llm_type == "chat-google-generative-ai":
        with warnings.catch_warnings(action="ignore"):
            return dict(chat._prepare_request(messages)["config"])
    return None


def copy_with_mixin(mixin: type, chat: BaseChatModel) -> Any:
    """A copy of a model, with the same clients, in which the mixin's methods come first."""
    mixed = _make_mixed_class(mixin, type(chat))
    copy = mixed.model_construct(set(chat.model_fields_set), **vars(chat))
    copy.__pydantic_private__.update(chat.__pydantic_private__ or {})
    for name, value in vars(chat).items():
        # Gemini's model keeps state outside its fields. Cached clients are left to be made anew.
        if not isinstance(getattr(type(chat), name, None), cached_property):
            vars(copy).setdefault(name, value)
    return copy


@cache
def _make_mixed_class(mixin: Any, stock: Any) -> Any:
    return type(stock.__name__, (mixin, stock), {"__module__": mixin.__module__})
