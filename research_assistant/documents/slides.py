"""The reader of PowerPoint files: a page for each slide, with tables, chart values and notes."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.office import markdown_table


def read_slides(content: Content) -> Document:
    from pptx import Presentation

    slides = list(Presentation(BytesIO(content.data)).slides)
    title = slides[0].shapes.title if slides else None
    pages = tuple(Page(n, _slide(slide)) for n, slide in enumerate(slides, 1))
    return Document(" ".join(title.text.split()) if title is not None else "", pages)


def _slide(slide: Any) -> str:
    texts = list(_texts(slide.shapes))
    notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
    if notes is not None and notes.text.strip():
        texts.append(f"Notes: {notes.text}")
    return "\n\n".join(text.strip() for text in texts if text.strip()).replace("\v", "\n")


def _texts(shapes: Any) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _texts(shape.shapes)
        elif shape.has_text_frame:
            yield "\n".join(map(_paragraph, shape.text_frame.paragraphs))
        elif getattr(shape, "has_table", False):
            yield markdown_table([cell.text for cell in row.cells] for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield _chart(shape.chart)


def _paragraph(paragraph: Any) -> str:
    for run in paragraph.runs:
        shift = run.font._element.get("baseline", "0")
        if shift != "0" and run.text.strip():
            run.text = ("_" if shift.startswith("-") else "^") + run.text
    return paragraph.text


def _chart(chart: Any) -> str:
    title = chart.chart_title.text_frame.text if chart.has_title else ""
    try:
        tables = [
            markdown_table([["", *plot.categories], *map(_series, plot.series)])
            for plot in chart.plots
        ]
    except (ValueError, NotImplementedError):  # python-pptx does not know every kind of chart.
        tables = ["(its values cannot be read)"]
    return "\n".join([f"Chart: {title}", *tables])


def _series(series: Any) -> list[str]:
    return [series.name, *("" if value is None else f"{value:.15g}" for value in series.values)]
