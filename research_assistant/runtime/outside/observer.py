"""Watching an outside agent through LangChain's callbacks, for its steps, tokens and cost."""

import math
import re
import threading
import time
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any
from uuid import UUID

from langchain_core.agents import AgentAction
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from research_assistant.agents.reading.results import Call, Reading
from research_assistant.agents.reading.thoughts import read_thought
from research_assistant.deadline import Deadline
from research_assistant.models.prices import compute_cost_at
from research_assistant.results import UNSEEN, UNUSABLE, Fault, Step, Usage
from research_assistant.runtime.outside.parts import EMBEDDED
from research_assistant.settings import Settings
from research_assistant.tools.base import ToolResult

_CALL = re.compile(r"^\W{0,4}Action\b|```|<tool>|^\s*\{", re.MULTILINE)

watching: ContextVar["Observer | None"] = ContextVar("observer", default=None)
"""LangChain adds this to the callbacks of all that it runs, even inside a plain function."""
register_configure_hook(watching, inheritable=True)


class Halt(BaseException):
    """Ends an agent's run from a callback. LangChain would log an `Exception`, or retry it."""


class Observer(BaseCallbackHandler):
    """What one run did. It also ends a run that is out of time or money, at its next call."""

    run_inline = True

    def __init__(self, deadline: Deadline, settings: Settings) -> None:
        self._deadline, self._settings, self._lock = deadline, settings, threading.RLock()
        self._steps: dict[object, Step] = {}
        self._started: dict[object, float] = {}
        self._models: dict[UUID, tuple[str, str | None]] = {}
        self._replies: list[Usage] = []
        self._calls: list[ToolCall] = []
        """The calls of the last reply that no tool has taken up."""
        self._thought = ""

    @property
    def has_seen(self) -> bool:
        """Whether the agent was seen to use a model or a tool."""
        return bool(self._models or self._steps)

    @property
    def steps(self) -> tuple[Step, ...]:
        with self._lock:
            return tuple(self._steps.values())

    @property
    def model(self) -> str:
        with self._lock:
            return ", ".join(dict.fromkeys(name for name, _ in self._models.values() if name))

    @property
    def usage(self) -> Usage:
        if not (replies := list(self._replies)):
            return replace(UNSEEN, requests=0) if self._models else UNSEEN
        costs = [reply.cost for reply in replies if reply.cost is not None]
        return Usage(
            requests=len(replies),
            input_tokens=sum(reply.input_tokens for reply in replies),
            output_tokens=sum(reply.output_tokens for reply in replies),
            cost=sum(costs) if len(costs) == len(replies) else None,
        )

    def on_llm_start(self, serialized: Any, prompts: Any, *, run_id: UUID, **more: Any) -> None:
        self._check_limits()
        about = serialized or {}
        fields = {**(more.get("invocation_params") or {}), **about.get("kwargs", {})}
        name = (more.get("metadata") or {}).get("ls_model_name") or fields.get("model_name") or ""
        name = f"local:{name}" if about.get("name") == EMBEDDED else name
        with self._lock:
            self._models[run_id] = name, fields.get("openai_api_base") or fields.get("base_url")

    def on_chat_model_start(self, serialized: Any, messages: Any, **more: Any) -> None:
        with self._lock:  # A call of an unknown tool has no callback, but the model is told of it.
            told = {m.tool_call_id: m for m in messages[0] if isinstance(m, ToolMessage)}
            for call in [call for call in self._calls if call["id"] in told]:
                self._start_step(key := object(), call["name"], call["args"])
                self._end_step(key, told[str(call["id"])], "format")
        self.on_llm_start(serialized, (), **more)

    def on_llm_new_token(self, token: Any, **more: Any) -> None:
        if self._deadline.expired:
            raise Halt

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **more: Any) -> None:
        reply = _find_reply(response)
        name, url = self._models.get(run_id, ("", None))
        cost = compute_cost_at(
            name, url, reply, self._settings.prices, embedded=name.startswith("local:")
        )
        used = reply.usage_metadata
        counts = (used["input_tokens"], used["output_tokens"]) if used else (math.nan, math.nan)
        with self._lock:
            self._replies.append(Usage(input_tokens=counts[0], output_tokens=counts[1], cost=cost))
            self._calls, self._thought = list(reply.tool_calls), _read_thought(reply)

    def on_agent_action(self, action: AgentAction, **more: Any) -> None:
        self._calls = []  # An `AgentExecutor` runs a tool for each, even for one that is unknown.
        if not hasattr(action, "message_log") and action.tool != "_Exception":
            self._thought = _CALL.split(action.log)[0].strip().removeprefix("Thought:").strip()

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **more: Any) -> None:
        self._check_limits()
        name, args = (serialized or {}).get("name", ""), more.get("inputs")
        args = args if isinstance(args, Mapping) else {"input": input_str}
        with self._lock:
            running = (self._steps[key] for key in self._started)
            # Our wrapper around a user's tool calls it again, outside the run's tree.
            if more.get("parent_run_id") or not any(step.tool == name for step in running):
                self._start_step(run_id, name, args)

    def on_tool_end(self, output: Any, *, run_id: UUID, **more: Any) -> None:
        self._end_step(run_id, output, "tool")

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        kind = type(error).__name__
        told = ToolMessage(f"{kind}: {error}", tool_call_id="", status="error")
        self._end_step(run_id, told, "arguments" if kind == "ValidationError" else "tool")

    def _start_step(self, key: object, tool: str, args: Mapping[str, Any]) -> None:
        if call := next((call for call in self._calls if call["name"] == tool), None):
            self._calls.remove(call)
        thought, self._thought, self._started[key] = self._thought, "", time.monotonic()
        unfinished = "The run ended before this call did."
        self._steps[key] = Step(
            tool=tool, args=args, observation=unfinished, failed=True, thought=thought
        )

    def _end_step(self, key: object, output: Any, cause: Fault) -> None:
        """`cause` is the fault to note if the call failed."""
        with self._lock:
            if key not in self._started:
                return
            step, seconds = self._steps[key], time.monotonic() - self._started.pop(key)
            text = str(output.text if isinstance(output, BaseMessage) else output)
            result = getattr(output, "artifact", None)
            failed = result.failed if isinstance(result, ToolResult) else text.startswith("Error: ")
            fault = cause if failed or getattr(output, "status", "") == "error" else None
            if step.tool in ("_Exception", "invalid_tool"):  # An `AgentExecutor`'s stand-ins.
                tool = step.args.get("requested_tool_name", UNUSABLE)
                step, fault = replace(step, tool=tool, args={}), "format"
            self._steps[key] = replace(
                step, observation=text, failed=bool(fault), fault=fault, seconds=seconds
            )

    def _check_limits(self) -> None:
        limit, usage = self._settings.max_cost, self.usage
        if self._deadline.expired or (limit and (self.lacks_price or (usage.cost or 0) >= limit)):
            raise Halt

    @property
    def lacks_price(self) -> bool:
        """Whether a reply had no price, which only the embedded model's may lack."""
        is_free = self.model.startswith("local:")
        return bool(self._replies) and self.usage.cost is None and not is_free


def _find_reply(response: LLMResult) -> AIMessage:
    """The reply as a message, with the count of tokens that an older model puts beside it."""
    first = next((each for group in response.generations for each in group), None)
    reply = getattr(first, "message", None)
    reply = reply if isinstance(reply, AIMessage) else AIMessage(first.text if first else "")
    counts = (response.llm_output or {}).get("token_usage") or {}
    if reply.usage_metadata or not counts.get("prompt_tokens"):
        return reply
    used = {"input_tokens": counts["prompt_tokens"], "output_tokens": counts["completion_tokens"]}
    return reply.model_copy(update={"usage_metadata": used})


def _read_thought(reply: AIMessage) -> str:
    """What the model wrote beside a call: its reasoning, and its text."""
    if not (reply.tool_calls or "function_call" in reply.additional_kwargs):
        return ""
    return read_thought(reply, Reading(calls=(Call("", {}),)))
