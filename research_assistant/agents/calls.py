"""Running the calls of one reply: those with effects in order, the others side by side."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future

from langchain_core.callbacks import BaseCallbackManager

from research_assistant import waiting
from research_assistant.agents.parser import UNUSABLE
from research_assistant.agents.reading.values import Call
from research_assistant.agents.turn import Turn
from research_assistant.events import Event
from research_assistant.results import Fault, Step
from research_assistant.tools.base import ResearchTool, ToolResult

Tools = Mapping[str, ResearchTool]
Outcome = tuple[Step, ToolResult]

_AT_ONCE = 8
_GRACE_SECONDS = 5.0
"""A tool ends its own work at `tool_timeout`, and gets this much longer to say what happened."""


def run_calls(
    calls: Sequence[Call], tools: Tools, turn: Turn, callbacks: BaseCallbackManager | None
) -> Iterator[Step]:
    """Exactly one step for each call, in order. A call that the question's time ends is one too."""
    for group in _groups(calls, tools):
        started = time.monotonic()
        running = [(call, _start(call, tools, turn, callbacks)) for call in group]
        for call, future in running:
            yield report(turn, *_outcome(call, future, tools, turn, started))
        if turn.deadline.expired:
            raise waiting.Expired


def report(turn: Turn, step: Step, result: ToolResult) -> Step:
    step = turn.keep(step, result)
    turn.listener(
        Event(kind="tool_end", tool=step.tool, args=step.args, text=step.observation, step=step)
    )
    return step


def reject(turn: Turn, problem: str) -> Step:
    """The failed step of a reply that named no tool."""
    turn.listener(Event(kind="tool_start", tool=UNUSABLE))
    return report(turn, *_failed(Call(UNUSABLE, {}), problem, "format"))


def _groups(calls: Sequence[Call], tools: Tools) -> Iterator[list[Call]]:
    group: list[Call] = []
    for call in calls:
        alone = not call.problem and tools[call.tool].has_effects(call.args)
        if alone or len(group) == _AT_ONCE:
            yield group
            group = []
        group.append(call)
        if alone:
            yield group
            group = []
    yield group


def _start(
    call: Call, tools: Tools, turn: Turn, callbacks: BaseCallbackManager | None
) -> Future[Outcome] | None:
    turn.listener(Event(kind="tool_start", tool=call.tool or UNUSABLE, args=call.args))
    if call.problem:
        return None
    return waiting.start(lambda: _run(call, tools[call.tool], callbacks), turn.deadline)


def _run(call: Call, tool: ResearchTool, callbacks: BaseCallbackManager | None) -> Outcome:
    started = time.monotonic()
    message = tool.run(dict(call.args), callbacks=callbacks, tool_call_id=call.id)
    result = message.artifact or ToolResult(note=message.content, failed=True)
    fault: Fault | None = None
    if result.failed:
        fault = "tool" if message.artifact else "arguments"
    return _step(call, result, fault, time.monotonic() - started), result


def _outcome(
    call: Call, future: Future[Outcome] | None, tools: Tools, turn: Turn, started: float
) -> Outcome:
    if future is None:
        return _failed(call, call.problem, "arguments" if call.tool in tools else "format")
    patience = turn.deadline.within(tools[call.tool].time_limit + _GRACE_SECONDS)
    try:
        return waiting.finish(future, patience)
    except waiting.Expired:
        return _failed(
            call, "The time ran out before it finished.", "tool", time.monotonic() - started
        )


def _failed(call: Call, problem: str, fault: Fault, seconds: float = 0.0) -> Outcome:
    result = ToolResult.failure(problem)
    return _step(call, result, fault, seconds), result


def _step(call: Call, result: ToolResult, fault: Fault | None, seconds: float) -> Step:
    return Step(
        tool=call.tool or UNUSABLE,
        args=call.args,
        observation=result.text,
        failed=result.failed,
        fault=fault,
        seconds=seconds,
    )
