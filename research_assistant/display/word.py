"""An answer as a Word document, with one numbered reference for each paper."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

from research_assistant.display.bibtex import RESULT_NAMES, merge_sources
from research_assistant.display.blocks import Block, Run, build_blocks, build_notes
from research_assistant.display.local_paths import hide_local_paths
from research_assistant.display.references import describe_paper, list_references
from research_assistant.results import Answer, Source, format_page
from research_assistant.studies.export import UNWRITABLE

_WIDEST_INCHES = 6.0
_HIGHLIGHTS = {"flagged": "YELLOW", "not checked": "GRAY_25"}


def to_word(answer: Answer, figures: Mapping[str, bytes]) -> bytes:
    import docx
    from docx.shared import Inches

    answer = hide_local_paths(answer)
    document, documents = docx.Document(), list_references(answer)
    document.core_properties.author = document.core_properties.comments = ""
    numbers = {source: n for n, group in enumerate(documents, 1) for source in group}
    for block in build_blocks(answer):
        _add_block(document, block, numbers)
    for name, data in figures.items():
        picture = document.add_picture(io.BytesIO(data))
        if (scale := Inches(_WIDEST_INCHES) / picture.width) < 1:
            picture.width, picture.height = int(picture.width * scale), int(picture.height * scale)
        document.add_paragraph(UNWRITABLE.sub("\ufffd", name), "Caption")
    for block in [*build_notes(answer), *_build_references(documents)]:
        _add_block(document, block, numbers)
    document.save(saved := io.BytesIO())
    return saved.getvalue()


def _build_references(documents: Sequence[Sequence[Source]]) -> list[Block]:
    blocks = [Block("heading", [Run("References")], level=2)] if documents else []
    for number, document in enumerate(documents, 1):
        paper = merge_sources(document)
        if paper.kind in RESULT_NAMES:
            blocks.append(Block("paragraph", [Run(f"[{number}] {paper.title}:")]))
            blocks.append(Block("code", [Run(document[0].locator, code=True)]))
        else:
            parts = [*describe_paper(paper), f"doi:{paper.doi}" if paper.doi else paper.locator]
            blocks.append(Block("paragraph", [Run(f"[{number}] {'. '.join(parts)}")]))
    return blocks


def _add_block(document: Any, block: Block, numbers: Mapping[Source, int]) -> None:
    from docx.shared import Inches

    if block.kind == "table":
        table = document.add_table(len(block.rows), len(block.rows[0]), "Light Grid Accent 1")
        for row, cells in zip(table.rows, block.rows, strict=True):
            for cell, runs in zip(row.cells, cells, strict=False):
                _add_runs(cell.paragraphs[0], runs, numbers)
        document.add_paragraph()
        return
    heading = "Title" if block.level == 1 else f"Heading {block.level - 1}"
    paragraph = document.add_paragraph(style={"heading": heading, "quote": "Quote"}.get(block.kind))
    if block.kind == "item":  # Word's own lists would go on counting from one list to the next.
        paragraph.paragraph_format.left_indent = Inches(0.3 * block.level)
        paragraph.paragraph_format.first_line_indent = Inches(-0.3)
        paragraph.add_run(f"{block.marker}\t")
    _add_runs(paragraph, block.runs, numbers)


def _add_runs(paragraph: Any, runs: Sequence[Run], numbers: Mapping[Source, int]) -> None:
    from docx.enum.text import WD_COLOR_INDEX

    for run in runs:
        places = dict.fromkeys(f"{numbers[source]}{format_page(source)}" for source in run.cited)
        text = f"[{'; '.join(places)}]" if places else run.text
        for sign, words in run.formula.pieces if run.formula else [("", text)]:
            added = paragraph.add_run(UNWRITABLE.sub("\ufffd", words))
            added.bold, added.italic = run.bold or None, run.italic or None
            added.font.name = "Consolas" if run.code else None
            if sign:
                setattr(added.font, "superscript" if sign == "^" else "subscript", True)
            if run.doubt:
                added.font.highlight_color = WD_COLOR_INDEX[_HIGHLIGHTS[run.doubt]]
