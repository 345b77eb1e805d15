"""The `Traffic` of a turn that is being recorded, and of one that is being replayed."""

import hashlib
import json
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from research_assistant.agents.billing import bill
from research_assistant.agents.briefing import Briefing
from research_assistant.agents.context_window import Budget
from research_assistant.agents.decisions import Decision, Move, get_first
from research_assistant.agents.reading.results import Call
from research_assistant.agents.recording import codec
from research_assistant.agents.recording.file import Json, Recorder, Recording, RunKey
from research_assistant.agents.request import Request
from research_assistant.agents.traffic import EntailmentJudge, Judge, JudgeReplies, Traffic
from research_assistant.agents.turn import Stopped, Turn
from research_assistant.errors import ReplayError, StyleError
from research_assistant.events import Event
from research_assistant.evidence.meaning import Finding
from research_assistant.prompts.loading import read_prompt
from research_assistant.results import Answer, Status, Usage
from research_assistant.tools.base import Outcome

_UNSUPPORTED_STYLE = "lacking"
"""The status that is recorded for a style that the server does not have."""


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

    def open_traffic(self, turn: Turn) -> Traffic:
        question, style = turn.input.question, turn.style.name
        occurrence = self.key.occurrence + self.finished[question, style]
        key = replace(self.key, question=question, style=style, occurrence=occurrence)
        if isinstance(self.file, Recorder):
            return _RecordedTraffic(self, turn, key, self.file)
        return _ReplayedTraffic(self, turn, self.file.read_line(key))


@dataclass
class _RecordedTraffic(Traffic):
    """Live traffic, which is noted, and written out as one line when the turn ends."""

    session: RecordingSession
    turn: Turn
    key: RunKey
    file: Recorder
    line: Json = field(default_factory=lambda: {"replies": [], "calls": []})

    def ask_model(self, request: Request, send: Callable[[], Decision]) -> Decision:
        # The budget shrinks after an overflow, which a replay never meets.
        budget = request.budget.bytes
        asked: Json = {"prompt": _hash_prompt(request, budget), "budget": budget}
        try:
            decision = send()
        except StyleError as error:  # A comparison goes on past it, so its replay must too.
            self.line["failure"] = {"status": _UNSUPPORTED_STYLE, "error": str(error)}
            self._write(self.turn.to_answer("error"))
            raise
        reply = codec.encode_reply(get_first(decision).reply)
        asked |= {"seen": sorted(self.turn.seen)} if self.turn.seen else {}
        self.line["replies"].append(asked | {"reply": reply})
        return decision

    def ask_guide(self, get_move: Callable[[], Move]) -> Move:
        """The move itself is recorded, as it also depends on files that a replay cannot see."""
        note: Json = {}
        try:
            note["move"] = codec.encode_move(move := get_move())
            return move
        except Stopped as stop:
            note["stop"] = [stop.status, stop.error, stop.text]
            raise
        finally:
            note |= {"replies": self.line["replies"], "repairs": self.turn.repairs}
            self.line.setdefault("moves", []).append(note)
            self.line["replies"] = []

    def ask_judge(self, sentences: Sequence[str], ask: Callable[[], JudgeReplies]) -> JudgeReplies:
        for sentence, reply in zip(sentences, replies := ask(), strict=True):
            if reply:
                self.line.setdefault("judge", {})[sentence] = codec.encode_reply(reply)
        return replies

    def ask_entailment(self, sentence: str, ask: Callable[[], Finding]) -> Finding:
        self.line.setdefault("entailment", {})[sentence] = asdict(finding := ask())
        return finding

    def note_result(self, call: Call, outcome: Outcome) -> None:
        if outcome.from_code or (call.id and not call.problem):  # A plan has no id.
            result = codec.encode_result(outcome.result, self.session.outputs)
            facts = {"tool": call.tool, "fault": outcome.fault, "seconds": outcome.seconds}
            facts |= {"args_from_code": call.args} if outcome.from_code else {}
            self.line["calls"].append(facts | {"result": result})

    def note_stop(self, status: Status, error: str) -> None:
        self.line["failure"] = {"status": status, "error": error}

    def finish(self, answer: Answer) -> Answer:
        self._write(answer)
        self.session.finished[answer.question, answer.style] += 1
        return answer

    def _write(self, answer: Answer) -> None:
        turn = self.turn
        line = {
            "model": codec.encode_model(turn.model),
            "own_model": self.session.own_model,
            "tools": [
                turn.toolbox.definitions[name] | {"return_direct": tool.return_direct}
                for name, tool in turn.tools.items()
            ],
            "briefing": {n: getattr(turn.briefing, n) for n in ("text", "schema", "variables")},
            "hint": turn.briefing.hint,
            **self.line,
            "ending": {"seconds": answer.seconds, **asdict(answer.usage)},
            "finished_at": answer.finished_at,
        }
        self.file.add(self.key, line, [*self.session.secrets, *turn.model.secrets])


