"""What an answer's checks come to: how many claims are in each state, and why some are in doubt."""

from collections import Counter
from collections.abc import Iterable
from typing import get_args

from research_assistant.results import Answer, Check, State

STATES: tuple[State, ...] = get_args(State)
REFERENCES = ("citation", "link")
"""The kinds of check that only say that a source exists, and so support no claim."""

Doubts = dict[State, dict[str, list[str]]]
"""The claims that are flagged or not checked, by state and then by reason."""


def list_claims(answer: Answer) -> list[Check]:
    """The checks to show one by one. Sentences with no verdict are many, and so only counted."""
    return [c for c in answer.checks if (c.kind, c.verdict) != ("statement", "not_checked")]


def count_claims(answers: Iterable[Answer]) -> Counter[State]:
    """Count the claims in each state. A reference counts only when it is in doubt."""
    checks = (check for answer in answers for check in list_claims(answer))
    return Counter(c.state for c in checks if not (c.supported and c.kind in REFERENCES))


def describe_counts(counts: Counter[State], supported: str = "supported") -> str:
    """Write counts as "2 supported, 1 flagged", with the given word for the first."""
    named = ((counts[state], supported if state == "supported" else state) for state in STATES)
    return ", ".join(f"{count:,} {name}" for count, name in named if count)


def group_doubts(answer: Answer) -> Doubts:
    """Group the claims in doubt, each once, the flagged ones first."""
    grouped: dict[State, dict[str, dict[str, None]]] = {}
    for check in sorted(list_claims(answer), key=lambda check: not check.flagged):
        if not check.supported:
            # The 9 of "[1, 9]" gets brackets, to read as a citation.
            is_bare = check.kind == "citation" and check.text[:1].isdigit()
            claim = f"[{check.text}]" if is_bare else " ".join(check.text.split())
            grouped.setdefault(check.state, {}).setdefault(explain_doubt(check), {})[claim] = None
    return {state: {why: list(own[why]) for why in own} for state, own in grouped.items()}


def list_doubts(answer: Answer) -> list[str]:
    """Write a line for each reason, as "Flagged. Not found in the sources: 820 · 77"."""
    return [
        f"{state.capitalize()}. {reason}: {' · '.join(claims)}"
        for state, reasons in group_doubts(answer).items()
        for reason, claims in reasons.items()
    ]


def explain_doubt(check: Check) -> str:
    """Say why a claim is flagged or not checked, in a few words."""
    if reason := " ".join(check.reason.split()):
        return reason[0].upper() + reason[1:]
    if check.verdict == "seen":
        return "Seen in a picture"
    if check.verdict == "not_checked":
        return "Code cannot tell whether its source says this"
    if check.verdict == "contradicted":
        return "Contradicted by its source"
    if check.kind == "statement":
        return "Not found in the source cited"
    if not check.source:
        return "Not found in the sources"
    if check.kind == "citation":
        return "Its sentence rests on another source"
    return "Found only in a source that is not cited"
