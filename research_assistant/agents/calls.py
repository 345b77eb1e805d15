"""Running the calls of one reply: those with effects in order, the others side by side."""

import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future

from langchain_core.callbacks import BaseCallbackManager

from research_assistant import waiting
from research_assistant.agents.parser import UNUSABLE
from research_assistant.agents.reading.values import Call
from research_assistant.agents.tape import Outcome
from research_assistant.agents.turn import Turn
from research_assistant.events import Event
from research_assistant.results import Fault, Step
from research_assistant.tools.base import ResearchTool, ToolResult

Tools = Mapping[str, ResearchTool]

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
        for call, begun in running:
            outcome = (
                begun
                if isinstance(begun, Outcome)
                else _await(begun, tools[call.tool], turn, started)
            )
            if not call.problem:
                turn.tape.keep_outcome(call.tool, outcome)
            yield _report(turn, call, outcome)
        if turn.deadline.expired:
            raise waiting.Expired


def reject(turn: Turn, problem: str, fault: Fault) -> Step:
    """The failed step of a reply that named no tool, and was not taken as the answer."""
    turn.listener(Event(kind="tool_start", tool=UNUSABLE))
    return _report(turn, Call(UNUSABLE, {}), Outcome(ToolResult.failure(problem), fault))


def _report(turn: Turn, call: Call, outcome: Outcome) -> Step:
    step = turn.keep(call.tool or UNUSABLE, call.args, outcome)
    turn.listener(
        Event(kind="tool_end", tool=step.tool, args=step.args, text=step.observation, step=step)
    )
    return step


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
) -> Future[Outcome] | Outcome:
    turn.listener(Event(kind="tool_start", tool=call.tool or UNUSABLE, args=call.args))
    if call.problem:
        fault: Fault = "arguments" if call.tool in tools else "format"
        return Outcome(ToolResult.failure(call.problem), fault)
    if recorded := turn.tape.outcome(call.tool):
        return recorded
    tools[call.tool].reserve(turn.deadline)
    return waiting.start(lambda: _run(call, tools[call.tool], callbacks), turn.deadline)


def _run(call: Call, tool: ResearchTool, callbacks: BaseCallbackManager | None) -> Outcome:
    started = time.monotonic()
    message = tool.run(dict(call.args), callbacks=callbacks, tool_call_id=call.id)
    result = message.artifact or ToolResult(note=message.content, failed=True)
    fault: Fault | None = None
    if result.failed:
        fault = "tool" if message.artifact else "arguments"
    return Outcome(result, fault, time.monotonic() - started)


def _await(future: Future[Outcome], tool: ResearchTool, turn: Turn, started: float) -> Outcome:
    try:
        return waiting.finish(future, turn.deadline.within(tool.time_limit + _GRACE_SECONDS))
    except waiting.Expired:
        failure = ToolResult.failure("The time ran out before it finished.")
        return Outcome(failure, "tool", time.monotonic() - started)
