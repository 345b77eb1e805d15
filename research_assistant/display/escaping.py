"""Text from a model, a page or a file, made safe to print."""

import math
import re

from research_assistant.results import PLAN, UNUSABLE, Answer, Check

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text without the characters that would steer a terminal or reorder what it shows."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def clipped(text: str, lines: int, chars: int) -> str:
    start = "\n".join(text[:chars].split("\n")[:lines])
    return text if start == text else f"{start}… ({len(text) - len(start):,} more characters)"


def one_line(text: str, chars: int = 90) -> str:
    """The start of a text that is shown in full elsewhere."""
    line = " ".join(text.split())
    return line if len(line) <= chars else f"{line[:chars]}…"


def doubts_of(answer: Answer) -> list[str]:
    """Its unsupported claims. A citation out of "[1, 9]" gets brackets, not to read as a figure."""
    return [
        f"[{check.text}]" if check.kind == "citation" and check.text[:1].isdigit() else check.text
        for check in answer.checks
        if not check.supported
    ]


def explained_doubts(answer: Answer) -> list[str]:
    """Its unsupported claims, each once, with what is wrong with it."""
    reasons = (why_doubted(check) for check in answer.checks if not check.supported)
    pairs = zip(doubts_of(answer), reasons, strict=True)
    return list(dict.fromkeys(f"{doubt} ({reason})" for doubt, reason in pairs))


def why_doubted(check: Check) -> str:
    """What is wrong with an unsupported claim, in a few words."""
    if check.verdict == "contradicted":
        return "contradicted by its source"
    if check.kind == "statement":
        return "not found in the source cited"
    if check.kind == "citation":
        return "its sentence rests on another source" if check.source else "no such source"
    return (
        "found only in a source that is not cited" if check.source else "not found in the sources"
    )


def summary_of_checks(answer: Answer) -> str:
    """What was checked, how many sentences were not, and whether no tool gave a result."""
    from research_assistant.evidence.statements import unchecked

    parts = []
    calls = [step for step in answer.steps if step.tool not in (PLAN, UNUSABLE)]
    if answer.status == "answered" and calls and all(step.failed for step in calls):
        parts.append("Every tool call failed")
    for judged, name in ((False, "figures, quotations and references"), (True, "cited sentences")):
        if own := [check for check in answer.checks if (check.kind == "statement") == judged]:
            parts.append(f"{sum(check.supported for check in own)} of {len(own)} {name} found")
    if count := unchecked(answer):
        parts.append(f"{count} sentence{'s' * (count > 1)} not checked for meaning")
    return " · ".join(parts)


def dollars(value: float | None) -> str:
    """A cost with at least two significant digits, so that a small one never reads as free."""
    if value is None or math.isnan(value):
        return "–"
    places = max(2, 1 - math.floor(math.log10(value))) if value > 0 else 2
    return f"${value:,.{places}f}"
