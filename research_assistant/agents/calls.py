"""Running the tool calls of one reply: those with effects in order, the others side by side."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial

from langchain_core.callbacks import Callbacks

from research_assistant import waiting
from research_assistant.agents.parser import UNUSABLE, ReplyAction
from research_assistant.agents.reading.values import Call
from research_assistant.agents.turn import Outcome, Turn
from research_assistant.events import Event
from research_assistant.results import Fault, Step
from research_assistant.tools.base import ToolResult

_AT_ONCE = 8
_GRACE_SECONDS = 5.0
"""A tool ends its own work at `tool_timeout`, and gets this much longer to say what happened."""


def run_calls(
    actions: Sequence[ReplyAction],
    turn: Turn,
    callbacks: Callbacks,
    explain: Callable[[ReplyAction], Outcome],
) -> Iterator[Step]:
    """Exactly one step for each action, in order. `explain` deals with those that cannot run."""
    for group in _groups(actions, turn):
        started, running = time.monotonic(), []
        for action in group:
            call = action.call
            turn.listener(Event(kind="tool_start", tool=call.tool or UNUSABLE, args=call.args))
            start = partial(_start, call, turn, callbacks)
            running.append(None if call.problem else turn.start_call(call, start))
        for action, future in zip(group, running, strict=True):
            call = action.call
            outcome = _await(future, call, turn, started) if future else explain(action)
            if len(actions) == 1 and not outcome.fault and turn.tools[call.tool].return_direct:
                turn.direct_result = outcome.result.text
            yield turn.add_step(call, outcome)
        if turn.deadline.expired:
            raise waiting.Expired


def _groups(actions: Sequence[ReplyAction], turn: Turn) -> Iterator[list[ReplyAction]]:
    """The actions in runs that may go side by side."""
    group: list[ReplyAction] = []
    for action in actions:
        call = action.call
        alone = not call.problem and turn.tools[call.tool].has_effects(call.args)
        if alone or len(group) == _AT_ONCE:
            yield group
            group = []
        group.append(action)
        if alone:
            yield group
            group = []
    yield group


def _start(call: Call, turn: Turn, callbacks: Callbacks) -> Future[Outcome]:
    tool = turn.tools[call.tool]

    def run() -> Outcome:
        started = time.monotonic()
        message = tool.run(dict(call.args), callbacks=callbacks, tool_call_id=call.id)
        result = message.artifact or ToolResult(note=message.content, failed=True)
        fault: Fault = "tool" if message.artifact else "arguments"
        return Outcome(result, fault if result.failed else None, time.monotonic() - started)

    tool.reserve(turn.deadline)
    return waiting.start(run, turn.deadline)


def _await(future: Future[Outcome], call: Call, turn: Turn, started: float) -> Outcome:
    limit = turn.tools[call.tool].time_limit + _GRACE_SECONDS
    try:
        return waiting.finish(future, turn.deadline.within(limit))
    except waiting.Expired:
        failure = ToolResult.failure("The time ran out before it finished.")
        return Outcome(failure, "tool", time.monotonic() - started)
