"""Text for display: made safe to print, shortened, and saying what the checks found."""

import math
import re
from collections import Counter

from research_assistant.evidence.doubts import REFERENCES, describe_counts, list_claims
from research_assistant.results import PLAN, UNUSABLE, Answer

_COUNTED = (
    ("Figures and quotations", ("number", "quote"), "found"),
    ("Sentences", ("statement",), "supported"),
    ("References", REFERENCES, "to a real source"),
)
"""Each count's name, its kinds of check, and all that can be said of one that passes."""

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


def summarize_checks(answer: Answer) -> str:
    """Say what was checked, how many sentences were not, and whether tool calls failed."""
    from research_assistant.evidence.statements import count_unchecked

    parts = []
    failed = [step.failed for step in answer.steps if step.tool not in (PLAN, UNUSABLE)]
    if answer.style == "report":  # Its searches are not steps, so these are not all of its work.
        if count := sum(failed):
            parts.append(f"{count} tool call{'s' * (count > 1)} failed")
    elif answer.status == "answered" and failed and all(failed):
        parts.append("Every tool call failed")
    for name, kinds, passed in _COUNTED:
        if counts := Counter(check.state for check in list_claims(answer) if check.kind in kinds):
            parts.append(f"{name}: {describe_counts(counts, passed)}")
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
