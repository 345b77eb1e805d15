"""Counting a turn's requests, tokens and cost."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult

from research_assistant.agents.decisions import Decision, get_first
from research_assistant.agents.parser import LastReply
from research_assistant.agents.reading.results import Call
from research_assistant.agents.turn import Turn
from research_assistant.events import Event
from research_assistant.models.model import Model
from research_assistant.models.prices import compute_cost
from research_assistant.models.unused import note_unused
from research_assistant.results import PLAN, Usage
from research_assistant.tools.base import Outcome, ToolResult


class EveryReply(LastReply):
    """Keeps each reply in one run of the pipeline. A user's runnable may ask several times."""

    def __init__(self) -> None:
        self._replies: list[AIMessage] = []

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        super().on_llm_end(response, **kwargs)
        self._replies.append(self.reply)

    def note_all_but(self, used: AIMessage | None) -> None:
        """Note the replies as unused, except the one that a decision was made from."""
        ids = [reply.id for reply in self._replies]
        if used and ids:
            del self._replies[ids.index(used.id) if used.id in ids else -1]
        for reply in self._replies:
            note_unused(reply)


def count_reply(turn: Turn, decision: Decision) -> None:
    """Add a reply to the turn: its cost, whether it needed repair, and any plan as a step."""
    reply, reading = get_first(decision).reply, get_first(decision).reading
    turn.last_reply = reply
    if reading.plan:
        turn.listener(Event(kind="tool_start", tool=PLAN))
        plan = Outcome(ToolResult(note=reading.plan))
        turn.add_step(Call(PLAN, {}), plan, turn.read_thought(reply, reading))
    problems = [reading.problem and not reading.interim, *(call.problem for call in reading.calls)]
    turn.repairs += reading.repaired or any(problems)
    bill(turn, turn.model, reply)


def bill_unused(
    turn: Turn, model: Model, unused: Sequence[AIMessage], used: AIMessage | None = None
) -> None:
    """Add unused replies. One that broke off before its count had the prompt of the one `used`."""
    for reply in list(unused):  # An abandoned request may still add to it.
        if reply.usage_metadata:
            bill(turn, model, reply)
        elif used:
            prompt = used.usage_metadata and used.usage_metadata | {"output_tokens": 0}
            bill(turn, model, used.model_copy(update={"usage_metadata": prompt}))


def bill(turn: Turn, model: Model, reply: AIMessage) -> None:
    """Add a reply to the turn's usage. Beside a paid model, the embedded one counts as free."""
    used, so_far = reply.usage_metadata, turn.usage
    cost = 0.0 if model.is_free and so_far.cost else compute_cost(model, reply)
    free_so_far = not so_far.requests or turn.model.is_free
    known = cost is not None and (so_far.cost is not None or free_so_far)
    turn.usage = Usage(
        requests=so_far.requests + 1,
        input_tokens=so_far.input_tokens + (used["input_tokens"] if used else 0),
        output_tokens=so_far.output_tokens + (used["output_tokens"] if used else 0),
        cost=(so_far.cost or 0) + (cost or 0) if known else None,
    )
