"""A model's private reasoning, which is neither a call nor an answer."""

import re

_OPENING = re.compile(r"\s*+<(think|thinking|reasoning)>", re.IGNORECASE)
_CLOSE = "</think>"


def without_thinking(text: str) -> str:
    """What follows the leading think blocks. Such tags further on belong to code or an answer."""
    position = 0
    while opening := _OPENING.match(text, position):
        close = f"</{opening[1]}>"
        end = text.find(close, opening.end())
        if end < 0:
            return ""
        position = end + len(close)
    return text[position or _unopened_end(text) :]


def _unopened_end(text: str) -> int:
    """Some chat templates put the opening tag in the prompt, so the reply has only the close."""
    start = text.find(_CLOSE)
    if start < 0 or "<think>" in text[:start]:
        return 0
    end = start + len(_CLOSE)
    before = text[:start]
    line = before.rpartition("\n")[2]
    quoted = line.count('"') % 2 or line.count("`") % 2 or line.endswith("'")
    in_block = any(before.count(mark) % 2 for mark in ("```", '"""', "'''"))
    mid_line = bool(line) and (text[end : end + 1] == " " or re.search(r"[{(=#]|Input:", line))
    return 0 if quoted or in_block or mid_line else end
