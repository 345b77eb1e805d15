"""What came of looking for an answer, and the check of its figures."""

from dataclasses import dataclass, replace

from research_assistant.agents.turn import Turn
from research_assistant.evidence.claims import by_sentence, find_claims
from research_assistant.results import Check

_CHECKED = ("number",)


@dataclass(frozen=True)
class Finding:
    """The answer to one part of a question."""

    text: str = ""
    """Empty if none was found."""
    looked_in: tuple[str, ...] = ()
    problem: str = ""
    """What kept the look from being whole, so that the answer may yet be there."""


def unsupported_figures(turn: Turn, text: str) -> list[Check]:
    """The text's figures that are neither in a source nor in the question."""
    answer = replace(turn.answer("answered"), text=text, status="answered")
    checks = turn.ledger.checked(answer, turn.briefing.today).checks
    return [check for check in checks if check.kind in _CHECKED and not check.supported]


def without_sentences(text: str, checks: list[Check]) -> str:
    """The text less the sentences that these checks are in."""
    return "".join(
        text[sentence.start : sentence.end]
        for sentence in by_sentence(text, find_claims(text, ()))
        if not any(sentence.start <= check.start < sentence.end for check in checks)
    ).strip()
