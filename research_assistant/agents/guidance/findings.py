"""What came of looking for an answer, and the check of its figures and names."""

import re
from dataclasses import dataclass

from research_assistant.agents.turn import Turn
from research_assistant.evidence.claims import find_claims, split_sentences
from research_assistant.results import Check

_CHECKED = ("number",)
_ACRONYM = re.compile(r"\b[A-Z][A-Z0-9]{2,}(?=s?\b)", re.ASCII)


@dataclass(frozen=True)
class Finding:
    """The answer to one part of a question."""

    text: str = ""
    """Empty if none was found."""
    looked_in: tuple[str, ...] = ()
    problem: str = ""
    """What kept the look from being whole, so that the answer may yet be there."""
    is_unconfirmed: bool = False
    """Whether it was worked out from a table, and no second way agreed."""


def find_unsupported_figures(turn: Turn, text: str) -> list[Check]:
    """The text's figures that are neither in a source nor in the question."""
    answer = turn.to_answer("answered", text)
    checks = turn.ledger.check(answer, turn.briefing.today).checks
    return [check for check in checks if check.kind in _CHECKED and check.flagged]


def find_unknown_names(text: str, excerpts: str) -> list[str]:
    """The text's acronyms and codes, such as "HADS" or "NCT0123", that the excerpts lack."""
    known = re.sub(r"[\W_]", "", excerpts).casefold()
    names = dict.fromkeys(_ACRONYM.findall(text))
    return [name for name in names if name.casefold() not in known]


def drop_sentences(text: str, checks: list[Check]) -> str:
    """The text less the sentences that these checks are in."""
    return "".join(
        text[sentence.start : sentence.end]
        for sentence in split_sentences(text, find_claims(text, ()))
        if not any(sentence.start <= check.start < sentence.end for check in checks)
    ).strip()
