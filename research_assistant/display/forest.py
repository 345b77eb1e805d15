"""A forest plot as a matplotlib figure. Its columns and rows grow to hold their text."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import quote

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from research_assistant.display.escaping import make_printable, one_line
from research_assistant.display.places import link_to_file, locate
from research_assistant.display.plot import LITERAL, NotebookFigure
from research_assistant.display.wrapping import choose_fonts, measure, wrap
from research_assistant.results import Origin
from research_assistant.review.pooling.measures import MEASURES, Figures
from research_assistant.review.pooling.pooled import Effect, Pooled
from research_assistant.tools.search.online.plain_text import find_doi

# Lengths are in points.
_SIZE, _SMALL, _LINE, _SMALL_LINE, _GAP, _MARGIN = 9, 7.5, 12, 10, 14, 10
_NAMES, _AXES, _HEAD, _AXIS, _PAD = 170, 170, 30, 36, 4
_LONGEST, _LONGEST_NOTE = 160, 600
_MOST_PIXELS = 40_000
_BLUE, _AMBER, _GREY = "#1f5fa8", "#a85a00", "#555555"


@dataclass(frozen=True, kw_only=True)
class Line:
    """A row of the plot, in words."""

    name: str
    figures: tuple[str, ...]
    """The two groups, the weight and the effect."""
    place: str = ""
    link: str = ""
    doubt: str = ""


@dataclass(frozen=True)
class Axis:
    """The scale of the effects."""

    low: float
    high: float
    ticks: list[float]
    is_log: bool

    def place(self, value: float) -> float:
        """How far along it a value lies, as a percentage."""
        ends = self.low, min(max(value, self.low), self.high), self.high
        low, at, high = map(math.log, ends) if self.is_log else ends
        return round(100 * (at - low) / (high - low), 2)


def list_lines(pooled: Pooled, *, links: bool, base: Path | None = None) -> list[Line]:
    """The heading, each row and the total. Links to files under `base` are relative."""
    unit = "events/n" if "events" in MEASURES[pooled.measure].needs else "mean (SD), n"
    heads = (f"Treated\n{unit}", f"Control\n{unit}", "Weight", f"{pooled.measure} [95% CI]")
    lines = [Line(name="Study", figures=heads)]
    counts = Counter(each.entry.study for each in pooled.effects)
    for each in pooled.effects:
        entry = each.entry
        is_plain = entry.study and counts[entry.study] == 1
        pages = f"{'pp' if each.pages[1:] else 'p'}. {', '.join(map(str, each.pages))}"
        doubts = [state for state in ("flagged", "not checked") if each.list_columns(state)]
        effect = _describe_effect(pooled, each.effect, each.ci_low, each.ci_high)
        line = Line(
            name=entry.label
            or (entry.study if is_plain else f"{entry.study} row {entry.row}".strip()),
            figures=(*_describe_groups(each.figures), f"{each.weight:.1f}%", effect),
            place=", ".join(filter(None, [entry.file or entry.doi, pages * bool(each.pages)])),
            link=_make_link(each, pooled.folder, base) if links else "",
            doubt=", ".join(["RETRACTED"] * entry.retracted + doubts),
        )
        lines.append(line)
    totals = {kind: pooled.count(kind) for kind in ("events", "n") if kind in each.figures}
    effect = _describe_effect(pooled, pooled.estimate, pooled.ci_low, pooled.ci_high)
    name = pooled.describe_model()
    return [*lines, Line(name=name, figures=(*_describe_groups(totals), "100%", effect))]


def _describe_groups(figures: Figures) -> list[str]:
    form = "{events:.0f}/" if "events" in figures else "{mean:g} ({sd:g}), " * ("sd" in figures)
    groups = ({kind: pair[group] for kind, pair in figures.items()} for group in (0, 1))
    return [(form + "{n:.0f}").format(**group) for group in groups]


def _describe_effect(pooled: Pooled, *values: float) -> str:
    return "{} [{}, {}]".format(*map(pooled.format, values))


def _make_link(effect: Effect, folder: Path, base: Path | None) -> str:
    file, doi = effect.entry.file, find_doi(effect.entry.doi)
    if not (path := locate(file, Origin(workspace=str(folder))) if file else None):
        return f"https://doi.org/{quote(doi)}" if doi else ""
    if base:
        return link_to_file(path, effect.page, base)
    return path.as_uri() + f"#page={effect.page}" * bool(effect.page)


def plot_forest(
    pooled: Pooled, *, links: bool, base: Path | None = None, notes: bool = True
) -> Figure:
    lines = list_lines(pooled, links=links, base=base)
    labels = [_make_label(line) for line in lines]
    widths = [
        max(measure(text, style["size"]) for label in labels for text, style in label),
        *(
            max(map(_measure_figure, texts))
            for texts in zip(*(x.figures for x in lines), strict=True)
        ),
    ]
    widths.insert(3, _AXES)
    rights = [_MARGIN - _GAP + x for x in accumulate(width + _GAP for width in widths)]
    heights = [_HEAD, *(_measure_height(label) + 2 * _PAD for label in labels[1:])]
    tops = list(accumulate(heights, initial=_MARGIN))
    selection = f"Rows {pooled.selection}." if pooled.selection else ""
    remarks = [(pooled.describe_heterogeneity(), "black"), (selection, "black")]
    remarks += [(note, _GREY) for note in pooled.notes if notes]
    foot = [
        part
        for text, colour in remarks
        for part in _wrap(text, rights[-1] - _MARGIN, _LONGEST_NOTE, size=_SMALL, color=colour)
    ]
    width, height = rights[-1] + _MARGIN, tops[-1] + _AXIS + _measure_height(foot) + _MARGIN
    figure = NotebookFigure(figsize=(width / 72, height / 72), dpi=200, facecolor="white")

    def write(x: float, y: float, text: str, **style: Any) -> None:
        usual: dict[str, Any] = {
            "size": _SIZE,
            "color": "black",
            "family": choose_fonts(text),
            **LITERAL,
        }
        figure.text(x / width, 1 - y / height, text, **usual | style)

    def write_down(top: float, parts: Sequence[tuple[str, dict[str, Any]]]) -> None:
        for n, (text, style) in enumerate(parts):
            write(_MARGIN, top + _measure_height(parts[: n + 1]) - 3, text, **style)

    middles = [top + size / 2 for top, size in zip(tops, heights, strict=False)]
    for line, label, middle in zip(lines, labels, middles, strict=True):
        write_down(middle - _measure_height(label) / 2, label)
        for right, text in zip([*rights[1:3], *rights[4:]], line.figures, strict=True):
            write(right, middle, text, ha="right", va="center")
    write_down(tops[-1] + _AXIS, foot)
    for top in (tops[1], tops[-2]):
        ends = [_MARGIN / width, 1 - _MARGIN / width]
        figure.add_artist(Line2D(ends, [1 - top / height] * 2, color="black", linewidth=0.6))
    box = (rights[3] - _AXES) / width, 1 - tops[-1] / height, _AXES / width
    axes = figure.add_axes((*box, (tops[-1] - tops[1]) / height), ylim=(tops[-1], tops[1]))
    _draw_effects(axes, pooled, middles[1:])
    return figure


def _make_label(line: Line) -> list[tuple[str, dict[str, Any]]]:
    link = {"url": line.link} if line.link else {}
    return [
        *_wrap(line.name, _NAMES, _LONGEST, size=_SIZE, **link),
        *_wrap(line.place, _NAMES, None, size=_SMALL, color=_BLUE if link else _GREY, **link),
        *_wrap(line.doubt, _NAMES, None, size=_SMALL, color=_AMBER),
    ]


def _wrap(
    text: str, width: float, longest: int | None, **style: Any
) -> list[tuple[str, dict[str, Any]]]:
    text = make_printable(one_line(text, longest or len(text)))
    return [(line, style) for line in wrap(text, width, style["size"])] if text else []


def _measure_figure(text: str) -> float:
    return max(measure(line, _SIZE) for line in text.split("\n"))


def _measure_height(parts: Sequence[tuple[str, dict[str, Any]]]) -> float:
    return sum(_LINE if style["size"] == _SIZE else _SMALL_LINE for _, style in parts)


def _draw_effects(axes: Axes, pooled: Pooled, middles: Sequence[float]) -> None:
    kind = MEASURES[pooled.measure]
    heaviest = max(each.weight for each in pooled.effects)
    for each, y in zip(pooled.effects, middles, strict=False):
        axes.plot([each.ci_low, each.ci_high], [y, y], color="black", linewidth=1)
        side = max(2.5, 12 * math.sqrt(each.weight / heaviest))
        axes.plot(each.effect, y, marker="s", markersize=side, color=_BLUE, zorder=1)
    corners, y = [pooled.ci_low, pooled.estimate, pooled.ci_high, pooled.estimate], middles[-1]
    axes.fill(corners, [y, y - 6, y, y + 6], color="black", linewidth=0.5)
    axes.axvline(int(kind.is_ratio), color=_GREY, linewidth=0.7, zorder=0)
    axes.axvline(pooled.estimate, color=_GREY, linewidth=0.7, linestyle=":", zorder=0)
    if kind.is_ratio:
        axes.set_xscale("log")
    axis = choose_axis(pooled)
    axes.set_xticks(axis.ticks, [f"{tick:g}" for tick in axis.ticks])
    axes.set_xlim(axis.low, axis.high)
    axes.minorticks_off()
    axes.grid(False)
    axes.set(yticks=[], facecolor="none")
    axes.spines[["top", "left", "right"]].set_visible(False)
    axes.spines["bottom"].set_color("black")
    axes.tick_params(labelsize=_SMALL, colors="black")
    title = kind.title + " (log scale)" * kind.is_ratio
    axes.set_xlabel(title, size=_SIZE, color="black", labelpad=2)


def choose_axis(pooled: Pooled) -> Axis:
    limits = [pooled.ci_low, pooled.ci_high]
    limits += [x for each in pooled.effects for x in (each.ci_low, each.ci_high)]
    if MEASURES[pooled.measure].is_ratio:
        reach = max(abs(math.log(x)) for x in limits if 0 < x < math.inf)
        ticks = _choose_ratios(reach)
        edge = max(ticks[-1], math.exp(reach)) ** 1.06
        return Axis(1 / edge, edge, ticks, is_log=True)
    low, high = min(0, *limits), max(0, *limits)
    low, high = low - (high - low) / 20, high + (high - low) / 20
    ticks = [float(tick) for tick in MaxNLocator(4).tick_values(low, high) if low <= tick <= high]
    return Axis(low, high, ticks, is_log=False)


def encode_figure(figure: Figure, form: str, dpi: int) -> bytes:
    """A figure as a file. One of very many rows gets fewer dots an inch, to fit in memory."""
    data = BytesIO()
    figure.savefig(data, format=form, dpi=min(dpi, _MOST_PIXELS / figure.get_figheight()))
    return data.getvalue()


def _choose_ratios(reach: float) -> list[float]:
    """Round ratios on both sides of 1, for an axis that reaches so far in logs."""
    if reach <= math.log(2):
        return [0.5, 0.7, 1, 1.5, 2]
    if reach <= math.log(5):
        return [0.2, 0.5, 1, 2, 5]
    if reach <= math.log(20):
        return [0.1, 0.3, 1, 3, 10]
    step = 10.0 ** max(1, round(reach / math.log(10) / 2))
    return [step**power for power in range(-2, 3)]
