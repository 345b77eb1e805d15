"""The tool calls that the model's Python code makes, each of which is a step of its own."""

import queue
import re
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langchain_core.callbacks import Callbacks

from research_assistant import waiting
from research_assistant.agents.reading.replies import ensure_unique_id
from research_assistant.agents.reading.results import Call
from research_assistant.agents.tool_threads import OUT_OF_TIME, await_tool, start_tool
from research_assistant.agents.turn import Turn
from research_assistant.deadline import POLL_SECONDS
from research_assistant.events import Event
from research_assistant.results import Step
from research_assistant.tools.base import Outcome, ToolResult
from research_assistant.tools.python.tool_functions import Functions

MOST_CALLS_FROM_CODE = 200

_NAMED_SOURCES = 20
_NUMBER = re.compile(r"\[\d+\]")


class CallsFromCode:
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
        outcome = await_tool(code, call, self._turn, started)
        # Code gets rows as a DataFrame, without the number that they are cited by.
        unseen = [
            f"{step.tool} gave {number[0]}"
            for step in self._steps
            if (number := _NUMBER.match(step.observation)) and number[0] not in outcome.result.text
        ]
        cited = f"Sources: {', '.join(dict.fromkeys(unseen[:_NAMED_SOURCES]))}."
        if not unseen or self._turn.model.guided:
            return outcome
        note = f"{cited}\n{outcome.result.note}".rstrip()
        return replace(outcome, result=replace(outcome.result, note=note))

    def _ask(self, name: str, args: dict[str, Any]) -> ToolResult:
        result: Future[ToolResult] = Future()
        self._asked.put((Call(name, args), result))
        try:
            return waiting.finish(result, self._turn.deadline)
        except waiting.Expired:
            return OUT_OF_TIME

    def _run(self, call: Call) -> ToolResult:
        turn = self._turn
        if len(self._steps) >= MOST_CALLS_FROM_CODE:
            return ToolResult.failure(f"One block may make only {MOST_CALLS_FROM_CODE} calls.")
        call = ensure_unique_id(turn.toolbox.fit(call, as_json=False)[0], ())
        turn.listener(Event(kind="tool_start", tool=call.tool, args=call.args))
        outcome = Outcome(ToolResult.failure(call.problem), "arguments")
        if not call.problem:
            running = start_tool(call, turn, self._callbacks, from_code=True)
            outcome = await_tool(running, call, turn, time.monotonic())
        self._steps.append(step := turn.add_step(call, replace(outcome, from_code=True)))
        return ToolResult(note=step.observation, failed=step.failed, value=outcome.result.value)