@dataclass
class _ReplayedTraffic(Traffic):
    """Traffic that comes from one line of a recording."""

    session: RecordingSession
    turn: Turn
    line: Json
    has_objected: bool = False

    def read_briefing(self, read: Callable[[], Briefing]) -> Briefing:
        return Briefing(**self.line["briefing"], hint=self.line.get("hint", ""))

    def ask_model(self, request: Request, send: Callable[[], Decision]) -> Decision:
        recorded = self._pop("replies")
        if recorded["prompt"] != _hash_prompt(request, recorded.get("budget")):
            warnings.warn(
                f"The prompt has changed since `{self.session.file.path.name}` was recorded. Its "
                "replies are replayed, but the model might answer otherwise now.",
                stacklevel=1,
            )
        self.turn.seen.update(recorded.get("seen", ()))
        reply = codec.decode_reply(recorded["reply"])
        return cast(Decision, request.parser.invoke(reply, {"callbacks": request.callbacks}))

    def ask_guide(self, get_move: Callable[[], Move]) -> Move:
        while "moves" in self.line:
            recorded = self._pop("moves")
            for each in recorded["replies"]:
                bill(self.turn, self.turn.model, codec.decode_reply(each["reply"]))
            self.turn.repairs = recorded["repairs"]
            if "stop" in recorded:
                raise Stopped(*recorded["stop"])
            if "move" in recorded:
                return codec.decode_move(recorded["move"])
        return Move()  # The model led from the start.

    def start_call(self, call: Call, start: Callable[[], Future[Outcome]]) -> Future[Outcome]:
        while "args_from_code" in (recorded := self._pop("calls")):
            inner = Call(recorded["tool"], recorded["args_from_code"])
            self.turn.listener(Event(kind="tool_start", tool=inner.tool, args=inner.args))
            self.turn.add_step(inner, replace(self._decode_outcome(recorded), from_code=True))
        if recorded["tool"] != call.tool:
            raise self._make_missing_error()
        future: Future[Outcome] = Future()
        future.set_result(self._decode_outcome(recorded))
        return future

    def choose_judge(self, judge: Judge | None) -> Judge | None:
        if "entailment" in self.line:
            return EntailmentJudge(lambda: None)
        return (lambda: self.turn.model) if "judge" in self.line else None

    def ask_judge(self, sentences: Sequence[str], ask: Callable[[], JudgeReplies]) -> JudgeReplies:
        recorded = map(self.line["judge"].get, sentences)
        return [codec.decode_reply(fields) if fields else None for fields in recorded]

    def ask_entailment(self, sentence: str, ask: Callable[[], Finding]) -> Finding:
        return Finding(**self.line["entailment"].get(sentence, {}))

    def find_objection(self) -> str:
        """Versions 1 and 2 once sent back an answer that came before any call, and went on."""
        goes_on = "version" not in self.line and self.line["replies"]
        if self.has_objected or self.turn.sources or not (goes_on and self.turn.tools):
            return ""
        self.has_objected = True
        return read_prompt("unrun")

    def finish(self, answer: Answer) -> Answer:
        """The answer, with the time and usage that were recorded, unused replies included."""
        self.session.finished[answer.question, answer.style] += 1
        ending, model = self.line["ending"], self.line["model"]["name"]
        usage = answer.usage
        if not (self.line["replies"] or self.line.get("moves")):  # Else a lower limit ended it.
            usage = Usage(**{name: ending.get(name, own) for name, own in asdict(usage).items()})
        made = self.line.get("finished_at", "")
        return replace(
            answer, seconds=ending["seconds"], finished_at=made, usage=usage, model=model
        )

    def _decode_outcome(self, recorded: Json) -> Outcome:
        result = codec.decode_result(recorded["result"], self.session.outputs)
        return Outcome(result, recorded["fault"], recorded["seconds"])

    def _pop(self, part: str) -> Any:
        """The next recorded item of a part. After the last comes the failure that was recorded."""
        if self.line[part]:
            return self.line[part].pop(0)
        failure = self.line.get("failure", {})
        if failure.get("status") == _UNSUPPORTED_STYLE:
            raise StyleError(failure["error"])
        if failure.get("status") in ("timeout", "budget", "error"):
            raise Stopped(failure["status"], failure["error"])
        raise self._make_missing_error()

    def _make_missing_error(self) -> ReplayError:
        return ReplayError(
            f"`{self.session.file.path.name}` does not have this step of "
            f"{self.turn.input.question[:80]!r}. Use the settings that it was recorded with, or "
            "record it again."
        )


def _hash_prompt(request: Request, budget: int | None) -> str:
    """A hash of a request's prompt, less the ids of calls, which may be new on every run.

    Pictures are left out too, as a recording does not hold them.
    """
    request = replace(request, rounds=[replace(each, pictures=()) for each in request.rounds])
    request = request if budget is None else replace(request, budget=Budget(budget))
    written = [(message.type, message.content) for message in request.write_messages()]
    return hashlib.sha256(json.dumps(written, default=str).encode()).hexdigest()[:16]
