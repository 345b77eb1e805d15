"""Tables that are laid out with spaces under a ruled line, as Pandoc and reStructuredText write.

They are rewritten with pipes, which is how every other reader gives a table.
"""

import re
from collections.abc import Sequence

from research_assistant.documents.notation.markdown_tables import write_table

_RULE = re.compile(r" *([-=])\1+(?: +\1+)+ *")
_BORDER = re.compile(r" *[-=][-= ]{4,}")
_CELL = re.compile(r"\S+(?:\s\S+)*")
_FENCE = re.compile(r" *(?:```|~~~)")
_GLUED_FENCE = re.compile(r"(?<=[^:\n])(?=::::(?!:))|(?<=[^:]::::) (?=\S)")
"""Where the mark that opens or closes a block has lost its own line, and so runs into a row."""
_FIGURE = re.compile(r"[\W_]*\d")
_MOST_HEADER_LINES = 5


def convert_ruled_tables(text: str) -> str:
    """The text with each such table in Markdown's pipes. Fenced code is left as it is."""
    lines, at, in_code = _GLUED_FENCE.sub("\n\n", text).split("\n"), 0, False
    while at < len(lines):
        in_code ^= bool(_FENCE.match(lines[at]))
        if not in_code and _RULE.fullmatch(lines[at]) and (found := _read_table(lines, at)):
            start, end, rows = found
            lines[start:end], at = [write_table(rows)], start
        at += 1
    return "\n".join(lines)


def _read_table(lines: Sequence[str], rule: int) -> tuple[int, int, list[list[str]]] | None:
    """The first line of the table that has this rule, the one just past it, and its rows."""
    starts = [column.start() for column in re.finditer(r"\S+", lines[rule])]
    above = range(rule - 1, max(-1, rule - 2 - _MOST_HEADER_LINES), -1)
    top = next((n for n in above if not lines[n].strip() or _BORDER.fullmatch(lines[n])), -1)
    is_boxed = top >= 0 and bool(lines[top].strip())
    start = top if is_boxed else max(top + 1, rule - 1)
    header = list(lines[start + is_boxed : rule])
    groups: list[list[str]] = [[]]
    end = rule + 1
    while end < len(lines) and not _BORDER.fullmatch(line := lines[end]):
        # A row of empty cells is as wide as the table. Only a box lets blank lines part the rows.
        if not (line.strip() or is_boxed or len(line) > starts[-1] // 2):
            break
        if line.strip():
            groups[-1].append(line)
        elif groups[-1]:
            groups.append([])
        end += 1
    if end < len(lines) and _BORDER.fullmatch(lines[end]):
        end += 1
        if not header and _RULE.fullmatch(lines[end - 1]) and any(lines[end : end + 1]):
            return None  # That was the rule under the header, where the table will be found.
    elif is_boxed:
        return None
    is_wrapped = is_boxed and len(groups) > 1
    body = groups if is_wrapped else [[line] for group in groups for line in group]
    rows = [_read_row(group, starts) for group in (header, *body) if group]
    return (start, end, _restore_spans(rows)) if len(rows) > 1 else None


def _read_row(lines: Sequence[str], starts: Sequence[int]) -> list[str]:
    """A row's cells. Each goes to the nearest column, as wide letters and edits shift a line."""
    row = [""] * len(starts)
    for line in lines:
        cells, first = list(_CELL.finditer(line)), 0
        for number, cell in enumerate(cells):
            last = max(first, len(starts) - len(cells) + number)
            column = min(range(first, last + 1), key=lambda n: _measure_gap(cell.span(), starts, n))
            row[column] += f" {cell[0]}"
            first = min(column + 1, len(starts) - 1)
    return [cell.strip() for cell in row]


def _measure_gap(span: tuple[int, int], starts: Sequence[int], column: int) -> float:
    """How far a cell's middle is from a column."""
    middle, (left, right) = sum(span) / 2, [*starts, float("inf")][column : column + 2]
    return max(left - middle, middle - right + 1, 0)


def _restore_spans(rows: list[list[str]]) -> list[list[str]]:
    """Spread headings over the sub-headings that repeat under them.

    These tables cannot merge cells, so a converter closes the headings up to the left.
    """
    header, second = rows[0], rows[1]
    named = [text for text in header[1:] if text]
    if header[-1] or not named or any(map(_FIGURE.match, second)):
        return rows
    # A cell that reaches down from the first row has no place in the second.
    is_shifted = bool(second[0]) and not second[-1] and second[0] in second[1:]
    below = second[:-1] if is_shifted else second[1:]
    names = [text.partition("(")[0].strip() for text in below]
    if names[0] not in names[1:] or not names[0]:
        return rows
    width, spans = names.index(names[0], 1), names.count(names[0])
    spread = [text for text in named[:spans] for _ in range(width)] + named[spans:]
    if len(spread) > len(below):
        return rows
    spread += [""] * (len(below) - len(spread))
    return [[header[0], *spread], ["" if is_shifted else second[0], *below], *rows[2:]]
