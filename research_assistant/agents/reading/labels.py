"""ReAct's notation: lines labelled Thought, Action, Action Input and Final Answer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from research_assistant.agents.reading.fences import scan_lines, strip_fence
from research_assistant.agents.reading.lenient import Unreadable, read_keywords, unescape
from research_assistant.agents.reading.objects import is_final, read_action
from research_assistant.agents.reading.results import Call, Reading

_KINDS = {
    "input": r"action[ _]?input|(?:行动|动作)输入",
    "action": r"action|行动|动作",
    "final": r"final[ _]answer|最终答案|最终回答",
    "thought": r"thought|思考",
    "observation": r"observation|观察结果|观察",
    "question": r"question|问题",
}
_LABEL = re.compile(
    r"[ \t]{0,8}+(?:(?P<heading>#{1,6} )|[->*] |\d{1,2}\. )?(?P<bold>\*\*|__|\*)?(?:"
    + "|".join(f"(?P<{kind}>{words})" for kind, words in _KINDS.items())
    + r")(?: ?\d{1,3})?(?:(?P=bold) ?[:：]| ?[:：](?(bold)(?P=bold)?)"
    r"|(?(heading)(?=\s*+$)|(?!)))[ \t]*+",
    re.IGNORECASE,
)
_STANDARD = re.compile(r" ?[A-Z][A-Za-z ]+: *")
_RUN_ON = re.compile(
    r"(?<=[\w.!?。,;] )(?=Action Input[:：]|Action[:：] ?\w+_)"
    r"|(?:(?<=[.!?] )|(?<=[。！？]))(?=Final Answer[:：]|Action[:：])"
)
_INLINE_INPUT = re.compile(r"([\w.-]++)\s*+(?:\((.*)\)|\[(.*)\])", re.DOTALL)
_WRAPPED = re.compile(r"""`([^`]++)`|"((?:[^"\\]|\\.)*+)"|'([^']*+)'|“([^“”]*+)”""", re.DOTALL)
_STRING = re.compile(
    r"""\\.|("{3}|'{3})(?:[^\\]|\\.)*?(?:\1|\\?\Z)"""
    r"""|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
    r"""|(?:(?<=[=(,])|(?<=[=(,] )|(?<=LIKE ))'[^']*+'""",  # SQL's strings may span lines.
    re.DOTALL,
)
_OPEN_FENCE = re.compile(r"\s*+(`{3,}+)[\w+#-]*+[ \t]*+\r?\n")
_NO_ACTION = ("none", "n/a", "null", "无", "")


@dataclass(frozen=True)
class _Label:
    kind: str
    start: int
    end: int
    standard: bool
    """Whether it is spelt as the prompt shows it."""
    unclosed: str
    """Emphasis that goes on past the label, as in **Final Answer: 42**."""


def has_opening_label(text: str) -> bool:
    match = _LABEL.match(text.lstrip().partition("\n")[0])
    return match is not None and _get_kind(match) in ("thought", "action", "final")


def read_labels(text: str) -> Reading | None:
    """The first action or final answer; None for a text with no such labels."""
    if (inside := strip_fence(text)) is not text and has_opening_label(inside):
        reading = _read(inside)
        return reading and replace(reading, repaired=True)
    return _read(text)


def find_answer_start(text: str) -> int | None:
    """Where the final answer begins, unless an action comes first."""
    first = next((label for label in _find_labels(text) if label.kind in ("action", "final")), None)
    return first.end if first and first.kind == "final" and not first.unclosed else None


def _read(text: str) -> Reading | None:
    labels = list(_find_labels(text))
    for index, label in enumerate(labels):
        if label.kind == "final":
            return _read_answer(text, label, labels[index + 1 :])
        if label.kind == "action" and _read_body(text, labels, index).lower() not in _NO_ACTION:
            thought = text[labels[0].end if labels[0].kind == "thought" else 0 : label.start]
            return replace(_read_labelled_action(text, labels[index:]), thought=thought.strip())
    invented = labels and labels[0].kind == "observation" and not text[: labels[0].start].strip()
    if invented or any(label.kind in ("thought", "action", "input") for label in labels):
        return Reading(problem="Your reply has neither an Action nor a Final Answer.")
    return None


def _find_labels(text: str) -> Iterator[_Label]:
    verbatim = False
    for start, line, fenced in scan_lines(text):
        if fenced:
            continue
        offsets = [0] if verbatim else [0, *(match.start() for match in _RUN_ON.finditer(line))]
        for offset in offsets:
            if match := _LABEL.match(line, offset):
                kind = _get_kind(match)
                standard = not offset and _STANDARD.fullmatch(match[0]) is not None
                bold = match["bold"] or ""
                unclosed = "" if bold in line[match.end("bold") : match.end()] else bold
                yield _Label(kind, start + offset, start + match.end(), standard, unclosed)
                if kind in ("input", "final"):
                    verbatim = True
                    break


def _get_kind(match: re.Match[str]) -> str:
    return next(kind for kind in _KINDS if match[kind])


def _read_body(text: str, labels: list[_Label], index: int) -> str:
    end = labels[index + 1].start if index + 1 < len(labels) else len(text)
    return text[labels[index].end : end].strip()


def _read_answer(text: str, label: _Label, later: list[_Label]) -> Reading:
    """An answer runs to the end, unless the model goes on to a question of its own."""
    end = len(text)
    for this, following in pairwise(later):
        if this.kind == "question" and following.kind in ("thought", "action", "final"):
            introduced = text[label.end : this.start].rstrip().endswith((":", "："))
            end = end if introduced else this.start
            break
    cut = end < len(text)
    answer = _read_after(label, text, end).strip()
    return Reading(answer=answer, repaired=cut or not label.standard, complete=cut)


def _read_after(label: _Label, text: str, end: int) -> str:
    line, newline, rest = text[label.end : end].partition("\n")
    if label.unclosed and line.count(label.unclosed) % 2:
        before, _, after = line.rpartition(label.unclosed)
        line = before + after
    return line + newline + rest


def _read_labelled_action(text: str, labels: list[_Label]) -> Reading:
    name = _read_body(text, labels, 0)
    if len(labels) < 2 or labels[1].kind != "input":
        if inline := _INLINE_INPUT.fullmatch(name):
            args = _read_inline_input(inline[2] or inline[3] or "")
            return Reading(calls=(Call(inline[1], args),), repaired=True)
        if reading := read_action(name):
            return replace(reading, repaired=True)
        if is_final(name) and len(labels) > 1 and labels[1].kind == "final":
            return replace(_read_answer(text, labels[1], labels[2:]), repaired=True)
        return Reading(calls=(Call(name.partition("\n")[0], None),))
    if is_final(name):
        return replace(_read_answer(text, labels[1], labels[2:]), repaired=True)
    end = _find_input_end(text, labels[1], labels[2:])
    written = _trim(_read_after(labels[1], text, end))
    if (fence := _OPEN_FENCE.match(written)) and not written.endswith(fence[1]):
        return Reading(problem="The code fence around your Action Input is not closed.")
    value, cut = _unwrap(written), end < len(text)
    repaired = cut or value != written or not (labels[0].standard and labels[1].standard)
    return Reading(calls=(Call(name.partition("\n")[0], value),), repaired=repaired, complete=cut)


def _read_inline_input(written: str) -> object:
    try:
        args, end = read_keywords(written, 0)
    except Unreadable:
        return written
    return args if args and end == len(written) else _unwrap(written)


def _trim(written: str) -> str:
    """Strip an input. Code that starts on a line of its own keeps its first indentation."""
    first, _, rest = written.rstrip().partition("\n")
    rest = rest.lstrip("\r\n")
    indented = not first.strip() and "\n" in rest and not _OPEN_FENCE.match(rest)
    return rest if indented else written.strip()


def _find_input_end(text: str, label: _Label, later: list[_Label]) -> int:
    """Where an Action Input ends. A label inside its code does not end it."""
    if opened := _OPEN_FENCE.match(text, label.end):
        fences = re.compile(rf"^[ \t]{{0,3}}{opened[1]}", re.MULTILINE).finditer(text, opened.end())
        if closed := _find_first_unquoted(text, opened.end(), (fence.end() for fence in fences)):
            return closed
    spelling = _describe_spelling(text, label)
    starts = (other.start for other in later if _describe_spelling(text, other) in ("", spelling))
    return _find_first_unquoted(text, label.end, starts) or len(text)


def _describe_spelling(text: str, label: _Label) -> str:
    """A label's indentation, `#` and case, which tell code such as `action: str` from a label."""
    written = text[label.start : label.end]
    return written[: len(written) - len(written.lstrip(" \t#"))] + "a" * written[0].islower()


def _find_first_unquoted(text: str, start: int, positions: Iterator[int]) -> int | None:
    strings = _STRING.finditer(text, start)
    string = next(strings, None)
    for position in positions:
        while string and string.end() <= position:
            string = next(strings, None)
        if string is None or string.start() >= position:
            return position
    return None


def _unwrap(written: str) -> str:
    if (inside := strip_fence(written)) is not written:
        return inside
    if (fence := _OPEN_FENCE.match(written)) and written.endswith(f"\n{fence[1]}"):
        return written[fence.end() : -len(fence[1]) - 1]  # The code has a fence in a string.
    if written.endswith("\n```") and written.count("```") == 1:
        return _unwrap(written.removesuffix("```").rstrip())
    match = _WRAPPED.fullmatch(written)
    if match is None:
        return written
    return unescape(match[2]) if match[2] is not None else match[match.lastindex or 0]
