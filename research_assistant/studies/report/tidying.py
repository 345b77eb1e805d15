"""Tidying what the model wrote: copied headers, repeated sentences and a broken-off end."""

import re
from collections.abc import Iterator
from dataclasses import replace

from research_assistant.evidence.assertions import mask_code
from research_assistant.evidence.claims import find_claims, split_sentences
from research_assistant.evidence.statements import Statement, find_statements, measure_overlap
from research_assistant.results import Answer, Source
from research_assistant.tools.base import ToolResult

_LEAST_OVERLAP = 0.6
_MARK = r"(?:\[\d+\] ?)"
_STUDY_LINE = re.compile(r"(?m)^[#* ]*Study: (?:(?![.。] ).){1,200}\n+")
_SIGNIFICANT = re.compile(r"significan|显著|统计学", re.I)
_TESTED = re.compile(rf"{_SIGNIFICANT.pattern}|\bp(?:\b|_)|\bci(?:\b|_)|interval|区间|p值", re.I)
_WHOLE = re.compile(rf"[.!?。！？][\"”」*)\s]*{_MARK}*\s*\Z")


def tidy_text(answer: Answer, seen: set[str]) -> str:
    """The answer's text, fit for a report. `seen` has the report's sentences, and gains these."""
    text = answer.text
    headers = {pattern for source in answer.sources for pattern in _match_header(source)}
    for pattern in sorted(headers, key=lambda each: (-len(each), each)):
        text = re.sub(pattern, "", text)
    if answer.status == "cut_off":
        text = _drop_broken_end(text, answer)
    repeats = []
    for statement in find_statements(replace(answer, text=text)):
        if statement.text.startswith("|"):
            continue
        if (words := _normalise(statement)) in seen:
            repeats.append(statement)
        seen.add(words)
    for statement in reversed(repeats):
        text = text[: statement.start] + text[statement.start + len(statement.text) :].lstrip(" ")
    if text != answer.text:
        text = re.sub(r"(?m)^ *(?:[-*+•]|\d+[.)]) *$\n?| +$", "", text)
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def tidy_paragraph(answer: Answer, seen: set[str], *, strictly: bool) -> str:
    """Tidy what the model wrote from a table's cells, which are its sources.

    It may not call a result significant, or not, unless a cell has a test or an interval.
    `strictly` keeps only the sentences most of whose words are in the cells.
    """
    text = _STUDY_LINE.sub("", tidy_text(answer, seen))
    cells = "\n".join(source.text for source in answer.sources)
    for statement in reversed(find_statements(replace(answer, text=text))):
        is_untested = _SIGNIFICANT.search(statement.text) and not _TESTED.search(cells)
        if is_untested or (strictly and measure_overlap(statement.words, cells) < _LEAST_OVERLAP):
            end = statement.start + len(statement.text)
            text = text[: statement.start] + text[end:].lstrip(" ")
    return re.sub(r"(?m) +$", "", text).strip()


def _match_header(source: Source) -> Iterator[str]:
    """Patterns for the line above a passage. A bare file name within a sentence is no header."""
    if source.kind in ("sql", "code", "tool"):
        return
    shown = ToolResult(sources=(replace(source, number=0),)).text.partition("\n")[0]
    header = rf"\**{re.escape(shown)}(?!\w)\**"
    yield rf"(?m)(?:^[#>* -]*|(?<=[.!?。] )){_MARK}?{header}(?: ?{_MARK}*\.?$\n?| ?[:：]\** *)"
    yield rf"(?m)(?:^|(?<=[.!?。] )){_MARK}{header}\.? *"
    if source.title:
        yield rf"(?m)(?:^|(?<=[.!?。] )){header} ?{_MARK}*\.? *(?![ a-z,])"
        yield rf"(?m)^[#* ]*{_MARK}?{re.escape(source.title)}\** ?{_MARK}*$\n?"


def _drop_broken_end(text: str, answer: Answer) -> str:
    claims, prose = find_claims(text, [s.number for s in answer.sources]), mask_code(text)
    for sentence in reversed(split_sentences(text, claims)):
        words = prose[sentence.start : sentence.end]
        # At the very end, "0." may be the start of "0.93".
        may_go_on = sentence.end == len(text) and re.search(r"\d\.\Z", words)
        if _WHOLE.search(words) and re.search(r"[^\W\d]", words) and not may_go_on:
            return text[: sentence.end]
    return ""


def _normalise(statement: Statement) -> str:
    return " ".join(statement.words.casefold().split()).rstrip(".。 ")
