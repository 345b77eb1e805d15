"""A model's private reasoning, which is neither a call nor an answer."""

import re

_BLOCKS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|channel|>analysis<|message|>": "<|end|>",
}
_OPENING = re.compile(rf"\s*+({'|'.join(map(re.escape, _BLOCKS))})", re.IGNORECASE | re.ASCII)
_FINAL_CHANNEL = re.compile(r"\s*+(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>")
_CLOSE = "</think>"


def strip_thinking(text: str) -> str:
    """What follows the leading think blocks. Such tags further on belong to code or an answer."""
    position = 0
    while opening := _OPENING.match(text, position):
        close = re.compile(re.escape(_BLOCKS[opening[1].lower()]), re.IGNORECASE)
        if not (closing := close.search(text, opening.end())):
            return ""
        position = closing.end()
    if final := _FINAL_CHANNEL.match(text, position):
        return text[final.end() :].removesuffix("<|return|>")
    return text[position or _find_unopened_end(text) :]


def read_thinking(text: str) -> str:
    """What the leading think blocks say, without their tags. The last may be unfinished."""
    parts, position = [], 0
    while opening := _OPENING.match(text, position):
        close = re.compile(rf"{re.escape(_BLOCKS[opening[1].lower()])}|\Z", re.IGNORECASE)
        closing = next(close.finditer(text, opening.end()))
        parts.append(text[opening.end() : closing.start()].strip())
        position = closing.end()
    unopened = "" if position else text[: _find_unopened_end(text)].removesuffix(_CLOSE)
    return "\n\n".join(filter(None, parts)) or unopened.strip()


def _find_unopened_end(text: str) -> int:
    """Where thinking ends if the chat template, not the reply, has its opening tag; else 0."""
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
