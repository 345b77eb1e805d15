"""Text from a model, a page or a file, made safe to print."""

import re

from research_assistant.results import Answer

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
