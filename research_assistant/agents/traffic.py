"""A turn's traffic: all that it gets from the model, the tools and the user's files.

It passes through this class, so that the subclasses in `recording/` can record it or replay it.
Each method is given the function that gets the real thing.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from langchain_core.messages import AIMessage

from research_assistant.agents.briefing import Briefing
from research_assistant.agents.decisions import Decision, Move
from research_assistant.agents.reading.results import Call
from research_assistant.agents.request import Request
from research_assistant.evidence.meaning import Classify, Finding
from research_assistant.models.model import Model
from research_assistant.results import Answer, Status
from research_assistant.tools.base import Outcome


@dataclass(frozen=True)
class EntailmentJudge:
    """The judge that classifies sentences here, in place of asking a chat model."""

    load: Callable[[], Classify | None]
    """Gives None if the model cannot be had."""


Judge = Callable[[], Model] | EntailmentJudge
"""What checks each sentence's meaning. The function gives a chat model, and may have to load it."""
JudgeReplies = list[AIMessage | None]


class Traffic:
    """Live traffic, which is neither recorded nor replayed."""

    def read_briefing(self, read: Callable[[], Briefing]) -> Briefing:
        return read()

    def ask_model(self, request: Request, send: Callable[[], Decision]) -> Decision:
        return send()

    def ask_guide(self, get_move: Callable[[], Move]) -> Move:
        return get_move()

    def start_call(self, call: Call, start: Callable[[], Future[Outcome]]) -> Future[Outcome]:
        return start()

    def choose_judge(self, judge: Judge | None) -> Judge | None:
        return judge

    def ask_judge(self, sentences: Sequence[str], ask: Callable[[], JudgeReplies]) -> JudgeReplies:
        return ask()

    def ask_entailment(self, sentence: str, ask: Callable[[], Finding]) -> Finding:
        return ask()

    def find_objection(self) -> str:
        """Why the recorded turn sent this answer back, if this release would not."""
        return ""

    def note_result(self, call: Call, outcome: Outcome) -> None:
        """Called with each call's result."""

    def note_stop(self, status: Status, error: str) -> None:
        """Called when the turn ends unanswered."""

    def finish(self, answer: Answer) -> Answer:
        return answer
