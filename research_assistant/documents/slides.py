"""The reader of PowerPoint files: a page for each slide, with tables, chart values and notes."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.notation.elements import attribute, child, name_of, words
from research_assistant.documents.notation.markdown_tables import (
    Joins,
    markdown_table,
    merged_table,
)
from research_assistant.documents.notation.marks import Run, Shift, Style, unread, written
from research_assistant.documents.notation.number_formats import formatted
from research_assistant.documents.notation.omml import read_omml
from research_assistant.documents.notation.symbol_fonts import PRIVATE, spelt

_ON = ("1", "true")


def read_slides(content: Content) -> Document:
    from pptx import Presentation

    slides = list(Presentation(BytesIO(content.data)).slides)
    title = slides[0].shapes.title if slides else None
    pages = tuple(Page(n, _slide(slide)) for n, slide in enumerate(slides, 1))
    return Document("" if title is None else " ".join(_text(title._element).split()), pages)


def _slide(slide: Any) -> str:
    # python-pptx's shapes leave out any that holds an equation; the slide's XML has them.
    texts = list(_texts(slide.shapes._element, slide.part))
    notes = slide.notes_slide.notes_placeholder if slide.has_notes_slide else None
    if notes is not None and (text := _text(notes._element).strip()):
        texts.append(f"Notes: {text}")
    if slide._element.get("show") in ("0", "false"):
        texts.insert(0, "[hidden slide]")
    return "\n\n".join(text.strip() for text in texts if text.strip())


def _texts(parent: Any, part: Any) -> Iterator[str]:
    for element in parent:
        match name_of(element):
            case "sp":
                yield _text(element)
            case "tbl":
                rows = element.iterfind("{*}tr")
                yield merged_table([list(map(_cell, row.iterfind("{*}tc"))) for row in rows])
            case "chart":
                chart = getattr(part.related_part(attribute(element, "id")), "chart", None)
                yield unread("chart") if chart is None else _chart(chart)
            case "oleObj":
                is_equation = "Equation" in element.get("progId", "")
                yield unread("equation" if is_equation else "embedded object")
            case "relIds":
                yield unread("diagram")
            case name if name != "Fallback":
                yield from _texts(element, part)


def _cell(cell: Any) -> str | Joins:
    if cell.get("hMerge") in _ON:
        return Joins.LEFT
    return Joins.ABOVE if cell.get("vMerge") in _ON else _text(cell)


def _text(shape: Any) -> str:
    return "\n".join(written(_runs(each)) for each in shape.iterfind("{*}txBody/{*}p"))


def _runs(parent: Any) -> Iterator[Run]:
    for element in parent:
        match name_of(element):
            case "r" | "fld":
                yield _run(element)
            case "br":
                yield Run("\n")
            case "oMath":
                yield Run(read_omml(element))
            case name if name != "Fallback":
                yield from _runs(element)


def _run(run: Any) -> Run:
    settings = child(run, "rPr")
    font = attribute(child(settings, "latin"), "typeface")
    # The `sym` font draws only the private characters, and stays on a run that has none.
    symbols = attribute(child(settings, "sym"), "typeface") or font
    pieces = PRIVATE.split(text := run.findtext("{*}t") or "")
    drawn = [*(spelt(each, symbols) for each in PRIVATE.findall(text)), ""]
    text = "".join(spelt(piece, font) + after for piece, after in zip(pieces, drawn, strict=True))
    height = float(attribute(settings, "baseline", "0").rstrip("%"))
    shift: Shift = "^" if height > 0 else "_" if height < 0 else ""
    return Run(text, Style(shift, attribute(settings, "strike", "noStrike") != "noStrike"))


def _chart(chart: Any) -> str:
    title = chart.chart_title.text_frame.text if chart.has_title else ""
    try:
        tables = [
            markdown_table(_points(plot) or [["", *plot.categories], *map(_series, plot.series)])
            for plot in chart.plots
        ]
    except (ValueError, NotImplementedError):  # python-pptx does not know every kind of chart.
        tables = ["(its values cannot be read)"]
    return "\n".join([f"Chart: {title}", *tables]).replace("\v", "\n")


def _points(plot: Any) -> list[list[str]]:
    """A row for each point of a scatter or bubble chart. Other charts have none."""
    rows = []
    for series in plot.series:
        axes = [
            {each.get("idx"): words(each) for each in series._element.iterfind(f"{axis}//{{*}}pt")}
            for axis in ("{*}xVal", "{*}yVal", "{*}bubbleSize")
        ]
        rows += [[series.name, *(axis.get(at, "") for axis in axes if axis)] for at in axes[1]]
    return [["", "x", "y", "size"][: max(map(len, rows))], *rows] if rows else []


def _series(series: Any) -> list[str]:
    code = series._element.findtext("{*}val//{*}formatCode") or "General"
    values = ("" if each is None else formatted(each, code) for each in series.values)
    return [series.name, *values]
