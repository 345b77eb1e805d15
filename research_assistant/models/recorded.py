"""A model and its replies, as a recording holds them."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatResult
from langchain_core.runnables import Runnable

from research_assistant.errors import ReplayError
from research_assistant.models.model import Model
from research_assistant.agents.recording.file import Json

_TRAITS = ("name", "context_tokens", "speaks_openai", "embedded", "small")
_REPLY = ("content", "tool_calls", "invalid_tool_calls", "additional_kwargs", "usage_metadata")
_METADATA = ("finish_reason", "stop_reason", "done_reason", "incomplete_details", "model_name")


class _AbsentChat(BaseChatModel):
    """Holds the model's place in a pipeline. The replies come from the recording."""

    @property
    def _llm_type(self) -> str:
        return "replayed"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        return self

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        raise ReplayError("With `replay`, only recorded questions can be put to the model.")


def describe_model(model: Model, auto_style: str) -> Json:
    # A price depends on the host. The rest of an address may hold a password.
    url = model.url and f"https://{urlsplit(model.url).hostname}/"
    return {"auto_style": auto_style, "url": url, **{name: getattr(model, name) for name in _TRAITS}}


def recorded_model(description: Json) -> Model:
    traits = {name: description[name] for name in (*_TRAITS, "auto_style")}
    return Model(chat=_AbsentChat(), url=description.get("url"), **traits)


def encode_reply(reply: AIMessage) -> Json:
    """Of the metadata, which may hold a response's headers, only what the agent reads."""
    metadata = {key: value for key, value in reply.response_metadata.items() if key in _METADATA}
    return {"response_metadata": metadata, **{name: getattr(reply, name) for name in _REPLY}}


def decode_reply(fields: Json) -> AIMessage:
    return AIMessage.model_construct(**fields)
