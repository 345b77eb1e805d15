"""A turn: one question being answered, with its steps, sources and cost so far."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from langchain_core.messages import AIMessage

from research_assistant.agents import judge as judging
from research_assistant.agents.briefing import Briefing
from research_assistant.agents.output import InvalidValue, OutputType
from research_assistant.agents.parser import Decision, ReplyFinish, action_for, first_of
from research_assistant.agents.reading.reader import with_new_id
from research_assistant.agents.reading.values import Call, Reading
from research_assistant.agents.styles.base import Style
from research_assistant.deadline import Deadline
from research_assistant.events import Event, Listener, ignore
from research_assistant.evidence.ledger import Ledger
from research_assistant.evidence.statements import Statement, statements_of
from research_assistant.models.model import Model
from research_assistant.models.prices import price
from research_assistant.results import (
    PLAN,
    UNUSABLE,
    Answer,
    Fault,
    Origin,
    Source,
    Status,
    Step,
    Usage,
    Verdict,
)
from research_assistant.tools.base import ResearchTool, ToolResult

if TYPE_CHECKING:
    from research_assistant.agents.agent import ResearchAgent
    from research_assistant.agents.request import Request
    from research_assistant.agents.validators import Validator

CUT_OFF_ERROR = "The model's replies were cut off at the length limit. Raise `max_tokens`."
_JUDGED_AT_ONCE = 8


class Stopped(Exception):
    """The question ends here, unanswered, with this status and this reason."""

    def __init__(self, status: Status, error: str, text: str = "") -> None:
        super().__init__(error)
        self.status, self.error, self.text = status, error, text


@dataclass(frozen=True)
class Outcome:
    """How one tool call went."""

    result: ToolResult
    fault: Fault | None = None
    seconds: float = 0.0
    from_code: bool = False


@dataclass(frozen=True, kw_only=True)
class Move:
    """What a guide does next. With neither calls nor an answer, it lets the model lead."""

    calls: tuple[Call, ...] = ()
    answer: str | None = None
    first_tools: tuple[str, ...] = ()
    """The tools of which the model must then call one."""


@dataclass(kw_only=True)
class Turn:
    """The state of one question.

    All that it gets from outside comes through `read_briefing`, `next_move`, `ask_model`,
    `start_call` and `ask_judge`, so a subclass can record or replay it.
    """

    question: str
    agent: ResearchAgent
    style: Style
    """The agent's style, or the copy of it that keeps state for this question."""
    tools: dict[str, ResearchTool] = field(default_factory=dict)
    deadline: Deadline = field(default_factory=Deadline.current)
    listener: Listener = ignore
    streaming: bool = False
    add_files: Callable[[Briefing, str], Briefing] = lambda briefing, question: briefing
    """Adds to the briefing what this conversation's files say about the question."""
    origin: Origin = field(default_factory=Origin)
    ledger: Ledger = field(default_factory=Ledger)
    """The sources of the conversation's earlier turns."""
    validators: list[Validator] = field(default_factory=list)
    """Those that may still send an answer back."""
    output: OutputType | None = None
    invalid_values: int = 0
    """How many answers have been sent back for not being of that type."""
    given: tuple[Source, ...] = ()
    """Passages that are shown with the question."""
    judge: Callable[[], Model] | None = None
    verdicts: dict[str, Verdict | None] = field(default_factory=dict)
    """The judge's so far, so that a repaired answer pays only for its new sentences."""
    guide: Iterator[Move] | None = None
    """The moves of a small model's guide, for as long as it leads."""
    first_tools: tuple[str, ...] = ()
    """Until a call has succeeded, the model must call one of these."""
    streamed: bool = False
    """Whether the guide's answer is a reply that the listener has already had."""
    must_answer: bool = False
    """Whether the model's next reply may call no tool."""
    draft: Answer | None = None
    """An answer that was sent back, and that stands if no better one comes."""
    iterations: int = 0
    """The replies that count towards `max_steps`."""
    cut_offs: int = 0
    repairs: int = 0
    steps: list[Step] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    """Each step's."""
    sources: list[Source] = field(default_factory=list)
    artifacts: list[Path] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    last_reply: AIMessage | None = None
    direct_result: str | None = None
    """The result of a tool with `return_direct`, which is the answer."""

    briefing: Briefing = field(default=Briefing(text="", schema=""))
    """Empty until `brief` has been called."""

    def __post_init__(self) -> None:
        self._started = time.monotonic()
        self.given = tuple(map(self._numbered, self.given))

    def brief(self) -> None:
        """Read the briefing, once and within the question's time."""
        if not self.briefing.text:
            with self.deadline.applied():
                self.briefing = self.read_briefing()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started - self.deadline.paused_seconds

    def read_briefing(self) -> Briefing:
        """What the model is told of its surroundings. It is fixed, so the prompt stays cached."""
        briefing = self.add_files(self.agent.brief(), self.question)
        if self.given:
            briefing = replace(briefing, hint=f"{ToolResult(sources=self.given).text}\n\n")
        return briefing

    def follow(self, moves: Iterator[Move]) -> None:
        """Let a guide lead."""
        self.guide = moves

    def guided_decision(self) -> Decision | None:
        """The guide's next calls, or its answer. None once the model leads."""
        if self.guide is None or self.must_answer:
            self.guide = None
            return None
        move = self.next_move()
        if move.calls:
            calls = tuple(with_new_id(call, ()) for call in move.calls)
            reply, reading = AIMessage(""), Reading(calls=calls)
            return [action_for(call, reply, reading, self.style) for call in calls]
        self.guide, self.first_tools = None, move.first_tools
        if (text := move.answer) is None:
            return None
        if self.streaming and not (self.streamed or self.withholds(text)):
            self.listener(Event(kind="token", text=text))
        reply, reading = AIMessage(text), Reading(answer=text)
        return ReplyFinish(return_values={"output": text}, log=text, reply=reply, reading=reading)

    def next_move(self) -> Move:
        """Let the guide work up to its next move."""
        assert self.guide is not None
        with self.deadline.applied():
            return next(self.guide)

    def ask_model(self, request: Request) -> Decision:
        """Get the model's next reply."""
        return self._counted(request.send())

    def start_call(self, call: Call, start: Callable[[], Future[Outcome]]) -> Future[Outcome]:
        """Begin a tool call."""
        return start()

    def ask_judge(self, statements: Sequence[Statement]) -> list[AIMessage | None]:
        """The judge's reply on each sentence; None where there is none."""
        if not (self.judge and statements) or self.deadline.expired:
            return [None] * len(statements)
        model = self.judge()
        prompts = [judging.prompt_for(statement, model) for statement in statements]
        replies = judging.ask_judge(model, prompts, self.deadline)
        for reply in filter(None, replies):
            self._bill(model, reply)
        return replies

    def judged(self, answer: Answer, max_cost: float | None) -> Answer:
        """The answer, with a check for each cited sentence on which the judge gives a verdict."""
        cited = [statement for statement in statements_of(answer) if statement.cited]
        new = list({s.text: s for s in cited if s.text not in self.verdicts}.values())
        at_once = 1 if max_cost else _JUDGED_AT_ONCE
        for some in (new[start : start + at_once] for start in range(0, len(new), at_once)):
            if max_cost and (self.usage.cost or 0) >= max_cost:
                break
            verdicts = map(judging.read_verdict, self.ask_judge(some))
            self.verdicts |= zip((statement.text for statement in some), verdicts, strict=True)
        checks = [judging.statement_check(s, v) for s in cited if (v := self.verdicts.get(s.text))]
        every = sorted([*checks, *answer.checks], key=lambda check: check.start)
        return replace(answer, checks=tuple(every), usage=self.usage, seconds=self.seconds)

    def add_step(self, call: Call, outcome: Outcome) -> Step:
        """Number a call's sources and report it, marked if an earlier step was just the same."""
        result = replace(outcome.result, sources=tuple(map(self._numbered, outcome.result.sources)))
        step = Step(
            tool=call.tool or UNUSABLE,
            args=call.args,
            observation=result.text,
            failed=result.failed,
            fault=outcome.fault,
            seconds=outcome.seconds,
            from_code=outcome.from_code,
        )
        same = (step.tool, step.args, step.observation)
        sent_back = step.fault in ("format", "evidence")
        is_own_call = not (sent_back or step.from_code or step.tool == PLAN)
        if is_own_call and any(
            (earlier.tool, earlier.args, earlier.observation) == same for earlier in self.steps
        ):
            step = replace(step, fault="loop")
        self.steps.append(step)
        self.results.append(result)
        self.artifacts += [path for path in result.artifacts if path not in self.artifacts]
        self.listener(
            Event(kind="tool_end", tool=step.tool, args=step.args, text=step.observation, step=step)
        )
        return step

    def withholds(self, text: str) -> bool:
        """Whether an answer that starts so is kept from the stream, as it may be sent back."""
        return bool(self.draft) or any(each.may_object(text, self) for each in self.validators)

    def answer(self, status: Status, text: str = "", error: str | None = None) -> Answer:
        """The turn so far as an `Answer`, not yet checked."""
        if self.draft and status != "answered":  # A repair that fails loses nothing.
            status, text, error = "answered", self.draft.text, None
        value = None
        if self.output and status == "answered":
            try:
                value = self.output.read(text)
            except InvalidValue as problem:
                status, error = "invalid", f"The answer is not {self.output.form}: {problem}."
                if self.draft:
                    return self.answer(status)
        return Answer(
            question=self.question,
            text=text,
            value=value,
            status=status,
            error=error,
            steps=tuple(self.steps),
            sources=tuple(self.sources),
            artifacts=tuple(self.artifacts),
            usage=self.usage,
            repairs=self.repairs,
            seconds=self.seconds,
            style=self.style.name,
            model=self.agent.model.name,
            origin=self.origin,
        )

    def finish(self, answer: Answer) -> Answer:
        """End the turn with this answer."""
        return answer

    def _counted(self, decision: Decision) -> Decision:
        reply, reading = first_of(decision).reply, first_of(decision).reading
        self.last_reply = reply
        if reading.plan:
            self.listener(Event(kind="tool_start", tool=PLAN))
            self.add_step(Call(PLAN, {}), Outcome(ToolResult(note=reading.plan)))
        problems = [reading.problem and not reading.interim, *(c.problem for c in reading.calls)]
        self.repairs += reading.repaired or any(problems)
        self._bill(self.agent.model, reply)
        return decision

    def _bill(self, model: Model, reply: AIMessage) -> None:
        """Add a reply to the usage. Beside a paid model, the embedded one counts as free."""
        used, so_far = reply.usage_metadata, self.usage
        cost = 0.0 if model.embedded and so_far.cost else price(model, reply)
        free_so_far = not so_far.requests or self.agent.model.embedded
        known = cost is not None and (so_far.cost is not None or free_so_far)
        self.usage = Usage(
            requests=so_far.requests + 1,
            input_tokens=so_far.input_tokens + (used["input_tokens"] if used else 0),
            output_tokens=so_far.output_tokens + (used["output_tokens"] if used else 0),
            cost=(so_far.cost or 0) + (cost or 0) if known else None,
        )

    def _numbered(self, source: Source) -> Source:
        numbered = self.ledger.numbered(source, self.sources)
        if numbered not in self.sources:
            self.sources.append(numbered)
        return numbered
