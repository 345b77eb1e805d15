"""The embedded model as a chat model whose tool calls do not depend on its chat template.

SmolLM2's template drops `tools` without a word, and llama.cpp ignores `functions`. So tools are
written into the prompt here, in the <tool_call> form that such models are trained on, and a
grammar holds the reply to it.
"""

import json
import secrets
from collections.abc import Iterable, Iterator
from typing import Any

import openai
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatResult
from pydantic import Field, SecretStr

from research_assistant.errors import SettingsError
from research_assistant.events import Listener, ignore
from research_assistant.models import grammar
from research_assistant.models.chat import ServerChat
from research_assistant.models.embedded.prompt_cache import track_prompt_progress
from research_assistant.models.embedded.server import EmbeddedServer, ensure_server
from research_assistant.models.embedded.weights import Weights, fetch_weights
from research_assistant.models.model import EMBEDDED_REPLY_TOKENS, Model
from research_assistant.models.signatures import describe_tools
from research_assistant.models.wire import Json, text_of
from research_assistant.prompts.loading import LAST_FIXED, read_prompt
from research_assistant.settings import Settings

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_PROSE = r'[^< \t\r\n] ([^<\x00] | "<"+ ([^<t\x00] | "t" [^<o\x00] | "to" [^<o\x00]))*'
"""A grammar's expression for text that stops short of a call."""
_SMALL_PARAMETERS = 10_500_000_000


class EmbeddedChat(ServerChat):
    """A model on this process's llama.cpp server. Bind `must_call` to require one of some tools."""

    weights: Weights = Field(exclude=True)
    context_tokens: int | None = Field(None, exclude=True)
    listener: Listener = Field(ignore, exclude=True, repr=False)

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        # Always stream, as closing the stream is the only way to make the server stop writing.
        return generate_from_stream(self._stream(*args, **kwargs))

    def _check_count(self, payload: Json, reply: AIMessage) -> None:
        """There is nothing to check: this server refuses a prompt that does not fit."""

    def _connect(self) -> EmbeddedServer:
        server = ensure_server(self.weights, ignore, self.context_tokens)
        if server.api_key != self.root_client.api_key:  # It died, and was started again.
            self.root_client = self.root_client.with_options(
                base_url=server.base_url, api_key=server.api_key
            )
        return server

    def _prepare(self, messages: list[BaseMessage], stop: list[str] | None, options: Json) -> Json:
        payload = super()._prepare(messages, stop, options)
        payload["messages"] = list(map(_flatten_message, payload["messages"]))
        ends = [n for n, each in enumerate(messages, 1) if each.additional_kwargs.get(LAST_FIXED)]
        return payload | {"return_progress": True, LAST_FIXED: max(ends, default=1)}

    def _stream_events(self, payload: Json) -> Iterator[Json]:
        legacy = "functions" in payload
        tools = payload.pop("functions", None) or [t["function"] for t in payload.pop("tools", [])]
        choice = payload.pop("function_call" if legacy else "tool_choice", "auto")
        must_call = payload.pop("must_call", None)
        answer = payload.pop("answer_rule", _PROSE)
        if not tools:
            return self._ask_server(payload)
        payload["messages"] = _add_tools(payload["messages"], tools)
        if must_call:
            tools, choice = [tool for tool in tools if tool["name"] in must_call], "required"
        payload["grammar"] = _build_grammar(tools, choice, answer)
        return _extract_calls(self._ask_server(payload), legacy)

    def _ask_server(self, payload: Json) -> Iterator[Json]:
        server, messages, fixed = self._connect(), payload["messages"], payload.pop(LAST_FIXED)
        if messages[0]["role"] == "system":
            messages[0]["content"] += server.family.system_flags
            if server.prompt_cache:
                options = payload.get("chat_template_kwargs", {})
                server.prompt_cache.load(messages[:fixed], options, self.listener)
        with track_prompt_progress("Reading the prompt", self.listener) as follow:
            for event in super()._stream_events(payload):
                follow(event)
                # llama.cpp calls a model by its path, which would reach recordings and traces.
                yield event | {"model": self.model_name}


