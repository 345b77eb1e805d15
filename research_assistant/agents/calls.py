"""Running the tool calls of one reply: those with effects in order, the others side by side."""

import queue
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.callbacks import Callbacks

from research_assistant import waiting
from research_assistant.agents.parser import ReplyAction
from research_assistant.agents.reading.reader import with_new_id
from research_assistant.agents.reading.values import Call
from research_assistant.agents.turn import Outcome, Turn
from research_assistant.deadline import POLL_SECONDS
from research_assistant.events import Event
from research_assistant.results import UNUSABLE, Fault, Step
from research_assistant.tools.base import ToolResult, called_from_code
from research_assistant.tools.python.functions import NO_FUNCTIONS, PYTHON, Functions, offered

MOST_CALLS_FROM_CODE = 200

_AT_ONCE = 8
_NAMED_SOURCES = 20
_NUMBER = re.compile(r"\[\d+\]")
_OUT_OF_TIME = ToolResult.failure("The time ran out before it finished.")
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
        inner = (
            _CallsFromCode(turn, callbacks) if turn.style.calls_from_code or turn.guide else None
        )
        for action in group:
            call = action.call
            turn.listener(Event(kind="tool_start", tool=call.tool or UNUSABLE, args=call.args))
            start = partial(_start, call, turn, callbacks, inner)
            running.append(None if call.problem else turn.start_call(call, start))
        for action, future in zip(group, running, strict=True):
            call = action.call
            if future and inner and call.tool == PYTHON:
                outcome = inner.serve(future, call, started)
            else:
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


class _CallsFromCode:
    """The calls that one block of code makes. Each is run as a step, by the executor's thread."""

    def __init__(self, turn: Turn, callbacks: Callbacks) -> None:
        self._turn, self._callbacks = turn, callbacks
        self._asked: queue.SimpleQueue[tuple[Call, Future[ToolResult]] | None] = queue.SimpleQueue()
        self._steps: list[Step] = []
        self.functions = Functions(turn.tools, self._ask)

    def serve(self, code: Future[Outcome], call: Call, started: float) -> Outcome:
        """Run the calls until the code has ended, and give its outcome."""
        code.add_done_callback(lambda _: self._asked.put(None))
        while not (code.done() or self._turn.deadline.expired):
            with suppress(queue.Empty):
                if asked := self._asked.get(timeout=POLL_SECONDS):
                    asked[1].set_result(self._run(asked[0]))
        outcome = _await(code, call, self._turn, started)
        # A DataFrame has no place for its source's number.
        unseen = [
            f"{step.tool} gave {number[0]}"
            for step in self._steps
            if (number := _NUMBER.match(step.observation)) and number[0] not in outcome.result.text
        ]
        cited = f"Sources: {', '.join(dict.fromkeys(unseen[:_NAMED_SOURCES]))}."
        if not (unseen and self._turn.agent.guidance.cites):
            return outcome
        note = f"{cited}\n{outcome.result.note}".rstrip()
        return replace(outcome, result=replace(outcome.result, note=note))

    def _ask(self, name: str, args: dict[str, Any]) -> ToolResult:
        result: Future[ToolResult] = Future()
        self._asked.put((Call(name, args), result))
        try:
            return waiting.finish(result, self._turn.deadline)
        except waiting.Expired:
            return _OUT_OF_TIME

    def _run(self, call: Call) -> ToolResult:
        turn = self._turn
        if len(self._steps) >= MOST_CALLS_FROM_CODE:
            return ToolResult.failure(f"One block may make only {MOST_CALLS_FROM_CODE} calls.")
        call = with_new_id(turn.agent.toolbox.fit(call, as_json=False)[0], ())
        turn.listener(Event(kind="tool_start", tool=call.tool, args=call.args))
        outcome = Outcome(ToolResult.failure(call.problem), "arguments")
        if not call.problem:
            running = _start(call, turn, self._callbacks, from_code=True)
            outcome = _await(running, call, turn, time.monotonic())
        self._steps.append(step := turn.add_step(call, replace(outcome, from_code=True)))
        return ToolResult(note=step.observation, failed=step.failed, value=outcome.result.value)


def _start(
    call: Call,
    turn: Turn,
    callbacks: Callbacks,
    inner: _CallsFromCode | None = None,
    from_code: bool = False,
) -> Future[Outcome]:
    tool = turn.tools[call.tool]

    def run() -> Outcome:
        started = time.monotonic()
        called_from_code.set(from_code)
        offered.set(inner.functions if inner else NO_FUNCTIONS)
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
        return Outcome(_OUT_OF_TIME, "tool", time.monotonic() - started)
