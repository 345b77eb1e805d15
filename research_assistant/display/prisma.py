"""The PRISMA 2020 flow diagram as a matplotlib figure. Its boxes grow to hold their text."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle

from research_assistant.display.escaping import make_printable, one_line
from research_assistant.display.plot import LITERAL, NotebookFigure
from research_assistant.display.wrapping import choose_fonts, wrap
from research_assistant.review.screening.prisma import Prisma
from research_assistant.studies.writing import check_format, write_atomically

SUFFIXES = (".png", ".svg", ".pdf")
# Lengths are in points.
_SIZE, _LINE, _PAD, _INDENT, _GAP, _MARGIN = 9, 13, 9, 10, 26, 8
_BAND, _BOX, _SHORTEST = 20, 226, 76
_LEFT = _MARGIN + _BAND + 10
_RIGHT = _LEFT + _BOX + _GAP
_WIDTH = _RIGHT + _BOX + _MARGIN
_LISTED, _LONGEST = 25, 300


@dataclass(frozen=True)
class _Box:
    """A box's lines, each with its indent."""

    lines: tuple[tuple[int, str], ...]

    @property
    def height(self) -> float:
        return len(self.lines) * _LINE + 2 * _PAD


def plot_prisma(prisma: Prisma) -> Figure:
    rows = _list_rows(prisma)
    heights = [max(_SHORTEST, *(box.height for box in boxes)) for _, boxes in rows]
    tops = [_MARGIN + _BAND + 10 + sum(heights[:n]) + n * _GAP for n in range(len(rows))]
    height = tops[-1] + heights[-1] + _MARGIN
    figure = NotebookFigure(figsize=(_WIDTH / 72, height / 72), dpi=200, facecolor="white")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    heading = "Identification of studies via databases and registers"
    _draw_band(axes, heading, _LEFT, _MARGIN, _WIDTH - _LEFT - _MARGIN, _BAND, "#ffc000")
    for (stage, boxes), top, size in zip(rows, tops, heights, strict=True):
        same = [n for n, row in enumerate(rows) if row[0] == stage]
        if top == tops[same[0]]:
            span = tops[same[-1]] + heights[same[-1]] - top
            _draw_band(axes, stage, _MARGIN, top, _BAND, span, "#9dc3e6")
        for box, left in zip(boxes, (_LEFT, _RIGHT), strict=False):
            _draw_box(axes, box, left, top, size)
        if boxes[1:]:
            _draw_arrow(axes, (_LEFT + _BOX, top + size / 2), (_RIGHT, top + size / 2))
        if top != tops[0]:
            _draw_arrow(axes, (_LEFT + _BOX / 2, top - _GAP), (_LEFT + _BOX / 2, top))
    return figure


def check_destination(path: str | os.PathLike[str]) -> Path:
    return check_format(path, "the diagram", SUFFIXES)


def save_prisma(prisma: Prisma, path: str | os.PathLike[str]) -> Path:
    target, data = check_destination(path), BytesIO()
    plot_prisma(prisma).savefig(data, format=target.suffix[1:].lower(), dpi=300)
    write_atomically(target, data.getvalue())
    return target


def _list_rows(p: Prisma) -> list[tuple[str, list[_Box]]]:
    """Each row's stage, and its boxes from the left."""
    removed = {"Duplicate records removed": p.duplicates}
    removed |= {"Records that could not be read": p.unreadable} if p.unreadable else {}
    files = _drop_folders(p.identified_by_file)
    identified = [
        _make_box("Records identified", p.identified, _shorten(files, "files")),
        _make_box("Records removed before screening", sum(removed.values()), removed),
    ]
    waiting = [
        _make_box("Records to screen", p.screened + p.not_screened, {}),
        _make_box("Records not yet screened", p.not_screened, {"Marks disagree": p.conflicts}, 1),
    ]
    earlier = {"Under earlier criteria": p.under_earlier_criteria}
    screened = [
        _make_box("Records screened", p.screened, earlier, 1),
        _make_box("Records excluded", p.excluded, _shorten(p.excluded_by_reason, "reasons")),
    ]
    included = "Records included on title and abstract"
    return [
        ("Identification", identified),
        *[("Screening", waiting)] * bool(p.not_screened),
        ("Screening", screened),
        ("Included", [_make_box(included, p.included, {"Retracted": p.retracted}, 1)]),
    ]


def _drop_folders(counts: Mapping[str, int]) -> Mapping[str, int]:
    """The files by as little of their paths as tells them apart, since a figure is published."""
    for depth in (1, 2, 3):
        short = {"/".join(Path(file).parts[-depth:]): count for file, count in counts.items()}
        if len(short) == len(counts):
            return short
    return counts


def _shorten(counts: Mapping[str, int], kind: str) -> Mapping[str, int]:
    """The counts, with those that a page has no room for added together."""
    if len(counts) <= _LISTED:
        return counts
    pairs = sorted(counts.items(), key=lambda pair: -pair[1])
    rest = [count for _, count in pairs[_LISTED - 1 :]]
    return dict(pairs[: _LISTED - 1]) | {f"{len(rest):,} other {kind}": sum(rest)}


def _make_box(label: str, count: int, parts: Mapping[str, int], least: int = 0) -> _Box:
    """A box with a count, and under it those of its parts that have at least `least`."""
    entries = [(0, label, count), *((_INDENT, *pair) for pair in parts.items() if pair[1] >= least)]
    lines = []
    for indent, name, n in entries:
        text = f"{make_printable(one_line(name, _LONGEST))} (n = {n:,})"
        first, *rest = wrap(text, _BOX - 2 * _PAD - indent - _INDENT, _SIZE)
        lines += [(indent, first), *((indent + _INDENT, line) for line in rest)]
    return _Box(tuple(lines))


def _draw_box(axes: Axes, box: _Box, left: float, top: float, height: float) -> None:
    axes.add_patch(Rectangle((left, top), _BOX, height, facecolor="white", edgecolor="black"))
    start = top + (height - len(box.lines) * _LINE) / 2 + _LINE * 0.75
    for n, (indent, line) in enumerate(box.lines):
        style = {"size": _SIZE, "color": "black", "family": choose_fonts(line), **LITERAL}
        axes.text(left + _PAD + indent, start + n * _LINE, line, style)


def _draw_band(
    axes: Axes, label: str, left: float, top: float, width: float, height: float, colour: str
) -> None:
    axes.add_patch(Rectangle((left, top), width, height, facecolor=colour, edgecolor="none"))
    style = {"size": _SIZE, "color": "black", "weight": "bold", "ha": "center", "va": "center"}
    axes.text(left + width / 2, top + height / 2, label, style, rotation=90 * (height > width))


def _draw_arrow(axes: Axes, start: Sequence[float], end: Sequence[float]) -> None:
    style = {"arrowstyle": "-|>", "mutation_scale": 11, "shrinkA": 0, "shrinkB": 0}
    axes.add_patch(FancyArrowPatch(start, end, color="black", **style))  # type: ignore[arg-type]
