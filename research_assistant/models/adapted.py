"""Chat models of providers with an API of their own, such as Anthropic, Gemini and Ollama."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.messages.ai import add_usage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from pydantic import PrivateAttr

from research_assistant.models import ollama
from research_assistant.models.endings import check_complete
from research_assistant.models.failures import describe_error, find_status
from research_assistant.models.http_clients import build_client_arguments
from research_assistant.models.internals import copy_with_mixin
from research_assistant.models.quirks import Quirks
from research_assistant.models.transcript import merge_system_messages, revise_messages
from research_assistant.models.unused import note_unused
from research_assistant.models.wire import Json
from research_assistant.settings import Settings

T = TypeVar("T")

_CACHED = {"type": "ephemeral"}


class _Adapted(BaseChatModel):
    """A mixin for a provider's model that drops refused parameters and rejects broken replies."""

    _quirks: Quirks = PrivateAttr(default_factory=Quirks)
    _gives_finish_reason: bool = PrivateAttr(default=True)

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        generate = super()._generate  # type: ignore[safe-super]
        result = self._send(generate, messages, kwargs | {"stop": stop, "run_manager": run_manager})
        metadata = (result.llm_output or {}) | _read_metadata(result.generations[0])
        try:
            check_complete(metadata, needs_reason=self._gives_finish_reason)
            self._check_fitted(messages, kwargs)
        except Exception:
            used = getattr(result.generations[0].message, "usage_metadata", None)
            note_unused(AIMessage("", response_metadata=metadata, usage_metadata=used))
            raise
        return result

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        stream = super()._stream

        def begin(*args: Any, **options: Any) -> Iterator[ChatGenerationChunk]:
            chunks = stream(*args, **options)
            return itertools.chain(list(itertools.islice(chunks, 1)), chunks)

        options = kwargs | {"stop": stop, "run_manager": run_manager}
        metadata: Json = {}
        chunks, used = self._send(begin, messages, options), None
        try:
            self._check_fitted(messages, kwargs)
            for chunk in chunks:
                metadata |= _read_metadata(chunk)
                if more := getattr(chunk.message, "usage_metadata", None):
                    used = add_usage(used, more)
                yield chunk
            check_complete(metadata, needs_reason=self._gives_finish_reason)
        except Exception:
            note_unused(AIMessage("", response_metadata=metadata, usage_metadata=used))
            raise

    def _check_fitted(self, messages: list[BaseMessage], options: Json) -> None:
        """Raise `ContextOverflow` if the request being answered was silently cut."""

    def _send(self, ask: Callable[..., T], messages: list[BaseMessage], options: Json) -> T:
        messages = merge_system_messages(messages)
        while True:
            wanted = options | {"temperature": getattr(self, "temperature", None)}
            body = self._quirks.apply({k: v for k, v in wanted.items() if v is not None})
            if wanted["temperature"] is not None and "temperature" not in body:
                self.temperature = None
            sent = {k: v for k, v in body.items() if k != "temperature"}
            try:
                return self._ask(ask, messages, sent)
            except Exception as error:
                # A client may refuse a parameter itself, before any request.
                status, by_client = find_status(error), isinstance(error, ValueError | TypeError)
                refused = status in (400, 422) if status else by_client
                if revised := revise_messages(messages, error):
                    messages = revised
                elif not (refused and self._quirks.learn(body, describe_error(error))):
                    raise

    def _ask(self, ask: Callable[..., T], messages: list[BaseMessage], options: Json) -> T:
        return ask(messages, **options)


class _Other(_Adapted):
    """The mixin for any other provider, which may not say why a reply ended."""

    _gives_finish_reason: bool = PrivateAttr(default=False)


class _Anthropic(_Adapted):
    """The mixin for Anthropic, which marks the instructions and the steps so far for caching."""

    def _send(self, ask: Callable[..., T], messages: list[BaseMessage], options: Json) -> T:
        marked = "cache_control" in getattr(self, "model_kwargs", {})
        caching = {} if marked else {"cache_control": _CACHED}
        return super()._send(ask, messages, caching | options)

    def _ask(self, ask: Callable[..., T], messages: list[BaseMessage], options: Json) -> T:
        first, mark = messages[0], options.get("cache_control")
        if mark and isinstance(first, SystemMessage) and first.content == first.text != "":
            block = {"type": "text", "text": first.content, "cache_control": mark}
            messages = [SystemMessage([block]), *messages[1:]]
        return ask(list(map(_drop_renamed_calls, messages)), **options)


class _Ollama(_Adapted):
    """The mixin for Ollama, which checks that a request fitted the model's context."""

    def _check_fitted(self, messages: list[BaseMessage], options: Json) -> None:
        from ollama import Client

        fields = vars(self)
        arguments = {**(fields["client_kwargs"] or {}), **(fields["sync_client_kwargs"] or {})}
        sent = [[message.content, getattr(message, "tool_calls", None)] for message in messages]
        ollama.check_fitted(
            fields["model"],
            [sent, options.get("tools")],
            lambda: Client(fields["base_url"], **(arguments | {"timeout": 10})).ps(),
        )


def adapt_provider(chat: BaseChatModel, settings: Settings) -> BaseChatModel:
    """Copy a provider's LangChain model with our mixin added. Return any other model as it is."""
    package = type(chat).__module__.partition(".")[0]
    provided = package.startswith("langchain_") and package != "langchain_core"
    if not provided or type(chat)._stream is BaseChatModel._stream:
        return chat
    copy = copy_with_mixin(_MIXINS.get(package, _Other), chat)
    if hasattr(copy, "max_retries") and "max_retries" not in settings.model_options:
        copy.max_retries = 0
    if package in _MIXINS:
        copy.require_finish_signal = False  # LangChain's check takes a blocked prompt for a fault.
    if package == "langchain_ollama":
        copy.num_ctx = settings.context_tokens or copy.num_ctx or ollama.CONTEXT_TOKENS
    if package == "langchain_anthropic" and not (copy.http_client or copy.client):
        import anthropic

        arguments = build_client_arguments(copy.anthropic_api_url, copy.anthropic_proxy)
        copy.http_client = anthropic.DefaultHttpxClient(**arguments)
    return copy


def _drop_renamed_calls(message: BaseMessage) -> BaseMessage:
    """Drop the content blocks of calls that got new ids, or those calls would be sent twice."""
    ids = {call["id"] for call in getattr(message, "tool_calls", ())}
    if not ids or isinstance(message.content, str):
        return message
    kept = [
        block
        for block in message.content
        if isinstance(block, str) or block.get("type") != "tool_use" or block.get("id") in ids
    ]
    return message.model_copy(update={"content": kept})


def _read_metadata(generation: ChatGeneration) -> Json:
    told = (generation.generation_info or {}) | generation.message.response_metadata
    return {key: value for key, value in told.items() if value}


_MIXINS: dict[str, type] = {
    "langchain_anthropic": _Anthropic,
    "langchain_google_genai": _Adapted,
    "langchain_ollama": _Ollama,
}
