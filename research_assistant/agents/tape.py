"""Where one question's replies and tool results come from: live, live and recorded, or replayed."""

import hashlib
import json
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from research_assistant.agents.briefing import Briefing
from research_assistant.errors import ReplayError, StyleError
from research_assistant.models.recorded import decode_reply, encode_reply
from research_assistant.results import Answer, Fault, Status
from research_assistant.agents.recording.file import Cue, Json, Recorder, Recording
from research_assistant.tools.base import ToolResult
from research_assistant.tools.recorded import decode_result, encode_result

LACKING = "lacking"
"""The failure of a style that the server does not have."""

Prompt = Callable[[], Sequence[BaseMessage]]
"""Writes out the messages of a request, which a live question has no need to do."""


@dataclass(frozen=True)
class Outcome:
    """How one tool call went."""

    result: ToolResult
    fault: Fault | None = None
    seconds: float = 0.0


class EndOfTape(Exception):
    """The recorded question ended here, for a reason outside its traffic."""

    def __init__(self, status: Status, error: str) -> None:
        self.status, self.error = status, error


class Tape:
    """The live one: it has nothing to give, and keeps nothing."""

    sends_back_pretence = True
    """False for a question that was recorded before pretended work was sent back."""

    def briefing(self, read: Callable[[], Briefing]) -> Briefing:
        return read()

    def reply(self, prompt: Prompt) -> AIMessage | None:
        """The model's next reply, if it need not be asked."""
        return None

    def outcome(self, tool: str) -> Outcome | None:
        """The next call's outcome, if it need not be run."""
        return None

    def keep_reply(self, prompt: Prompt, reply: AIMessage) -> None:
        """Take note of a live reply."""

    def keep_outcome(self, tool: str, outcome: Outcome) -> None:
        """Take note of a call, in the order that they were asked for."""

    def keep_failure(self, status: str, error: str | None) -> None:
        """Take note of why the traffic stops short: a status, or `LACKING`."""

    def finish(self, answer: Answer) -> Answer:
        return answer


class RecordingTape(Tape):
    def __init__(
        self, recorder: Recorder, cue: Cue, setting: Json, outputs: Path, secrets: Sequence[str]
    ) -> None:
        self._recorder, self._cue, self._outputs, self._secrets = recorder, cue, outputs, secrets
        self._traffic: Json = {**setting, "replies": [], "calls": []}

    def briefing(self, read: Callable[[], Briefing]) -> Briefing:
        briefing = read()
        told = {part: getattr(briefing, part) for part in ("text", "schema", "variables")}
        self._traffic |= {"briefing": told, "hint": briefing.hint}
        return briefing

    def keep_reply(self, prompt: Prompt, reply: AIMessage) -> None:
        self._traffic["replies"].append({"prompt": _digest(prompt), "reply": encode_reply(reply)})

    def keep_outcome(self, tool: str, outcome: Outcome) -> None:
        result = encode_result(outcome.result, self._outputs)
        self._traffic["calls"].append(
            {"tool": tool, "fault": outcome.fault, "seconds": outcome.seconds, "result": result}
        )

    def keep_failure(self, status: str, error: str | None) -> None:
        self._traffic["failure"] = {"status": status, "error": error}

    def finish(self, answer: Answer) -> Answer:
        self._traffic["ending"] = {"seconds": answer.seconds, "cost": answer.usage.cost}
        self._recorder.add(self._cue, self._traffic, self._secrets)
        return answer


class ReplayingTape(Tape):
    def __init__(self, recording: Recording, cue: Cue, outputs: Path) -> None:
        self._name, self._cue, self._outputs = recording.path.name, cue, outputs
        self._traffic = recording.traffic(cue)
        self._left = {part: iter(self._traffic[part]) for part in ("replies", "calls")}
        self.sends_back_pretence = "hint" in self._traffic

    def briefing(self, read: Callable[[], Briefing]) -> Briefing:
        return Briefing(**self._traffic["briefing"], hint=self._traffic.get("hint", ""))

    def reply(self, prompt: Prompt) -> AIMessage:
        recorded = self._next("replies")
        if recorded["prompt"] != _digest(prompt):
            warnings.warn(
                f"The prompt has changed since `{self._name}` was recorded. Its replies are "
                "replayed, but the model might answer otherwise now.",
                stacklevel=1,
            )
        return decode_reply(recorded["reply"])

    def outcome(self, tool: str) -> Outcome:
        call = self._next("calls")
        if call["tool"] != tool:
            raise self._missing()
        return Outcome(decode_result(call["result"], self._outputs), call["fault"], call["seconds"])

    def finish(self, answer: Answer) -> Answer:
        """With the time and the prices of the day that it was recorded."""
        ending = self._traffic["ending"]
        usage = replace(answer.usage, cost=ending["cost"])
        model = self._traffic["model"]["name"]
        return replace(answer, seconds=ending["seconds"], usage=usage, model=model)

    def _next(self, part: str) -> Any:
        if recorded := next(self._left[part], None):
            return recorded
        failure = self._traffic.get("failure", {})
        if failure.get("status") == LACKING:
            raise StyleError(failure["error"])
        if failure.get("status") in ("timeout", "budget", "error"):
            raise EndOfTape(failure["status"], failure["error"])
        raise self._missing()

    def _missing(self) -> ReplayError:
        return ReplayError(
            f"`{self._name}` does not have this step of {self._cue.question[:80]!r}. Use the "
            "settings that it was recorded with, or record it again."
        )


def _digest(prompt: Prompt) -> str:
    """Leaves out the ids of calls, which may be made up afresh on every run."""
    written = [(message.type, message.content) for message in prompt()]
    return hashlib.sha256(json.dumps(written, default=str).encode()).hexdigest()[:16]
