"""Chat models for OpenAI-compatible servers, which differ in what they accept and send."""

import json
import math
from collections.abc import AsyncIterator, Iterator
from typing import Any, cast
from urllib.request import getproxies

import openai
from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from langchain_openai.chat_models.base import BaseChatOpenAI
from pydantic import PrivateAttr
from pydantic_core import to_jsonable_python

from research_assistant.deadline import Deadline
from research_assistant.errors import ModelError, StyleError
from research_assistant.models import ollama, responses, wire
from research_assistant.models.failures import ContextOverflow, describe_error
from research_assistant.models.http_clients import make_openai_clients
from research_assistant.models.internals import WITH_KEY, build_payload, copy_with_mixin
from research_assistant.models.prices import is_listed
from research_assistant.models.quirks import Quirks
from research_assistant.models.transcript import merge_system_messages, revise_messages
from research_assistant.models.truncation import TruncationCheck
from research_assistant.models.unused import note_unused
from research_assistant.models.wire import Json
from research_assistant.network import is_loopback
from research_assistant.waiting import Expired

_WAIT_WITH_NO_DEADLINE = 600.0
_FEWEST_REPLY_TOKENS = 16
"""The lowest cap that the Responses API takes."""
_FIRST_AZURE_RESPONSES = "2025-03-01"
_REQUEST_OPTIONS = {"extra_headers": "headers", "extra_query": "params"}
_STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
_encode = json.JSONEncoder(ensure_ascii=False, default=to_jsonable_python).encode


class _Resend(Exception):
    """The signal that the server takes this request only as a stream, or through Responses."""


