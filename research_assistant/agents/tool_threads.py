"""Running one tool call on a thread, and waiting for it no longer than its limit."""

import time
from concurrent.futures import Future

from langchain_core.callbacks import Callbacks

from research_assistant import waiting
from research_assistant.agents.reading.results import Call
from research_assistant.agents.turn import Turn
from research_assistant.results import Fault
from research_assistant.tools.base import Outcome, ToolResult, called_from_code
from research_assistant.tools.python.tool_functions import NO_FUNCTIONS, Functions, offered

OUT_OF_TIME = ToolResult.failure("The time ran out before it finished.")

_GRACE_SECONDS = 5.0
"""A tool ends its own work at `tool_timeout`, and gets this much longer to say what happened."""


def start_tool(
    call: Call,
    turn: Turn,
    callbacks: Callbacks,
    functions: Functions = NO_FUNCTIONS,
    from_code: bool = False,
) -> Future[Outcome]:
    """Begin a call. If it runs Python, the code can call `functions`."""
    tool = turn.tools[call.tool]

    def run() -> Outcome:
        started = time.monotonic()
        called_from_code.set(from_code)
        offered.set(functions)
        message = tool.run(dict(call.args), callbacks=callbacks, tool_call_id=call.id)
        result = message.artifact or ToolResult(note=message.content, failed=True)
        fault: Fault = "tool" if message.artifact else "arguments"
        return Outcome(result, fault if result.failed else None, time.monotonic() - started)

    tool.reserve(turn.deadline)
    return waiting.start(run, turn.deadline)


def await_tool(future: Future[Outcome], call: Call, turn: Turn, started: float) -> Outcome:
    limit = turn.tools[call.tool].time_limit + _GRACE_SECONDS
    try:
        return waiting.finish(future, turn.deadline.within(limit))
    except waiting.Expired:
        return Outcome(OUT_OF_TIME, "tool", time.monotonic() - started)
