"""An answer as a Word document, with one numbered reference for each paper."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from research_assistant.display.bibtex import RESULT_NAMES
from research_assistant.display.blocks import (
    Block,
    Run,
    build_blocks,
    build_notes,
    fit_table,
    name_heading,
)
from research_assistant.display.citations import Piece, References
from research_assistant.results import Answer
from research_assistant.studies.export import UNWRITABLE

_PAGE_CM, _MARGIN_CM, _TEXT_CM, _TALLEST_CM = (21, 29.7), 2.5, 16, 21
_STYLES = {
    "Normal": 11,
    "Title": 18,
    "Heading 1": 14,
    "Heading 2": 12,
    "Heading 3": 11,
    "Caption": 10,
}
"""Each style's size, in points."""
_RULE = 'w:val="single" w:sz="6" w:color="000000"'
_HIGHLIGHTS = {"flagged": "YELLOW", "not checked": "GRAY_25"}


def to_word(answer: Answer, figures: Mapping[str, bytes], references: References) -> bytes:
    document = _make_document()
    for block in [*build_blocks(answer, figures), *build_notes(answer, references)]:
        if block.kind == "figure":
            _add_figure(document, figures[block.marker])
        _add_block(document, block, references)
    if references.documents:
        document.add_paragraph(name_heading(answer, "References"), "Heading 1")
    _add_references(document, references)
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def _make_document() -> Any:
    """An empty manuscript: A4, black serif type and numbered pages."""
    import docx
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Cm, Pt, RGBColor

    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    page = document.sections[0]
    page.page_width, page.page_height = map(Cm, _PAGE_CM)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm(_MARGIN_CM)
    for name, points in _STYLES.items():
        style = document.styles[name]
        for themed in style.element.xpath(".//w:rFonts | .//w:pBdr"):
            themed.getparent().remove(themed)
        style.font.name, style.font.size = "Times New Roman", Pt(points)
        style.font.color.rgb, style.font.bold = RGBColor(0, 0, 0), name not in ("Normal", "Caption")
        style.paragraph_format.space_after = Pt(8 if points < 18 else 14)
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    footer._p.append(_parse('fldSimple w:instr="PAGE"', "<w:r><w:t>1</w:t></w:r>"))
    return document


def _parse(tag: str, inside: str = "") -> Any:
    """An element for which python-docx has no property."""
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    return parse_xml(f"<w:{tag} {nsdecls('w')}>{inside}</w:{tag.split()[0]}>")


def _add_figure(document: Any, data: bytes) -> None:
    from docx.shared import Cm

    picture = document.add_picture(io.BytesIO(data))
    scale = min(1, Cm(_TEXT_CM) / picture.width, Cm(_TALLEST_CM) / picture.height)
    picture.width, picture.height = int(picture.width * scale), int(picture.height * scale)
    document.paragraphs[-1].paragraph_format.keep_with_next = True


def _add_table(document: Any, block: Block, references: References) -> None:
    """Add a table with three rules, whose headings are repeated on each page."""
    from docx.shared import Cm, Pt

    if block.runs:
        _add_runs(caption := document.add_paragraph(style="Caption"), block.runs, references)
        caption.paragraph_format.keep_with_next = True
    shares, points = fit_table(block)
    table = document.add_table(len(block.rows), len(shares))
    table.autofit = False
    margins = "".join(f'<w:{side} w:w="50" w:type="dxa"/>' for side in ("left", "right"))
    table._tbl.tblPr.xpath("w:tblLayout")[0].addnext(_parse("tblCellMar", margins))
    for column, share in zip(table.columns, shares, strict=True):
        column.width = Cm(_TEXT_CM * share)
    last = len(block.rows) - 1
    for at, (row, cells) in enumerate(zip(table.rows, block.rows, strict=True)):
        row._tr.get_or_add_trPr().extend(map(_parse, ["cantSplit", *["tblHeader"] * (not at)]))
        rules = f"<w:top {_RULE}/>" * (not at) + f"<w:bottom {_RULE}/>" * (at in (0, last))
        for cell, runs, share in zip(row.cells, cells, shares, strict=False):
            cell.width = Cm(_TEXT_CM * share)
            cell._tc.get_or_add_tcPr().append(_parse("tcBorders", rules))
            _add_runs(paragraph := cell.paragraphs[0], runs, references)
            layout = paragraph.paragraph_format
            layout.space_before, layout.space_after, layout.line_spacing = Pt(2), Pt(2), 1
            layout.keep_with_next = at < min(2, last)
            for run in paragraph.runs:
                run.font.size, run.bold = Pt(points), run.bold or not at or None
    document.add_paragraph().paragraph_format.space_after = 0


def _add_references(document: Any, references: References) -> None:
    from docx.shared import Inches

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
        _add_table(document, block, references)
        return
    heading = "Title" if block.level == 1 else f"Heading {block.level - 1}"
    styles = {"heading": heading, "quote": "Quote", "figure": "Caption"}
    paragraph = document.add_paragraph(style=styles.get(block.kind))
    if block.kind == "item":  # Word's own lists would go on counting from one list to the next.
        paragraph.paragraph_format.left_indent = Inches(0.3 * block.level)
        paragraph.paragraph_format.first_line_indent = Inches(-0.3)
        paragraph.add_run(f"{block.marker}\t")
    _add_runs(paragraph, block.runs, references)


def _add_runs(paragraph: Any, runs: Sequence[Run], references: References) -> None:
    for run in runs:
        parts = run.formula.pieces if run.formula else [("", run.text)]
        pieces = [Piece(words, shift=sign) for sign, words in parts]
        if run.cited and (pieces := references.cite_study(run.cited, run.name)) and pieces[0].shift:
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
