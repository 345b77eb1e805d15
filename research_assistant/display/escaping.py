"""Text for display: made safe to print, shortened, and saying what the checks found."""

import math
import re

from research_assistant.results import PLAN, UNUSABLE, Answer, Check

SEEN = "Seen in a picture, and not checked"
"""The heading of the claims with the verdict `seen`."""

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def make_printable(text: str) -> str:
    """Replace the characters that would control a terminal or reorder what it shows."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def clip(text: str, lines: int, chars: int) -> str:
    start = "\n".join(text[:chars].split("\n")[:lines])
    return text if start == text else f"{start}… ({len(text) - len(start):,} more characters)"


def one_line(text: str, chars: int = 90) -> str:
    """Put a text on one line, and cut it to `chars`."""
    line = " ".join(text.split())
    return line if len(line) <= chars else f"{line[:chars]}…"


def list_unsupported(answer: Answer) -> list[str]:
    """List the unsupported claims. The 9 of "[1, 9]" gets brackets, to read as a citation."""
    return [
        f"[{check.text}]" if check.kind == "citation" and check.text[:1].isdigit() else check.text
        for check in answer.checks
        if check.flagged
    ]


def list_seen(answer: Answer) -> list[str]:
    """List the claims that rest only on a picture, each once."""
    return list(dict.fromkeys(check.text for check in answer.checks if check.verdict == "seen"))


def explain_unsupported(answer: Answer) -> list[str]:
    """List the unsupported claims, each once, with what is wrong with it."""
    reasons = (explain_verdict(check) for check in answer.checks if check.flagged)
    pairs = zip(list_unsupported(answer), reasons, strict=True)
    return list(dict.fromkeys(f"{claim} ({reason})" for claim, reason in pairs))


def explain_verdict(check: Check) -> str:
    """Say what is wrong with an unsupported claim, in a few words."""
    if check.verdict == "contradicted":
        return "contradicted by its source"
    if check.kind == "statement":
        return "not found in the source cited"
    if check.kind == "citation":
        return "its sentence rests on another source" if check.source else "no such source"
    if check.source:
        return "found only in a source that is not cited"
    return "not found in the sources"


def summarize_checks(answer: Answer) -> str:
    """Say what was checked, how many sentences were not, and whether every tool call failed."""
    from research_assistant.evidence.statements import count_unchecked

    parts = []
    calls = [step for step in answer.steps if step.tool not in (PLAN, UNUSABLE)]
    if answer.status == "answered" and calls and all(step.failed for step in calls):
        parts.append("Every tool call failed")
    checked = [check for check in answer.checks if check.verdict != "seen"]
    for judged, name in ((False, "figures, quotations and references"), (True, "cited sentences")):
        if own := [check for check in checked if (check.kind == "statement") == judged]:
            parts.append(f"{sum(check.supported for check in own)} of {len(own)} {name} found")
    if count := len(answer.checks) - len(checked):
        parts.append(f"{count} seen in a picture")
    if count := sum(source.unseen for source in answer.sources):
        parts.append(f"{count} picture{'s' * (count > 1)} not seen by the model")
    if count := count_unchecked(answer):
        parts.append(f"{count} sentence{'s' * (count > 1)} not checked for meaning")
    return " · ".join(parts)


def format_cost(value: float | None) -> str:
    """Format a cost with two significant digits or more, so a small one never reads as free."""
    if value is None or math.isnan(value):
        return "–"
    places = max(2, 1 - math.floor(math.log10(value))) if value > 0 else 2
    return f"${value:,.{places}f}"
