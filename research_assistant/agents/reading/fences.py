"""Finding Markdown code fences. A label or a tag inside one is only quoted, and is no call."""

import re
from collections.abc import Iterator

_FENCE = re.compile(r"[ \t]{0,8}(`{3,}+|~{3,}+)([^`]*+)$")
_WHOLE = re.compile(r"(`{3,}+)(?:[\w+#-]*+[ \t]*+\r?\n)?")


def scan_lines(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each line with its offset, and whether it belongs to a fenced block."""
    start, fence = 0, ""
    for line in text.split("\n"):
        fenced = bool(fence)
        if match := _FENCE.match(line):
            fenced = True
            if not fence:
                fence = match[1]
            elif match[1].startswith(fence) and not match[2].strip():
                fence = ""
        yield start, line, fenced
        start += len(line) + 1


def strip_fence(text: str) -> str:
    """What is inside, when the whole text is one fenced block; otherwise the text."""
    bare = text.strip()
    match = _WHOLE.match(bare)
    if not match or not bare[match.end() :].endswith(match[1]):
        return text
    inside = bare[match.end() : -len(match[1])]
    if f"\n{match[1]}" in inside:
        return text
    return inside.rstrip(" \t").removesuffix("\n").removesuffix("\r")
