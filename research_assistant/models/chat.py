"""Chat models for OpenAI-compatible servers, which differ in what they accept and send."""

import json
from collections.abc import AsyncIterator, Callable, Iterator
from functools import cache
from typing import Any, cast

import openai
from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_openai import AzureChatOpenAI, ChatOpenAI
from langchain_openai.chat_models.base import BaseChatOpenAI
from pydantic import PrivateAttr

from research_assistant.deadline import Deadline
from research_assistant.models import wire
from research_assistant.models.quirks import Quirks
from research_assistant.models.wire import Json
from research_assistant.waiting import Expired

_LONGEST_WAIT = 600.0


class _Tolerant(BaseChatOpenAI):
    """Reads replies as plain JSON, and does without any parameter that the server refuses."""

    _quirks: Quirks = PrivateAttr(default_factory=Quirks)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        payload = self._payload(messages, stop, kwargs | {"stream": False})
        if "messages" not in payload:  # OpenAI serves this model through its Responses API only.
            return super()._generate(messages, stop, run_manager, **kwargs)
        reply = _decode(self._send(payload, self._post))
        if not reply.get("choices"):
            raise ConnectionError("The server's reply has no choices.")
        return ChatResult(generations=[ChatGeneration(message=wire.to_message(reply))])

    def _stream(self, *args: Any, **kwargs: Any) -> Iterator[ChatGenerationChunk]:
        return self._stream_reply(*args, **kwargs)

    def _stream_reply(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        streamed = {"stream": True, "stream_options": {"include_usage": True}}
        payload = self._payload(messages, stop, kwargs | streamed)
        if "messages" not in payload:
            yield from self._stream_responses(messages, stop, run_manager, **kwargs)
            return
        for message in wire.to_chunks(self._events(payload)):
            chunk = ChatGenerationChunk(message=message)
            if run_manager:
                run_manager.on_llm_new_token(chunk.text, chunk=chunk)
            yield chunk

    async def _agenerate(self, *args: Any, **kwargs: Any) -> ChatResult:
        return await BaseChatModel._agenerate(self, *args, **kwargs)

    def _astream(self, *args: Any, **kwargs: Any) -> AsyncIterator[ChatGenerationChunk]:
        return BaseChatModel._astream(self, *args, **kwargs)

    def _payload(self, messages: list[BaseMessage], stop: list[str] | None, options: Json) -> Json:
        payload = self._get_request_payload(messages, stop=stop, **options)
        for sent, message in zip(payload.get("messages", ()), messages, strict=False):
            wire.add_echoes(sent, message)
        if self.openai_api_base and "max_completion_tokens" in payload:
            # ChatOpenAI renames the cap to a name that Ollama and others ignore.
            payload["max_tokens"] = payload.pop("max_completion_tokens")
        extra = payload.pop("extra_body", None) or {}
        return {**payload, **extra}

    def _events(self, payload: Json) -> Iterator[Json]:
        deadline = Deadline.current()
        with self._send(payload, self._post_streamed) as events:
            for event in events:
                if deadline.expired:
                    raise Expired
                yield event

    def _send(self, payload: Json, post: Callable[[Json], Any]) -> Any:
        while True:
            body = self._quirks.apply(payload)
            try:
                return post(body)
            except UnicodeEncodeError:
                # Half a surrogate pair, from a model's reply or a file's name, cannot be sent.
                mended = json.loads(
                    json.dumps(payload, ensure_ascii=False).encode(errors="replace")
                )
                if mended == payload:
                    raise
                payload = mended
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                if not self._quirks.learn(body, f"{error} {error.body}"):
                    raise

    def _post(self, body: Json, **streaming: Any) -> Any:
        timeout = max(min(Deadline.current().remaining, _LONGEST_WAIT), 0.001)
        return self.root_client.post(
            "/chat/completions",
            body=body,
            cast_to=object if streaming else str,
            options={"timeout": timeout, "security": {"bearer_auth": True}},
            **streaming,
        )

    def _post_streamed(self, body: Json) -> Any:
        return self._post(body, stream=True, stream_cls=openai.Stream[object])


def _decode(text: str) -> Json:
    try:
        reply = json.loads(text)
    except ValueError:
        reply = None
    if not isinstance(reply, dict):
        raise ConnectionError(f"The server's reply is not a chat completion: {text[:200]!r}")
    if reply.get("error"):
        raise ConnectionError(f"The server reported an error: {reply['error']}")
    return reply


class ServerChat(_Tolerant, ChatOpenAI):
    """A model at OpenAI, or on any server that speaks its chat completions."""


class AzureChat(_Tolerant, AzureChatOpenAI):
    """A deployment on Azure OpenAI."""


def tolerant(chat: BaseChatModel) -> BaseChatModel:
    """A copy with our handling of servers, if it is one of LangChain's own OpenAI-based models."""
    stock = type(chat).__module__.startswith("langchain_")
    if not (stock and isinstance(chat, BaseChatOpenAI) and chat.root_client):
        return chat
    copy = _tolerant_class(type(chat)).model_construct(chat.model_fields_set, **vars(chat))
    copy.__pydantic_private__.update(chat.__pydantic_private__ or {})
    copy.root_client = chat.root_client.with_options(max_retries=0)
    return cast(BaseChatModel, copy)


@cache
def _tolerant_class(stock: Any) -> Any:
    return type(stock.__name__, (_Tolerant, stock), {"__module__": __name__})
