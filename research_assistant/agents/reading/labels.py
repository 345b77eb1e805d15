"""ReAct's notation: lines labelled Thought, Action, Action Input and Final Answer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from research_assistant.agents.reading.fences import lines, unfenced
from research_assistant.agents.reading.lenient import unescape
from research_assistant.agents.reading.objects import is_final, read_action
from research_assistant.agents.reading.values import Call, Reading

_KINDS = {
    "input": r"action[ _]?input|(?:行动|动作)输入",
    "action": r"action|行动|动作",
    "final": r"final[ _]answer|最终答案|最终回答",
    "thought": r"thought|思考",
    "observation": r"observation|观察结果|观察",
    "question": r"question|问题",
}
_LABEL = re.compile(
    r"[ \t]{0,8}+(?:#{1,6} |[->*] |\d{1,2}\. )?(?P<bold>\*\*|__|\*)?(?:"
    + "|".join(f"(?P<{kind}>{words})" for kind, words in _KINDS.items())
    + r")(?: ?\d{1,3})?(?:(?P=bold) ?[:：]| ?[:：](?(bold)(?P=bold)?))[ \t]*+",
    re.IGNORECASE,
)
_RUN_ON = re.compile(r"(?<=[\w.!?。,;] )(?=Action Input[:：]|Final Answer[:：]|Action[:：] ?\w+_)")
_INLINE_INPUT = re.compile(r"([\w.-]++)\s*+(?:\((.*)\)|\[(.*)\])", re.DOTALL)
_WRAPPED = re.compile(r"""`([^`]++)`|"((?:[^"\\]|\\.)*+)"|'([^']*+)'|“([^“”]*+)”""", re.DOTALL)
_STRING_MARK = re.compile(r"""\\.|\"{3}|'{3}|"[^"\n]*+"|'[^'\n]*+'""")
_NO_ACTION = ("none", "n/a", "null", "无", "")


@dataclass(frozen=True)
class _Label:
    kind: str
    start: int
    end: int
    standard: bool
    """Whether it is spelt as the prompt shows it."""


def starts_labelled(text: str) -> bool:
    match = _LABEL.match(text.lstrip())
    return match is not None and _kind(match) in ("thought", "action", "final")


def read_labels(text: str) -> Reading | None:
    """The first action or final answer; None for a text with no such labels."""
    if (inside := unfenced(text)) is not text and starts_labelled(inside):
        reading = _read(inside)
        return reading and replace(reading, repaired=True)
    return _read(text)


def answer_start(text: str) -> int | None:
    """Where the final answer begins, unless an action comes first."""
    first = next((label for label in _labels(text) if label.kind in ("action", "final")), None)
    return first.end if first and first.kind == "final" else None


def _read(text: str) -> Reading | None:
    labels = list(_labels(text))
    for index, label in enumerate(labels):
        if label.kind == "final":
            return _answer(text, label, labels[index + 1 :])
        if label.kind == "action" and _until_next(text, labels, index).lower() not in _NO_ACTION:
            thought = text[labels[0].end if labels[0].kind == "thought" else 0 : label.start]
            return replace(_action(text, labels[index:]), thought=thought.strip())
    if any(label.kind in ("thought", "action", "input") for label in labels):
        return Reading(problem="Your reply has neither an Action nor a Final Answer.")
    return None


def _labels(text: str) -> Iterator[_Label]:
    verbatim = False
    for start, line, fenced in lines(text):
        if fenced:
            continue
        offsets = [0] if verbatim else [0, *(match.start() for match in _RUN_ON.finditer(line))]
        for offset in offsets:
            if match := _LABEL.match(line, offset):
                kind = _kind(match)
                standard = (
                    not offset and re.fullmatch(r" ?[A-Z][A-Za-z ]+: *", match[0]) is not None
                )
                yield _Label(kind, start + offset, start + match.end(), standard)
                if kind in ("input", "final"):
                    verbatim = True
                    break


def _kind(match: re.Match[str]) -> str:
    return next(kind for kind in _KINDS if match[kind])


def _until_next(text: str, labels: list[_Label], index: int) -> str:
    end = labels[index + 1].start if index + 1 < len(labels) else len(text)
    return text[labels[index].end : end].strip()


def _answer(text: str, label: _Label, later: list[_Label]) -> Reading:
    """An answer runs to the end, unless the model goes on to a question of its own."""
    end = len(text)
    for this, following in pairwise(later):
        if this.kind == "question" and following.kind in ("thought", "action", "final"):
            end = this.start
            break
    cut = end < len(text)
    answer = text[label.end : end].strip()
    return Reading(answer=answer, repaired=cut or not label.standard, complete=cut)


def _action(text: str, labels: list[_Label]) -> Reading:
    name = _until_next(text, labels, 0)
    if len(labels) < 2 or labels[1].kind != "input":
        if inline := _INLINE_INPUT.fullmatch(name):
            written = _unwrapped(inline[2] or inline[3] or "")
            return Reading(calls=(Call(inline[1], written),), repaired=True)
        if reading := read_action(name):
            return replace(reading, repaired=True)
        if is_final(name) and len(labels) > 1 and labels[1].kind == "final":
            return replace(_answer(text, labels[1], labels[2:]), repaired=True)
        return Reading(calls=(Call(name.partition("\n")[0], None),))
    if is_final(name):
        return replace(_answer(text, labels[1], labels[2:]), repaired=True)
    end = _input_end(text, labels[1], labels[2:])
    written = text[labels[1].end : end].strip()
    value, cut = _unwrapped(written), end < len(text)
    repaired = cut or value != written or not (labels[0].standard and labels[1].standard)
    return Reading(calls=(Call(name, value),), repaired=repaired, complete=cut)


def _input_end(text: str, label: _Label, later: list[_Label]) -> int:
    """Where the model starts on something else. A label inside the code is part of the code."""
    opened = re.compile(r"\s*+(`{3,}+)[\w+#-]*+[ \t]*+\r?\n").match(text, label.end)
    if opened and (closed := text.find(f"\n{opened[1]}", opened.end() - 1)) >= 0:
        return closed + 1 + len(opened[1])
    position, open_quote = label.end, ""
    for other in later:
        for mark in _STRING_MARK.finditer(text, position, other.start):
            if not open_quote and mark[0] in ('"""', "'''"):
                open_quote = mark[0]
            elif mark[0] == open_quote:
                open_quote = ""
        position = other.start
        written = text[other.start : other.end]
        # `action: str` in a class, or `# Question:` in a comment, is code and not a label.
        code_like = written[0] in " \t#" or written[0].islower()
        if not open_quote and not code_like:
            return other.start
    return len(text)


def _unwrapped(written: str) -> str:
    if (inside := unfenced(written)) is not written:
        return inside
    match = _WRAPPED.fullmatch(written)
    if match is None:
        return written
    return unescape(match[2]) if match[2] is not None else match[match.lastindex or 0]