def start_embedded_model(spec: str, settings: Settings, listener: Listener) -> Model:
    """The model for what follows "local:", fetched and started if need be."""
    weights = fetch_weights(spec, listener)
    server = ensure_server(weights, listener, settings.context_tokens)
    if (settings.context_tokens or 0) > server.context_tokens:
        raise SettingsError(
            f"{weights.name} was trained on {server.context_tokens:,} tokens of context. Set "
            "`context_tokens` no higher."
        )
    cap: dict[str, Any] = {"max_tokens": settings.max_tokens or EMBEDDED_REPLY_TOKENS}
    chat = EmbeddedChat(
        weights=weights,
        context_tokens=settings.context_tokens,
        listener=listener,
        model=weights.name,
        base_url=server.base_url,
        api_key=SecretStr(server.api_key),
        use_responses_api=False,
        # A proxy named in the environment cannot reach this machine's loopback.
        http_client=openai.DefaultHttpxClient(trust_env=False),
        default_headers={"Connection": "close"},  # llama.cpp drops a streamed connection.
        extra_body={"chat_template_kwargs": {"enable_thinking": False}, **settings.model_options},
        temperature=settings.temperature,
        max_retries=0,
        **cap,
    )
    return Model(
        chat=chat,
        name=f"local:{weights.name}",
        place="The embedded model's server",
        secrets=(server.api_key,),
        context_tokens=settings.context_tokens or server.context_tokens,
        speaks_openai=True,
        embedded=True,
        guided=server.parameters <= _SMALL_PARAMETERS,
        slots=server.slots,
    )


def _flatten_message(message: Json) -> Json:
    text = text_of(message.get("content"))
    if message["role"] in ("tool", "function"):
        return {"role": "user", "content": f"<tool_response>\n{text}\n</tool_response>"}
    calls = [call["function"] for call in message.get("tool_calls", ())]
    for call in calls or filter(None, [message.get("function_call")]):
        text += f'{_OPEN}{{"name": "{call["name"]}", "arguments": {call["arguments"]}}}{_CLOSE}'
    return {"role": message["role"], "content": text}


def _add_tools(messages: list[Json], tools: list[Json]) -> list[Json]:
    guide = read_prompt("embedded_tools").replace("{tools}", describe_tools(tools))
    if messages[0]["role"] != "system":
        return [{"role": "system", "content": guide}, *messages]
    return [{"role": "system", "content": f"{messages[0]['content']}\n\n{guide}"}, *messages[1:]]


def _build_grammar(tools: list[Json], choice: Any, answer: str) -> str:
    if isinstance(choice, dict):
        tools = [tool for tool in tools if tool["name"] == choice.get("function", choice)["name"]]
    calls, closing = [], grammar.literal(f"}}{_CLOSE}")
    for tool in tools:
        opening = grammar.literal(f'{_OPEN}{{"name": "{tool["name"]}", "arguments": ')
        calls.append(f"{opening} {grammar.arguments(tool.get('parameters', {}))} {closing}")
    if choice == "none":
        return grammar.build_grammar([answer])
    if choice != "auto":
        return grammar.build_grammar(calls)
    # Allow prose before a call, as a model often announces what it is about to do.
    announced = [f"{_PROSE} {grammar.one_of(calls)}"] if answer == _PROSE else []
    return grammar.build_grammar([*calls, answer, *announced])


def _extract_calls(events: Iterable[Json], legacy: bool) -> Iterator[Json]:
    """Yield the events, turning a call that was written as text into a structured tool call."""
    held, has_spoken = "", False
    for event in events:
        for choice in event.get("choices") or []:
            held += choice["delta"].get("content") or ""
            if not has_spoken:
                held = held.lstrip()  # SmolLM3's template has each reply begin with a line break.
            start = _find_call_start(held)
            said, held = held[:start], held[start:]
            has_spoken |= bool(said)
            call = _parse_call(held, legacy) if held and choice.get("finish_reason") else {}
            choice["delta"] |= call | {"content": said + call.get("content", "")}
        yield event


def _find_call_start(text: str) -> int:
    """Return the index at which a call begins, or may be about to; else the text's length."""
    return next(n for n in range(len(text) + 1) if _OPEN.startswith(text[n : n + len(_OPEN)]))


def _parse_call(text: str, legacy: bool) -> Json:
    try:
        call = json.loads(text.removeprefix(_OPEN).removesuffix(_CLOSE))
    except ValueError:
        return {"content": text}
    arguments = json.dumps(call["arguments"], ensure_ascii=False)
    function = {"name": call["name"], "arguments": arguments}
    if legacy:
        return {"function_call": function}
    call_id = f"call_{secrets.token_hex(6)}"
    return {"tool_calls": [{"index": 0, "id": call_id, "function": function}]}
