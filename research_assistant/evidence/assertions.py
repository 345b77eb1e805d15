"""Masking the parts of a Markdown text that claim nothing: code, addresses and numbering."""

import json
import re
from collections.abc import Iterator
from itertools import islice

BLANK = "\0"
"""Replaces each masked character, so that offsets still fit the original text."""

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
_MAX_JSON_STARTS = 200
_SHORT_LIST = 9


def extract_prose(text: str) -> str:
    """Mask code, addresses, file names and list numbers, which leaves the prose."""
    text = _ADDRESS.sub(_mask, mask_code(text))
    file_names = _FILE_NAME.finditer(text) if _SUFFIX.search(text) else ()
    return mask_spans(text, [*_find_numbering(text), *(name.span() for name in file_names)])


def mask_code(text: str) -> str:
    """Mask code blocks and inline code. JSON is data, so its values stay."""
    data = list(_find_json(text)) if "{" in text or '"' in text else []
    if "```" in text or "~~~" in text or "\n\n    " in text:
        text = _mask_code_blocks(text)
    for start, values in data:
        text = text[:start] + values + text[start + len(values) :]
    if "`" in text:
        text = _INLINE_CODE.sub(lambda m: m[0] if _ONLY_NUMERAL.fullmatch(m[2]) else _mask(m), text)
    return text


def mask_spans(text: str, spans: list[tuple[int, int]]) -> str:
    """Replace each span with `BLANK`s."""
    parts, done = [], 0
    for start, end in sorted(spans):
        if end > done:
            start = max(start, done)
            parts += [text[done:start], BLANK * (end - start)]
            done = end
    return "".join([*parts, text[done:]])


def _find_json(text: str) -> Iterator[tuple[int, str]]:
    """Yield the start of each piece of JSON, and its text with all but the values masked."""
    position = 0
    for opening in islice(_JSON_START.finditer(text), _MAX_JSON_STARTS):
        if (start := opening.end() - 1) < position:
            continue
        try:
            position = json.JSONDecoder().raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            continue
        if text[start] != '"' or (start, position) == (0, len(text)):
            yield start, _JSON_PART.sub(_mask_json_syntax, text[start:position])


def _mask_json_syntax(part: re.Match[str]) -> str:
    if part[1] is None or part[2]:
        return ("\n" if part[0] == "," else BLANK) * len(part[0])
    return BLANK + re.sub(r"""\\(?:u\w{4}|.)|['“”]""", _mask, part[1]) + BLANK


def _mask(match: re.Match[str]) -> str:
    return BLANK * len(match[0])


def _mask_code_blocks(text: str) -> str:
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


def _find_numbering(text: str) -> list[tuple[int, int]]:
    """Find the numbers of list items. A lone "820. That is all" is an answer, not item 820."""
    items = list(_NUMBERED.finditer(text))
    seen = {int(item[1]) for item in items}
    found = [m for m in items if (n := int(m[1])) <= _SHORT_LIST or seen & {n - 1, n + 1}]
    found += _HEADING.finditer(text)
    found += _find_sequences(_IN_LINE, text) + _find_sequences(_FIRST_CELL, text)
    return [match.span(1) for match in found]


def _find_sequences(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    """Find the matches whose numbers run 1, 2, 3 and so on."""
    runs: list[list[re.Match[str]]] = [[]]
    for match in pattern.finditer(text):
        if int(match[1]) == 1:
            runs.append([])
        if int(match[1]) == len(runs[-1]) + 1:
            runs[-1].append(match)
    return [match for run in runs if len(run) > 1 for match in run]
