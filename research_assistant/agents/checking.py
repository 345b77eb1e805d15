"""Checking an answer: its type, its claims against the sources, and whether to send it back."""

from dataclasses import dataclass, replace

from research_assistant.agents.judge import add_verdicts
from research_assistant.agents.output import InvalidValue
from research_assistant.agents.traffic import Judge
from research_assistant.agents.turn import Turn
from research_assistant.evidence.statements import add_citations
from research_assistant.prompts.loading import read_prompt
from research_assistant.results import Answer, Status
from research_assistant.settings import Verify

_TRIES_AT_A_TYPE = 2


@dataclass(frozen=True)
class Checker:
    """The checks that the `verify` and `judge` settings ask for."""

    verify: Verify
    judge: Judge | None
    instructions: str
    """The user's own. A figure that they give needs no source."""

    def check(self, turn: Turn, status: Status, text: str, error: str | None = None) -> Answer:
        """The turn's answer, with each of its claims looked up in the sources."""
        if turn.input.passages and text and turn.model.guided and not turn.input.output:
            text = add_citations(text, turn.sources)  # A guided model is not asked to cite.
        answer = _read_value(turn, turn.to_answer(status, text, error))
        if turn.draft and answer.status != "answered":  # A repair that fails loses nothing.
            answer = _read_value(turn, turn.to_answer("answered", turn.draft.text))
        if not answer.text or self.verify == "off":
            return answer
        answer = turn.ledger.check(answer, f"{turn.briefing.today}\n{self.instructions}")
        judge = turn.traffic.choose_judge(self.judge)
        return add_verdicts(turn, answer, judge) if judge else answer

    def find_objection(self, turn: Turn, answer: Answer) -> str:
        """What to tell the model is wrong with its answer, which the turn notes. Empty if none."""
        may_retry = answer.status == "invalid" and turn.invalid_values < _TRIES_AT_A_TYPE
        if (output := turn.input.output) and may_retry:
            try:
                output.read(answer.text)
            except InvalidValue as problem:
                turn.invalid_values += 1
                return output.write_objection(problem)
        claims = dict.fromkeys(
            check.text + (" (its source says otherwise)" if check.verdict == "contradicted" else "")
            for check in answer.checks
            if check.flagged
        )
        may_repair = self.verify == "repair" and not turn.draft and answer.status == "answered"
        if claims and may_repair and (turn.tools or turn.input.passages):
            turn.draft = answer
            return read_prompt("unsupported").replace("{claims}", "; ".join(claims))
        return turn.traffic.find_objection()


def _read_value(turn: Turn, answer: Answer) -> Answer:
    """The answer with its `value`, or else as `invalid`, if a type was asked for."""
    if not (output := turn.input.output) or answer.status != "answered":
        return answer
    try:
        return replace(answer, value=output.read(answer.text))
    except InvalidValue as problem:
        error = f"The answer is not {output.form}: {problem}."
        return replace(answer, status="invalid", error=error)
