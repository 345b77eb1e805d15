"""The characters in a model's Markdown that mean themselves, though a parser would take them.

CommonMark reads `2*3*4` as 234 with the 3 in italics. Here a mark is emphasis only if it is one of
a pair that starts and ends at the edge of a word. Where that is in doubt, the mark is shown.
"""

import re
from collections import Counter, defaultdict

from markdown_it import MarkdownIt

from research_assistant.display.formulas import find_formulas
from research_assistant.evidence.assertions import BLANK, mask_spans

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\W_{_CJK}]"
"""A letter or digit of a script that puts spaces between its words."""
_NOT_PROSE = re.compile(
    r"\\[!-/:-@\[-`{-~]|(?<!`)(`++).{1,1000}?(?<!`)\1(?!`)"
    r"|<https?://[^\s<>]*+>|(?<=\])\([^()\s]*+\)"
)
_MARKS = re.compile(r"\*+|~+|_+|(?P<gap>\n\s*\n)")
_INERT = re.compile(r"(?<!\S)[*_~]++(?!\S)|(?<=[^\W_])_++(?=[^\W_])")
_NEVER_MARKUP = re.compile(
    r"\$|(?<!~)~(?!~)"
    r"|\b(?:__\w+__|_[A-Z]{2,}_|_*+[^\W_]++_++[^\W_]\w*+)\b"  # __init__, _TYPE_, n_iter_
    r"|\*++(?=[pP] ?[<≤] ?[\d.]*\d(?:[,;] *\*|\)|\.?$|\. ))",  # *p < .05, **p < .01
    re.ASCII | re.MULTILINE,
)
_GREATER_THAN = re.compile(r"^[ \t]*+(?:(?:[-*+]|\d+[.)]) ++)?(>)=?\d", re.MULTILINE)
_OPENER = re.compile(
    rf"(?<!{_LETTER})(?<![)\]}}%{BLANK}])(?!(?<=[{_CJK}])\*[^*A-Za-z])"
    r"(?:\*++|_++|~++)(?![\s,;:)\]}/]|\.\D)"
)
_CLOSER = re.compile(r"(?<![\s(\[{])")
_BEFORE_OPERAND = re.compile(rf"[*_~]++{_LETTER}|(?<=[\d)])\*++\(")
_ONE_WORD = re.compile(r"\*[^\W\d_]{1,40}|\*\*+[\w.]{1,40}")
_DEEPEST = 10
_BARE_ADDRESS = re.compile(r"https?://[^\s*]+")


def find_literal_marks(text: str) -> set[int]:
    """Find where a `*`, `_`, `~`, `$` or `>` outside code and formulas is not markup."""
    prose = _mask_code_and_formulas(text)
    literal = {at for found in _NEVER_MARKUP.finditer(prose) for at in range(*found.span())}
    marks = {found.start(1) for found in _GREATER_THAN.finditer(prose)}
    marks |= {at for at in literal if prose[at] == "$"}
    openers: defaultdict[str, list[range]] = defaultdict(list)
    for found in _MARKS.finditer(prose):
        run = range(*found.span())
        if found["gap"]:
            openers.clear()
        elif not _INERT.match(prose, run.start):
            marks.update(run)
            if run.start not in literal:
                marks.difference_update(_pair(prose, run, openers[found[0][0]]))
    return marks


def escape_literal_marks(text: str) -> str:
    """Escape the literal marks that a viewer could pair. Viewers link a bare address as it is."""
    counts, places = Counter(text), find_literal_marks(text)
    places -= {at for found in _BARE_ADDRESS.finditer(text) for at in range(*found.span())}
    return "".join(
        f"\\{char}" if at in places and (counts[char] > 1 or char == ">") else char
        for at, char in enumerate(text)
    )


def find_code_lines(text: str) -> set[int]:
    """Find the lines of the code blocks, counting from 0."""
    blocks = MarkdownIt("commonmark", {"html": False}).disable("inline").parse(text)
    spans = [t.map for t in blocks if t.map and t.type in ("fence", "code_block")]
    return {number for first, last in spans for number in range(first, last)}


def _mask_code_and_formulas(text: str) -> str:
    code, lines = find_code_lines(text), re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
    prose = "".join("\n" * len(line) if n in code else line for n, line in enumerate(lines))
    prose = mask_spans(prose, [(start, end) for start, end, _ in find_formulas(text)])
    return _NOT_PROSE.sub(lambda found: BLANK * len(found[0]), prose)


def _pair(prose: str, run: range, openers: list[range]) -> list[int]:
    """Close emphasis with a run of marks, or else open it. Return the places that were paired."""
    paired: list[int] = []
    can_open, start = _OPENER.match(prose, run.start), run.start
    while run and openers and _CLOSER.match(prose, start):
        nearest = range(len(openers))[::-1][:_DEEPEST]
        index = next((n for n in nearest if len(openers[n]) == len(run)), nearest[0])
        opener = openers[index]
        # Only `***` is two marks in one; in "**0.3* in all**" the single star is the author's.
        if len(opener) != len(run) and max(len(opener), len(run)) < 3:
            break
        # "*n*th" has emphasis, but "*3 and CYP2D6*4" has none.
        if _BEFORE_OPERAND.match(prose, start) and not _ONE_WORD.fullmatch(prose, opener[0], start):
            break
        count = min(len(opener), len(run))
        paired += [*opener[:count], *run[-count:]]
        openers[index:], run = filter(None, [opener[count:]]), run[:-count]
    if can_open and not paired:
        openers.append(run)
    return paired
