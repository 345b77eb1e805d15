"""Running the tool calls of one reply: those with effects in order, the others side by side."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from langchain_core.callbacks import Callbacks

from research_assistant.agents.code_calls import CallsFromCode
from research_assistant.agents.decisions import ReplyAction
from research_assistant.agents.pictures import list_pictures
from research_assistant.agents.tool_threads import await_tool, start_tool
from research_assistant.agents.turn import Turn
from research_assistant.events import Event
from research_assistant.results import UNUSABLE, Step
from research_assistant.tools.base import Outcome, ToolResult
from research_assistant.tools.python.tool_functions import NO_FUNCTIONS, PYTHON
from research_assistant.waiting import Expired

_AT_ONCE = 8

Explain = Callable[[ReplyAction], ToolResult]


def run_calls(
    actions: Sequence[ReplyAction], turn: Turn, callbacks: Callbacks, explain: Explain
) -> Iterator[Step]:
    """Exactly one step for each action, in order. `explain` words what was wrong with a reply."""
    first = actions[0]
    thought = turn.read_thought(first.reply, first.reading)
    for group in _group_parallel(actions, turn):
        started, running = time.monotonic(), []
        inner = CallsFromCode(turn, callbacks) if turn.style.calls_from_code or turn.guide else None
        for call in (action.call for action in group):
            turn.listener(Event(kind="tool_start", tool=call.tool or UNUSABLE, args=call.args))
            functions = inner.functions if inner else NO_FUNCTIONS
            start = partial(start_tool, call, turn, callbacks, functions)
            running.append(None if call.problem else turn.traffic.start_call(call, start))
        for action, future in zip(group, running, strict=True):
            call, earlier = action.call, len(turn.results)
            if not future:
                outcome = _refuse(action, turn, explain)
            elif inner and call.tool == PYTHON:
                outcome = inner.serve(future, call, started)
            else:
                outcome = await_tool(future, call, turn, started)
            if len(actions) == 1 and not outcome.fault and turn.tools[call.tool].return_direct:
                turn.direct_result = outcome.result.text
            step = turn.add_step(call, outcome, thought if action is first else "")
            action.pictures = list_pictures(turn.results[earlier:])
            yield step
        if turn.deadline.expired:
            raise Expired


def _refuse(action: ReplyAction, turn: Turn, explain: Explain) -> Outcome:
    """The outcome of an action that cannot run."""
    call, reading = action.call, action.reading
    if not (reading.calls or reading.problem):  # An answer that the checks sent back.
        return Outcome(ToolResult.failure(call.problem), "evidence")
    if call.tool in turn.tools:
        return Outcome(explain(action), "arguments")
    result = explain(action) if reading.problem else ToolResult.failure(call.problem)
    return Outcome(result, "format")


def _group_parallel(actions: Sequence[ReplyAction], turn: Turn) -> Iterator[list[ReplyAction]]:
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
