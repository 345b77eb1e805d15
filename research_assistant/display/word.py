"""An answer as a Word document, with one numbered reference for each paper."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from research_assistant.display.bibtex import RESULT_NAMES
from research_assistant.display.blocks import Block, Run, build_blocks, build_notes
from research_assistant.display.citations import Piece, References
from research_assistant.results import Answer
from research_assistant.studies.export import UNWRITABLE

_WIDEST_INCHES = 6.0
_HIGHLIGHTS = {"flagged": "YELLOW", "not checked": "GRAY_25"}


def to_word(answer: Answer, figures: Mapping[str, bytes], references: References) -> bytes:
    import docx
    from docx.shared import Inches

    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    for block in build_blocks(answer):
        _add_block(document, block, references)
    for number, (name, data) in enumerate(figures.items(), 1):
        picture = document.add_picture(io.BytesIO(data))
        if (scale := Inches(_WIDEST_INCHES) / picture.width) < 1:
            picture.width, picture.height = int(picture.width * scale), int(picture.height * scale)
        words = " ".join(re.findall(r"[^\W_]+", name.rpartition(".")[0])).capitalize()
        caption = f"Figure {number}. {words}" if answer.style == "report" else name
        document.add_paragraph(UNWRITABLE.sub("\ufffd", caption), "Caption")
    for block in build_notes(answer, references):
        _add_block(document, block, references)
    _add_references(document, references)
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def _add_references(document: Any, references: References) -> None:
    from docx.shared import Inches

    if references.documents:
        _add_block(document, Block("heading", [Run("References")], level=2), references)
    for at, (source, *_) in enumerate(references.documents):
        paragraph = document.add_paragraph()
        paragraph.paragraph_format.left_indent = Inches(0.4)
        paragraph.paragraph_format.first_line_indent = Inches(-0.4)
        _add_pieces(paragraph, references.write_entry(at), Run())
        if source.kind in RESULT_NAMES:
            _add_block(document, Block("code", [Run(source.locator, code=True)]), references)


def _add_block(document: Any, block: Block, references: References) -> None:
    from docx.shared import Inches

    if block.kind == "table":
        table = document.add_table(len(block.rows), len(block.rows[0]), "Light Grid Accent 1")
        for row, cells in zip(table.rows, block.rows, strict=True):
            for cell, runs in zip(row.cells, cells, strict=False):
                _add_runs(cell.paragraphs[0], runs, references)
        document.add_paragraph()
        return
    heading = "Title" if block.level == 1 else f"Heading {block.level - 1}"
    paragraph = document.add_paragraph(style={"heading": heading, "quote": "Quote"}.get(block.kind))
    if block.kind == "item":  # Word's own lists would go on counting from one list to the next.
        paragraph.paragraph_format.left_indent = Inches(0.3 * block.level)
        paragraph.paragraph_format.first_line_indent = Inches(-0.3)
        paragraph.add_run(f"{block.marker}\t")
    _add_runs(paragraph, block.runs, references)


def _add_runs(paragraph: Any, runs: Sequence[Run], references: References) -> None:
    for run in runs:
        parts = run.formula.pieces if run.formula else [("", run.text)]
        pieces = [Piece(words, shift=sign) for sign, words in parts]
        if run.cited and (pieces := references.cite(run.cited)) and pieces[0].shift:
            for last in paragraph.runs[-1:]:  # A raised citation touches its word.
                last.text = last.text.removesuffix(" ")
        _add_pieces(paragraph, pieces, run)


def _add_pieces(paragraph: Any, pieces: Sequence[Piece], run: Run) -> None:
    from docx.enum.text import WD_COLOR_INDEX

    for piece in pieces:
        added = paragraph.add_run(UNWRITABLE.sub("\ufffd", piece.text))
        added.bold = run.bold or piece.bold or None
        added.italic = run.italic or piece.italic or None
        added.font.name = "Consolas" if run.code else None
        if piece.shift:
            setattr(added.font, "superscript" if piece.shift == "^" else "subscript", True)
        if run.doubt:
            added.font.highlight_color = WD_COLOR_INDEX[_HIGHLIGHTS[run.doubt]]
