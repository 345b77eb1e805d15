"""Recording the traffic of questions to a file, and replaying it with no model or tools.

The executor makes each question's `Turn` with its `new_turn`, and that is the only seam.
`RecordingSession.new_turn` gives turns that record or replay; a live question never comes here.
"""

from __future__ import annotations

import hashlib
import json
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage

from research_assistant.agents.briefing import Briefing
from research_assistant.agents.parser import Decision, first_of
from research_assistant.agents.reading.values import Call
from research_assistant.agents.recording import codec
from research_assistant.agents.recording.file import Json, Recorder, Recording, RunKey
from research_assistant.agents.request import Request
from research_assistant.agents.turn import Move, Outcome, Stopped, Turn
from research_assistant.agents.validators import Validator
from research_assistant.errors import ReplayError, StyleError
from research_assistant.events import Event
from research_assistant.evidence.statements import Statement
from research_assistant.prompts import read_prompt
from research_assistant.results import Answer, Status, Step

_LACKING = "lacking"
"""The failure of a style that the server does not have."""


@dataclass(frozen=True, kw_only=True)
class RecordingSession:
    """One conversation's use of a recording."""

    file: Recorder | Recording
    key: RunKey
    """What the keys of its questions have in common."""
    own_model: bool
    """Whether the model is the assistant's, and not one of a comparison's."""
    outputs: Path
    secrets: Sequence[str]
    finished: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How often each question has been answered in each style."""

    def new_turn(self, **fields: Any) -> Turn:
        question, style = fields["question"], fields["style"].name
        occurrence = self.key.occurrence + self.finished[question, style]
        key = replace(self.key, question=question, style=style, occurrence=occurrence)
        if isinstance(self.file, Recorder):
            return _RecordedTurn(session=self, key=key, file=self.file, **fields)
        traffic = self.file.traffic(key)
        return _ReplayedTurn(session=self, traffic=traffic, name=self.file.path.name, **fields)


@dataclass(kw_only=True)
class _RecordedTurn(Turn):
    """A live turn that notes its replies and results, and writes them out when it ends."""

    session: RecordingSession
    key: RunKey
    file: Recorder
    traffic: Json = field(default_factory=lambda: {"replies": [], "calls": []})

    def next_move(self) -> Move:
        """A move is kept as it was made, as it also depends on files that a replay cannot see."""
        note: Json = {}
        try:
            move = super().next_move()
            note["move"] = codec.encode_move(move)
            return move
        except Stopped as stop:
            note["stop"] = [stop.status, stop.error, stop.text]
            raise
        finally:
            note |= {"replies": self.traffic["replies"], "repairs": self.repairs}
            self.traffic.setdefault("moves", []).append(note)
            self.traffic["replies"] = []

    def ask_model(self, request: Request) -> Decision:
        prompt = _digest(request)
        try:
            decision = super().ask_model(request)
        except StyleError as lack:  # A comparison goes on past it, so its replay must too.
            self.traffic["failure"] = {"status": _LACKING, "error": str(lack)}
            self._write(super().answer("error"))
            raise
        reply = codec.encode_reply(first_of(decision).reply)
        self.traffic["replies"].append({"prompt": prompt, "reply": reply})
        return decision

    def ask_judge(self, statements: Sequence[Statement]) -> list[AIMessage | None]:
        replies = super().ask_judge(statements)
        for statement, reply in zip(statements, replies, strict=True):
            if reply:
                self.traffic.setdefault("judge", {})[statement.text] = codec.encode_reply(reply)
        return replies

    def add_step(self, call: Call, outcome: Outcome) -> Step:
        if outcome.from_code or (call.id and not call.problem):  # A plan has no id.
            result = codec.encode_result(outcome.result, self.session.outputs)
            facts = {"tool": call.tool, "fault": outcome.fault, "seconds": outcome.seconds}
            facts |= {"args_from_code": call.args} if outcome.from_code else {}
            self.traffic["calls"].append(facts | {"result": result})
        return super().add_step(call, outcome)

    def answer(self, status: Status, text: str = "", error: str | None = None) -> Answer:
        if status not in ("answered", "invalid"):
            self.traffic["failure"] = {"status": status, "error": error}
        return super().answer(status, text, error)

    def finish(self, answer: Answer) -> Answer:
        self._write(answer)
        self.session.finished[answer.question, answer.style] += 1
        return answer

    def _write(self, answer: Answer) -> None:
        model, definitions = self.agent.model, self.agent.toolbox.definitions
        line = {
            "model": codec.encode_model(model),
            "own_model": self.session.own_model,
            "tools": [
                definitions[name] | {"return_direct": tool.return_direct}
                for name, tool in self.tools.items()
            ],
            "briefing": {n: getattr(self.briefing, n) for n in ("text", "schema", "variables")},
            "hint": self.briefing.hint,
            **self.traffic,
            "ending": {"seconds": answer.seconds, "cost": answer.usage.cost},
        }
        self.file.add(self.key, line, [*self.session.secrets, *model.secrets])


@dataclass
class _SentBack(Validator):
    """Sends back an answer that came before any call, where a version 2 line goes on after it."""

    replies: list[Json]

    def objection(self, answer: Answer, turn: Turn) -> str | None:
        return read_prompt("unrun") if self.may_object(answer.text, turn) else None

    def may_object(self, text: str, turn: Turn) -> bool:
        return bool(self.replies) and not turn.sources


@dataclass(kw_only=True)
class _ReplayedTurn(Turn):
    """A turn whose replies and results come from one line of a recording."""

    session: RecordingSession
    traffic: Json
    name: str

    def __post_init__(self) -> None:
        super().__post_init__()
        self.judge = (lambda: self.agent.model) if "judge" in self.traffic else None
        if self.tools and "version" not in self.traffic:
            self.validators.append(_SentBack(self.traffic["replies"]))

    def follow(self, moves: Iterator[Move]) -> None:
        self.guide = iter(()) if "moves" in self.traffic else None

    def next_move(self) -> Move:
        recorded = self._next("moves")
        for each in recorded["replies"]:
            self._bill(self.agent.model, codec.decode_reply(each["reply"]))
        self.repairs = recorded["repairs"]
        if "stop" in recorded:
            raise Stopped(*recorded["stop"])
        return codec.decode_move(recorded["move"]) if "move" in recorded else self.next_move()

    def read_briefing(self) -> Briefing:
        return Briefing(**self.traffic["briefing"], hint=self.traffic.get("hint", ""))

    def ask_model(self, request: Request) -> Decision:
        recorded = self._next("replies")
        if recorded["prompt"] != _digest(request):
            warnings.warn(
                f"The prompt has changed since `{self.name}` was recorded. Its replies are "
                "replayed, but the model might answer otherwise now.",
                stacklevel=1,
            )
        return self._counted(request.parse(codec.decode_reply(recorded["reply"])))

    def start_call(self, call: Call, start: Callable[[], Future[Outcome]]) -> Future[Outcome]:
        while "args_from_code" in (recorded := self._next("calls")):
            inner = Call(recorded["tool"], recorded["args_from_code"])
            self.listener(Event(kind="tool_start", tool=inner.tool, args=inner.args))
            self.add_step(inner, replace(self._outcome(recorded), from_code=True))
        if recorded["tool"] != call.tool:
            raise self._missing()
        future: Future[Outcome] = Future()
        future.set_result(self._outcome(recorded))
        return future

    def ask_judge(self, statements: Sequence[Statement]) -> list[AIMessage | None]:
        recorded = (self.traffic["judge"].get(statement.text) for statement in statements)
        replies = [codec.decode_reply(fields) if fields else None for fields in recorded]
        for reply in filter(None, replies):
            self._bill(self.agent.model, reply)  # `finish` puts in the cost that was recorded.
        return replies

    def _outcome(self, recorded: Json) -> Outcome:
        result = codec.decode_result(recorded["result"], self.session.outputs)
        return Outcome(result, recorded["fault"], recorded["seconds"])

    def finish(self, answer: Answer) -> Answer:
        """The answer, with the time and the prices of the day that it was recorded."""
        self.session.finished[answer.question, answer.style] += 1
        ending, model = self.traffic["ending"], self.traffic["model"]["name"]
        usage = replace(answer.usage, cost=ending["cost"])
        return replace(answer, seconds=ending["seconds"], usage=usage, model=model)

    def _next(self, part: str) -> Any:
        if self.traffic[part]:
            return self.traffic[part].pop(0)
        failure = self.traffic.get("failure", {})
        if failure.get("status") == _LACKING:
            raise StyleError(failure["error"])
        if failure.get("status") in ("timeout", "budget", "error"):
            raise Stopped(failure["status"], failure["error"])
        raise self._missing()

    def _missing(self) -> ReplayError:
        return ReplayError(
            f"`{self.name}` does not have this step of {self.question[:80]!r}. Use the "
            "settings that it was recorded with, or record it again."
        )


def _digest(request: Request) -> str:
    """A hash of a request's prompt, less the ids of calls, which may be new on every run."""
    written = [(message.type, message.content) for message in request.messages()]
    return hashlib.sha256(json.dumps(written, default=str).encode()).hexdigest()[:16]
