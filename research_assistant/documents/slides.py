"""The reader of PowerPoint files: a page for each slide, with tables, chart values and notes."""

from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from research_assistant.documents.document import Content, Document, Page
from research_assistant.documents.notation.elements import attribute, child, get_text, name_of
from research_assistant.documents.notation.markdown_tables import (
    Joins,
    write_merged,
    write_table,
)
from research_assistant.documents.notation.marks import Run, Shift, Style, mark_unread, render_runs
from research_assistant.documents.notation.number_formats import format_number
from research_assistant.documents.notation.omml import read_omml
from research_assistant.documents.notation.symbol_fonts import PRIVATE, decode_symbols
from research_assistant.documents.pictures import (
    MIN_REPEATS,
    locate_office_picture,
    name_pictures,
    write_placeholder,
)

_ON = ("1", "true")
_ICON_SHARE, _LOGO_SHARE = 0.04, 0.12
"""The most of a slide that an icon covers, and that a logo on several slides does."""


def read_slides(content: Content) -> Document:
    from pptx import Presentation

    deck = Presentation(BytesIO(content.data))
    slides = list(deck.slides)
    title = slides[0].shapes.title if slides else None
    pictures = _find_pictures(slides, (deck.slide_width or 1) * (deck.slide_height or 1))
    pages = tuple(Page(n, _read_slide(slide, pictures)) for n, slide in enumerate(slides, 1))
    heading = "" if title is None else " ".join(_read_text(title._element).split())
    return name_pictures(Document(heading, pages))


def _find_pictures(slides: list[Any], area: int) -> dict[Any, str]:
    """The place in the file of each picture, by its element, less logos and icons."""
    found = [
        {each: locate_office_picture(each, slide.part) for each in slide._element.iter("{*}pic")}
        for slide in slides
    ]
    counts = Counter(place for pictures in found for place in set(pictures.values()))
    return {
        element: place
        for pictures in found
        for element, place in pictures.items()
        if _measure_area(element) / area
        > (_LOGO_SHARE if counts[place] >= MIN_REPEATS else _ICON_SHARE)
    }


def _measure_area(picture: Any) -> float:
    """A picture's area as its groups scale it. One that fills a placeholder states none."""

    def read_area(size: Any) -> float:
        return float(attribute(size, "cx", "inf")) * float(attribute(size, "cy", "inf"))

    area = read_area(child(picture, "spPr", "xfrm", "ext"))
    for group in picture.iterancestors("{*}grpSp"):
        outer, inner = (child(group, "grpSpPr", "xfrm", name) for name in ("ext", "chExt"))
        if inner is not None and read_area(inner):
            area *= read_area(outer) / read_area(inner)
    return area


def _read_slide(slide: Any, pictures: dict[Any, str]) -> str:
    # python-pptx's shapes leave out any that holds an equation; the slide's XML has them.
    texts = list(_read_shapes(slide.shapes._element, slide.part, pictures))
    notes = slide.notes_slide.notes_placeholder if slide.has_notes_slide else None
    if notes is not None and (text := _read_text(notes._element).strip()):
        texts.append(f"Notes: {text}")
    if slide._element.get("show") in ("0", "false"):
        texts.insert(0, "[hidden slide]")
    return "\n\n".join(text.strip() for text in texts if text.strip())


def _read_shapes(parent: Any, part: Any, pictures: dict[Any, str]) -> Iterator[str]:
    for element in parent:
        match name_of(element):
            case "sp":
                yield _read_text(element)
            case "tbl":
                rows = element.iterfind("{*}tr")
                yield write_merged([list(map(_read_cell, row.iterfind("{*}tc"))) for row in rows])
            case "chart":
                chart = getattr(part.related_part(attribute(element, "id")), "chart", None)
                yield mark_unread("chart") if chart is None else _read_chart(chart)
            case "oleObj":
                is_equation = "Equation" in element.get("progId", "")
                yield mark_unread("equation" if is_equation else "embedded object")
            case "pic" if element in pictures:
                yield write_placeholder(pictures[element])
            case "relIds":
                yield mark_unread("diagram")
            case name if name != "Fallback":
                yield from _read_shapes(element, part, pictures)


def _read_cell(cell: Any) -> str | Joins:
    if cell.get("hMerge") in _ON:
        return Joins.LEFT
    return Joins.ABOVE if cell.get("vMerge") in _ON else _read_text(cell)


def _read_text(shape: Any) -> str:
    return "\n".join(render_runs(_read_runs(each)) for each in shape.iterfind("{*}txBody/{*}p"))


def _read_runs(parent: Any) -> Iterator[Run]:
    for element in parent:
        match name_of(element):
            case "r" | "fld":
                yield _read_run(element)
            case "br":
                yield Run("\n")
            case "oMath":
                yield Run(read_omml(element))
            case name if name != "Fallback":
                yield from _read_runs(element)


def _read_run(run: Any) -> Run:
    settings = child(run, "rPr")
    font = attribute(child(settings, "latin"), "typeface")
    # The `sym` font applies only to private-use characters, though any run may name it.
    symbols = attribute(child(settings, "sym"), "typeface") or font
    pieces = PRIVATE.split(text := run.findtext("{*}t") or "")
    drawn = [*(decode_symbols(each, symbols) for each in PRIVATE.findall(text)), ""]
    text = "".join(decode_symbols(a, font) + b for a, b in zip(pieces, drawn, strict=True))
    height = float(attribute(settings, "baseline", "0").rstrip("%"))
    shift: Shift = "^" if height > 0 else "_" if height < 0 else ""
    return Run(text, Style(shift, attribute(settings, "strike", "noStrike") != "noStrike"))


def _read_chart(chart: Any) -> str:
    title = chart.chart_title.text_frame.text if chart.has_title else ""
    try:
        tables = [
            write_table(
                _read_points(plot) or [["", *plot.categories], *map(_read_series, plot.series)]
            )
            for plot in chart.plots
        ]
    except (ValueError, NotImplementedError):  # python-pptx does not know every kind of chart.
        tables = ["(its values cannot be read)"]
    return "\n".join([f"Chart: {title}", *tables]).replace("\v", "\n")


def _read_points(plot: Any) -> list[list[str]]:
    """A row for each point of a scatter or bubble chart. Other charts have none."""
    rows = []
    for series in plot.series:
        axes = [
            {pt.get("idx"): get_text(pt) for pt in series._element.iterfind(f"{axis}//{{*}}pt")}
            for axis in ("{*}xVal", "{*}yVal", "{*}bubbleSize")
        ]
        rows += [[series.name, *(axis.get(at, "") for axis in axes if axis)] for at in axes[1]]
    return [["", "x", "y", "size"][: max(map(len, rows))], *rows] if rows else []


def _read_series(series: Any) -> list[str]:
    code = series._element.findtext("{*}val//{*}formatCode") or "General"
    values = ("" if each is None else format_number(each, code) for each in series.values)
    return [series.name, *values]
