"""One question being answered: what has happened so far, and what it has cost."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage

from research_assistant.agents.briefing import Briefing
from research_assistant.agents.styles.base import Round
from research_assistant.agents.tape import Outcome, Tape
from research_assistant.deadline import Deadline
from research_assistant.events import Listener
from research_assistant.evidence.ledger import Ledger
from research_assistant.models.model import Model
from research_assistant.models.prices import price
from research_assistant.results import Answer, Source, Status, Step, Usage
from research_assistant.settings import Verify
from research_assistant.tools.base import ToolResult


@dataclass(kw_only=True)
class Turn:
    question: str
    style: str
    model: Model
    briefing: Briefing
    """Fixed for the turn, so that the prompt's start stays the same."""
    deadline: Deadline
    listener: Listener
    streaming: bool
    tape: Tape
    ledger: Ledger
    verify: Verify
    given: str
    """What the model was told besides questions and results. Its numbers are no claims."""
    draft: Answer | None = None
    """An answer that was sent back to be repaired."""
    pretends: Callable[[str], bool] | None = None
    """Whether an answer only pretends to do the work; None once that is not asked any more."""
    sent_back: int = 0
    """How many of the rounds were answers, which are not steps."""
    rounds: list[Round] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    artifacts: list[Path] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    repairs: int = 0
    last_reply: AIMessage | None = None
    last_result: ToolResult = field(default_factory=ToolResult)
    started: float = field(default_factory=time.monotonic)

    def count(self, reply: AIMessage) -> None:
        """Add a reply to the bill."""
        self.last_reply = reply
        used, so_far = reply.usage_metadata, self.usage
        cost = price(self.model, reply)
        known = cost is not None and (so_far.cost is not None or not so_far.requests)
        self.usage = Usage(
            requests=so_far.requests + 1,
            input_tokens=so_far.input_tokens + (used["input_tokens"] if used else 0),
            output_tokens=so_far.output_tokens + (used["output_tokens"] if used else 0),
            cost=(so_far.cost or 0) + (cost or 0) if known else None,
        )

    def keep(self, tool: str, args: Mapping[str, Any], outcome: Outcome) -> Step:
        """Add a step, marked if an earlier one was just the same."""
        result = replace(outcome.result, sources=tuple(map(self._note, outcome.result.sources)))
        step = Step(
            tool=tool,
            args=args,
            observation=result.text,
            failed=result.failed,
            fault=outcome.fault,
            seconds=outcome.seconds,
        )
        same = (step.tool, step.args, step.observation)
        if step.fault != "format" and any(
            (earlier.tool, earlier.args, earlier.observation) == same for earlier in self.steps
        ):
            step = replace(step, fault="loop")
        self.steps.append(step)
        self.last_result = outcome.result
        self.artifacts += [path for path in result.artifacts if path not in self.artifacts]
        return step

    def answer(self, status: Status, text: str = "", error: str | None = None) -> Answer:
        if status != "answered":
            self.tape.keep_failure(status, error)
        if self.draft and status != "answered":  # A repair that fails loses nothing.
            status, text, error = "answered", self.draft.text, None
        answer = Answer(
            question=self.question,
            text=text,
            status=status,
            error=error,
            steps=tuple(self.steps),
            sources=tuple(self.sources),
            artifacts=tuple(self.artifacts),
            usage=self.usage,
            repairs=self.repairs,
            seconds=time.monotonic() - self.started - self.deadline.paused_seconds,
            style=self.style,
            model=self.model.name,
        )
        return self.ledger.checked(answer, self.given) if text and self.verify != "off" else answer

    def _note(self, source: Source) -> Source:
        numbered = self.ledger.numbered(source, self.sources)
        if numbered not in self.sources:
            self.sources.append(numbered)
        return numbered