class _Tolerant(BaseChatOpenAI):
    """An OpenAI-style model that reads replies as plain JSON and drops refused parameters."""

    _quirks: Quirks = PrivateAttr(default_factory=Quirks)
    _truncation: TruncationCheck = PrivateAttr(default_factory=TruncationCheck)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        if self._quirks.needs_stream:
            return generate_from_stream(self._stream_reply(messages, stop, **kwargs))
        payload = self._prepare(messages, stop, kwargs | {"stream": False})
        try:
            reply = _decode(self._send(payload))
        except (_Resend, openai.APIStatusError) as error:
            return self._generate(_revise(messages, error), stop, run_manager, **kwargs)
        try:
            message = _read_reply(payload, reply)
            self._check_fitted(payload, reply)
            self._check_count(payload, message)
        except Exception:
            if reply.get("usage") or reply.get("choices"):
                note_unused(wire.to_usage_message(reply))
            raise
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, *args: Any, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        return self._stream_reply(*args, **kwargs)

    def _stream_reply(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        payload = self._prepare(messages, stop, kwargs | _STREAMED)
        totals: Json = {}
        try:
            for message in wire.to_chunks(self._stream_events(payload), totals):
                self._check_count(payload, message)
                chunk = ChatGenerationChunk(message=message)
                if run_manager:
                    run_manager.on_llm_new_token(chunk.text, chunk=chunk)
                yield chunk
        except Exception as error:
            if totals or isinstance(error, ContextOverflow):
                note_unused(wire.to_usage_message(totals))
                raise
            if not isinstance(error, _Resend | openai.APIStatusError):
                raise
            yield from self._stream_reply(_revise(messages, error), stop, run_manager, **kwargs)

    async def _agenerate(self, *args: Any, **kwargs: Any) -> ChatResult:
        return await BaseChatModel._agenerate(self, *args, **kwargs)

    def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        return BaseChatModel._astream(self, *args, **kwargs)

    def _prepare(self, messages: list[BaseMessage], stop: list[str] | None, options: Json) -> Json:
        messages = merge_system_messages(messages)
        moved = self._quirks.needs_responses(options) and "functions" not in options
        payload = build_payload(self, messages, stop, options)
        if moved or "messages" not in payload:
            payload = self._prepare_responses(messages, options)
        for sent, message in zip(payload.get("messages", ()), messages, strict=False):
            wire.add_echoes(sent, message)
        if self.openai_api_base and "max_completion_tokens" in payload:
            # ChatOpenAI renames the cap to a name that Ollama and others ignore.
            payload["max_tokens"] = payload.pop("max_completion_tokens")
        if "temperature" in self._quirks.required:  # ChatOpenAI drops it for some models.
            payload.setdefault("temperature", self.temperature)
        extra = payload.pop("extra_body", None) or {}
        return {**payload, **(self.extra_body or {}), **extra}

    def _prepare_responses(self, messages: list[BaseMessage], options: Json) -> Json:
        if "functions" in options:
            raise StyleError(
                f"`{self.model_name}` is served by the Responses API, which has no legacy function "
                'calling. Use style="tools" or style="json".'
            )
        options = {key: value for key, value in options.items() if key != "stream_options"}
        stored = bool(self.store or self.use_previous_response_id)
        if not stored:
            # OpenAI stores conversations by default. Without that, we must send the reasoning back.
            include = dict.fromkeys([*(self.include or ()), "reasoning.encrypted_content"])
            options = {"store": False, "include": list(include), **options}
        chat = self.model_copy(update={"use_responses_api": True})
        sent = [responses.restore_items(message, stored) for message in messages]
        payload = build_payload(chat, sent, None, options)
        return payload | {"model": getattr(self, "deployment_name", None) or self.model_name}

    def _stream_events(self, payload: Json) -> Iterator[Json]:
        deadline = Deadline.current()
        with self._send(payload, stream=True, stream_cls=openai.Stream[object]) as stream:
            events = responses.to_events(stream) if "input" in payload else stream
            for number, event in enumerate(events):
                if deadline.expired:
                    raise Expired
                if number == 0:
                    self._check_fitted(payload, event)
                yield event

    def _check_fitted(self, payload: Json, reply: Json) -> None:
        """Raise if Ollama has silently left out a part of the request."""
        if reply.get("system_fingerprint") == ollama.FINGERPRINT:
            if "functions" in payload:
                raise StyleError(
                    'Ollama has no legacy function calling. Use style="tools" or style="json".'
                )
            url = str(self.root_client.base_url.join("../api/ps"))
            ollama.check_fitted(
                self.model_name,
                [payload["messages"], payload.get("tools")],
                lambda: self.root_client.get(
                    url, cast_to=object, options={"timeout": 10, **WITH_KEY}
                ),
            )

    def _check_count(self, payload: Json, reply: AIMessage) -> None:
        """Raise `ContextOverflow` if the count of tokens shows that the prompt was cut."""
        if reply.usage_metadata and self.openai_api_base:
            self._truncation.check(
                reply.usage_metadata["input_tokens"],
                payload.get("messages") or payload["input"],
                payload.get("tools"),
                self._count_tokens,
            )

    def _count_tokens(self, text: str) -> int:
        """The server's count for a text, or 0 if it gives none."""
        if is_listed(self.model_name, self.openai_api_base or ""):
            return 0  # Asking would cost money, and such a service refuses what does not fit.
        options = _STREAMED if self._quirks.needs_stream else {"stream": False}
        options = {**options, "max_tokens": _FEWEST_REPLY_TOKENS}
        payload = self._prepare([HumanMessage(text)], None, options)
        try:
            if options["stream"]:
                totals = {k: v for e in self._stream_events(payload) for k, v in e.items() if v}
            else:
                totals = _decode(self._send(payload))
        except _Resend:
            return self._count_tokens(text)
        note_unused(reply := wire.to_usage_message(totals))
        return reply.usage_metadata["input_tokens"] if reply.usage_metadata else 0

    def _send(self, payload: Json, **streaming: Any) -> Any:
        while True:
            body = self._quirks.apply(payload)
            try:
                return self._post(body, **streaming)
            except UnicodeEncodeError:
                # Half a surrogate pair, from a model's reply or a file's name, cannot be sent.
                data = json.dumps(payload, ensure_ascii=False).encode(errors="replace")
                mended = json.loads(data)
                if mended == payload:
                    raise
                payload = mended
            except openai.APIStatusError as error:
                status, complaint = error.status_code, describe_error(error)
                if status == 400 and not streaming and self._quirks.learn_stream(complaint):
                    raise _Resend from None
                if not self._learn(body, status, complaint):
                    raise

    def _learn(self, body: Json, status: int, complaint: str) -> bool:
        if status in (400, 404) and self._quirks.learn_api(body, complaint):
            raise _Resend
        if status in (404, 405) and "input" in body and self._quirks.needs_responses(body):
            raise ModelError(
                f"The server takes this request to `{self.model_name}` only through the Responses "
                'API, which is not there. Use style="json", or try '
                'model_options={"reasoning_effort": "none"}.'
            )
        # Older llama.cpp servers refuse a parameter with a 500.
        refused = status in (400, 422) or (status == 500 and "Cannot use" in complaint)
        return refused and self._quirks.learn(body, complaint)

    def _post(self, body: Json, **streaming: Any) -> Any:
        own = self.request_timeout if isinstance(self.request_timeout, int | float) else math.inf
        timeout = max(min(Deadline.current().remaining, own), 0.001)
        timeout = _WAIT_WITH_NO_DEADLINE if timeout == math.inf else timeout
        options = {name: body[key] for key, name in _REQUEST_OPTIONS.items() if key in body}
        path = "/responses" if "input" in body else "/chat/completions"
        version = getattr(self, "openai_api_version", None)
        if "input" in body and version and version < _FIRST_AZURE_RESPONSES:
            path, options["params"] = "/v1/responses", {"api-version": "preview"}
        sent: Json = {"body": {k: v for k, v in body.items() if k not in _REQUEST_OPTIONS}}
        if not version:  # The client's encoder is slow, but Azure's client needs a dict.
            sent = {"content": _encode(sent["body"]).encode()}
        return self.root_client.post(
            path,
            cast_to=object if streaming else str,
            options={"timeout": timeout, **options, **WITH_KEY},
            **sent,
            **streaming,
        )


def _revise(messages: list[BaseMessage], error: Exception) -> list[BaseMessage]:
    """Return the messages to send again after a refusal, or raise it if none would do."""
    if revised := messages if isinstance(error, _Resend) else revise_messages(messages, error):
        return revised
    raise error


def _decode(text: str) -> Json:
    try:
        reply = json.loads(text)
    except ValueError:
        reply = None
    if not isinstance(reply, dict):
        # The text is not cut here: callers mask keys first, and half a key would not be masked.
        raise ConnectionError(f"The server's reply is not a chat completion: {text}")
    return reply


def _read_reply(payload: Json, reply: Json) -> AIMessage:
    if reply.get("error"):
        raise ConnectionError(f"The server reported an error: {reply['error']}")
    if "input" in payload:
        reply = responses.to_completion(reply)
    if not reply.get("choices"):
        raise ConnectionError("The server's reply has no choices.")
    return wire.to_message(reply)


class ServerChat(_Tolerant, ChatOpenAI):
    """A model at OpenAI, or on any server that speaks its chat completions."""


class AzureChat(_Tolerant, AzureChatOpenAI):
    """A deployment on Azure OpenAI."""


def adapt_openai(chat: BaseChatModel) -> BaseChatModel:
    """Copy a stock OpenAI-based model with our mixin added. Return any other model as it is."""
    stock = type(chat).__module__.startswith("langchain_")
    if not (stock and isinstance(chat, BaseChatOpenAI) and chat.root_client):
        return chat
    copy = copy_with_mixin(_Tolerant, chat)
    options: Json = {"max_retries": 0}
    url = str(chat.root_client.base_url)
    if is_loopback(url) and getproxies() and not chat.http_client:
        options["http_client"] = make_openai_clients(url)["http_client"]
    copy.root_client = chat.root_client.with_options(**options)
    return cast(BaseChatModel, copy)
