"""The part of a Markdown text that asserts something: no code, addresses or numbering."""

import json
import re
from collections.abc import Iterator
from itertools import islice

BLANK = "\0"
"""Stands for each character left out, so that spans hold for the original text."""

_FENCE = re.compile(r"[ \t>]*+(?:(?:[-*+]|\d+[.)]) +)?(`{3,}+(?!.*`)|~{3,}+)")
_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")
_INLINE_CODE = re.compile(r"(?<!`)(`{1,3}+)([^`\n]++)\1")
_ONLY_NUMERAL = re.compile(r"[-+$€£¥]*\d[\d,.]*%?")
_SUFFIXES = (
    "csv|tsv|txt|md|pdf|docx?|xlsx?|pptx?|jsonl?|html?|xml|png|jpe?g|svg|py|ipynb|db|sqlite3?|"
    "sql|zip|parquet|ya?ml|tex|bib|log|com|org|net|edu|gov"
)
_SUFFIX = re.compile(r"\.[A-Za-z]")
_FILE_NAME = re.compile(rf"(?<![\w./\\-])[\w./\\-]{{1,200}}\.(?:{_SUFFIXES})\b", re.I | re.A)
_ADDRESS = re.compile(
    r"(?<=\])\([^()\s]*+(?:\([^()\s]*+\)[^()\s]*+)?(?: \"[^\"\n]*+\")?\)"
    r"|(?:https?://|www\.|\b10\.\d{4,9}/)[!#-;=?-Z\\^-~]++"
    r"|</?[a-z][a-z0-9]*+(?: [a-z-]++=\"[^\"<>\n]*+\")*+ ?/?>|&#\w++;"
    r"|^ {0,3}\[\^\d++\]:|^ {0,3}\[\d++\]:(?= *+<?http)"
    r"|(?<=[a-z)])\^\{?\d\b|\b(?:[Ss]tep|[Ss]ource) \d{1,2}\b(?![.,]\d)|步骤 ?\d+|第 ?\d+ ?步"
    r"|['’]\d0s\b",
    re.M,
)
_NUMBERED = re.compile(
    r"^[ \t>*_+•#-]*+[(（]?(\d{1,3})(?:[.)][*_]*+[ \t]++(?=\S)|[、）]|[.．](?=[^\W\d]))", re.M
)
_HEADING = re.compile(
    r"^(?:#++ [*_]*|\*\*(?=\d\.\d [A-Z]))(\d\d?(?:\.\d\d?){0,4})\.? (?![a-z%])", re.M
)
_IN_LINE = re.compile(r"(?:(?<=[\s(（:：;；，。])|^)(\d\d?)(?:[)）、]|\.(?= \w))")
_FIRST_CELL = re.compile(r"^\| *+\**(\d{1,3})\.?\** *+\|", re.M)
_JSON_START = re.compile(r'\{(?=\s*")|\[(?=\s*["{])|\A"|```json\s*\[')
_JSON_PART = re.compile(r'"((?:[^"\\]|\\.)*+)"(\s*+:)?|[\[\]{},]')
_MOST_JSON = 200
_SHORT_LIST = 9


def prose_of(text: str) -> str:
    """`text`, as long as it was, with `BLANK` in place of what claims nothing."""
    text = _ADDRESS.sub(_gone, without_code(text))
    return blanked(text, [*_numbering(text), *_file_names(text)])


def without_code(text: str) -> str:
    """`text` with `BLANK` in place of code. JSON is data, so its values stay."""
    data = list(_json_in(text)) if "{" in text or '"' in text else []
    if "```" in text or "~~~" in text or "\n\n    " in text:
        text = _without_blocks(text)
    for start, values in data:
        text = text[:start] + values + text[start + len(values) :]
    if "`" in text:
        text = _INLINE_CODE.sub(lambda m: m[0] if _ONLY_NUMERAL.fullmatch(m[2]) else _gone(m), text)
    return text


def blanked(text: str, spans: list[tuple[int, int]]) -> str:
    """`text` with `BLANK` over each span."""
    parts, done = [], 0
    for start, end in sorted(spans):
        if end > done:
            start = max(start, done)
            parts += [text[done:start], BLANK * (end - start)]
            done = end
    return "".join([*parts, text[done:]])


def _json_in(text: str) -> Iterator[tuple[int, str]]:
    """Where the text has JSON, and that JSON with only its values left: no keys, no quote marks."""
    position = 0
    for opening in islice(_JSON_START.finditer(text), _MOST_JSON):
        if (start := opening.end() - 1) < position:
            continue
        try:
            position = json.JSONDecoder().raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            continue
        if text[start] != '"' or (start, position) == (0, len(text)):
            yield start, _JSON_PART.sub(_value_only, text[start:position])


def _value_only(part: re.Match[str]) -> str:
    if part[1] is None or part[2]:
        return ("\n" if part[0] == "," else BLANK) * len(part[0])
    return BLANK + re.sub(r"""\\(?:u\w{4}|.)|['“”]""", _gone, part[1]) + BLANK


def _gone(match: re.Match[str]) -> str:
    return BLANK * len(match[0])


def _without_blocks(text: str) -> str:
    lines, fence, in_list, after_gap = [], "", False, False
    for line in text.split("\n"):
        mark, indented = _FENCE.match(line), line.startswith(("    ", "\t"))
        is_code = bool(fence or mark) or (indented and after_gap and not in_list)
        if not fence:
            fence = mark[1] if mark else ""
        elif mark and mark[1].startswith(fence) and not line[mark.end() :].strip():
            fence = ""
        if line.strip() and not is_code:
            in_list = bool(_ITEM.match(line)) or (in_list and line[0].isspace())
        after_gap = is_code or not line.strip()
        lines.append(BLANK * len(line) if is_code else line)
    return "\n".join(lines)


def _file_names(text: str) -> list[tuple[int, int]]:
    if not _SUFFIX.search(text):
        return []
    return [match.span() for match in _FILE_NAME.finditer(text)]


def _numbering(text: str) -> list[tuple[int, int]]:
    """The numbers of list items. A lone "820. That is all" is an answer, not the 820th item."""
    items = list(_NUMBERED.finditer(text))
    seen = {int(item[1]) for item in items}
    found = [m for m in items if (n := int(m[1])) <= _SHORT_LIST or seen & {n - 1, n + 1}]
    found += [*_HEADING.finditer(text), *_counting(_IN_LINE, text), *_counting(_FIRST_CELL, text)]
    return [match.span(1) for match in found]


def _counting(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """The matches that count 1, 2, 3 and so on."""
    runs: list[list[re.Match[str]]] = [[]]
    for match in pattern.finditer(text):
        if int(match[1]) == 1:
            runs.append([])
        if int(match[1]) == len(runs[-1]) + 1:
            runs[-1].append(match)
    return [match for run in runs if len(run) > 1 for match in run]
