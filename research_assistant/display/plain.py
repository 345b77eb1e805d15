"""Text from a model, a page or a file, made safe to print."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Without the characters that would steer a terminal or reorder what it shows."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def clipped(text: str, lines: int, chars: int) -> str:
    start = "\n".join(text[:chars].split("\n")[:lines])
    return text if start == text else f"{start}… ({len(text) - len(start):,} more characters)"
