"""An answer as paragraphs, tables and code, from which the Word and LaTeX files are written."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from markdown_it.token import Token

from research_assistant.display.answer import list_omitted_figures
from research_assistant.display.citations import References
from research_assistant.display.escaping import summarize_checks
from research_assistant.display.formulas import Formula
from research_assistant.display.html_templates import is_web_address
from research_assistant.display.markdown import MarkedText, find_doubt, find_figure, strip_markers
from research_assistant.results import Answer, Source, State
from research_assistant.studies.report.words import choose_words

_TABLE_CAPTION = re.compile(r"(?:Table|表) \d+[.,]?")
_TABLE_POINTS, _PAGE_CHARS, _PADDING = 9, 100, 3
"""The size of a table's type, and how many of its characters span a page and a column's padding."""


@dataclass(frozen=True)
class Run:
    """A stretch of text with one formatting."""

    text: str = ""
    bold: bool = False
    italic: bool = False
    code: bool = False
    doubt: State | None = None
    """The state of the claim that it is part of, if that is flagged or not checked."""
    cited: tuple[Source, ...] = ()
    name: str = ""
    """The name of the study that is cited, if the citation follows it."""
    formula: Formula | None = None


@dataclass
class Block:
    """A "paragraph", "heading", "quote", "item", "code", "table" or "figure"."""

    kind: str
    runs: list[Run] = field(default_factory=list)
    """Its text, which for a table or a figure is the caption."""
    level: int = 0
    """A heading's level, or the depth of an item's list."""
    marker: str = ""
    """An item's bullet or number, or a figure's file name."""
    rows: list[list[list[Run]]] = field(default_factory=list)


def build_blocks(answer: Answer, figures: Collection[str]) -> list[Block]:
    """Build the answer's text, under its question unless it has a title, and any failure.

    A figure stands where the text shows it, over the paragraph that follows, or else at the end.
    """
    blocks: list[Block] = []
    for block in _read_blocks(MarkedText(answer, whole_citations=True), figures):
        last = blocks[-1] if blocks else Block("")
        if last.kind == "figure" and block.kind == "paragraph" and not last.runs:
            last.runs = block.runs
            continue
        is_caption = last.runs and last.runs[0].bold and _TABLE_CAPTION.fullmatch(last.runs[0].text)
        if block.kind == "table" and is_caption:
            block.runs = blocks.pop().runs
        blocks.append(block)
    if not answer.text.startswith("# "):
        blocks.insert(0, Block("heading", [Run(answer.question)], level=1))
    if answer.status != "answered":
        ending = Run(f"Status: {answer.status.replace('_', ' ')}. {answer.error or ''}", bold=True)
        blocks.append(Block("paragraph", [ending]))
    placed = {block.marker for block in blocks if block.kind == "figure"}
    return blocks + [Block("figure", [Run(n)], marker=n) for n in figures if n not in placed]


def fit_table(table: Block) -> tuple[list[float], float]:
    """Each column's share of the page's width, and the size of type at which no word is broken."""
    least, most = [], []
    for column in zip(*table.rows, strict=False):
        texts = [
            "".join("0" * (14 if r.name else 4) if r.cited else r.text for r in cell)
            for cell in column
        ]
        texts = [re.sub("[\u3000-\u9fff]", "m ", text) for text in texts]
        least.append(_PADDING + min(24, max(map(len, " ".join(texts).split()), default=1)))
        most.append(_PADDING + min(60, max(len(texts[0]) // 2, *map(len, texts[1:]), least[-1])))
    # As in a browser, the room that is left goes to the columns that would use it.
    spare = max(0, _PAGE_CHARS - sum(least)) / (sum(most) - sum(least))
    widths = [low + (high - low) * min(1, spare) for low, high in zip(least, most, strict=True)]
    points = max(5, _TABLE_POINTS * min(1, _PAGE_CHARS / sum(least)))
    return [width / sum(widths) for width in widths], round(points * 2) / 2


def name_heading(answer: Answer, heading: str) -> str:
    """A heading that an export adds, in a report's language."""
    return choose_words(answer.question)[heading] if answer.style == "report" else heading


def build_notes(answer: Answer, references: References) -> list[Block]:
    """Build the notes: the claims in doubt, what was checked, and figures that are left out."""
    blocks = []
    for state, reasons in references.group_doubts().items():
        blocks.append(Block("heading", [Run(name_heading(answer, state.capitalize()))], level=2))
        lines = (f"{reason}: {' · '.join(claims)}" for reason, claims in reasons.items())
        blocks += [Block("item", [Run(line)], 1, "•") for line in lines]
    notes = [summarize_checks(answer), *list_omitted_figures(answer)]
    return [*blocks, *(Block("paragraph", [Run(note, italic=True)]) for note in notes)]


def _read_blocks(text: MarkedText, figures: Collection[str]) -> Iterator[Block]:
    depth, quoted, marker, heading = 0, 0, "", 0
    table: Block | None = None
    for token in text.tokens:
        kind = token.type
        if kind.endswith(("_list_open", "_list_close")):
            depth += token.nesting
        elif kind.startswith("blockquote"):
            quoted += token.nesting
        elif kind == "list_item_open":
            marker = f"{token.info}." if token.info else "•"
        elif kind.startswith("heading"):
            heading = int(token.tag[1]) if token.nesting > 0 else 0
        elif kind == "table_open":
            yield (table := Block("table"))
        elif kind == "table_close":
            table = None
        elif kind == "tr_open" and table:
            table.rows.append([])
        elif kind in ("fence", "code_block"):
            yield Block("code", list(_split_runs(text, token.content.rstrip("\n"), Run(code=True))))
        elif kind == "inline" and table:
            table.rows[-1].append(list(_read_inline(text, token)))
        elif kind == "inline" and (name := find_figure(token.content)) in figures:
            yield Block("figure", marker=name)
        elif kind == "inline":
            kind = "heading" if heading else "item" if depth else "quote" if quoted else "paragraph"
            yield Block(kind, list(_read_inline(text, token)), heading or depth, marker)
            marker = ""


def _read_inline(text: MarkedText, parent: Token) -> Iterator[Run]:
    formatting, address = Run(), ""
    for token in parent.children or ():
        if token.type.startswith("strong"):
            formatting = replace(formatting, bold=token.nesting > 0)
        elif token.type.startswith("em"):
            formatting = replace(formatting, italic=token.nesting > 0)
        elif token.type.endswith("break"):
            yield Run(" ")
        elif token.type == "link_open":
            address = "" if token.markup == "autolink" else strip_markers(str(token.attrs["href"]))
        elif token.type == "link_close" and is_web_address(address):
            yield Run(f" ({address})")
        elif token.type == "s_open":
            yield Run("[struck out] ")
        else:
            is_code = token.type == "code_inline"
            yield from _split_runs(text, token.content, replace(formatting, code=is_code))


def _split_runs(text: MarkedText, content: str, formatting: Run) -> Iterator[Run]:
    for piece, spans in text.split_pieces(content):
        check = find_doubt(spans)
        yield replace(
            formatting,
            text=piece,
            doubt=check.state if check else None,
            cited=next((span.cited for span in spans if span.cited), ()),
            name=next((span.name for span in spans if span.cited), ""),
            formula=next((span.formula for span in spans if span.formula), None),
        )
