"""A comparison as a matplotlib figure, made without pyplot."""

from contextlib import suppress
from functools import cache
from io import BytesIO
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from research_assistant.display.chart import Chart, build_chart
from research_assistant.display.escaping import make_printable, one_line
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.tools.python.fonts import find_font

_GREY = "#7a7a7a"
"""A grey that is legible on black and on white, since the background is transparent."""
LITERAL = {"parse_math": False, "usetex": False}
_DPI = 100


class NotebookFigure(Figure):
    """A figure that a notebook can show. IPython shows a plain one only once pyplot is set up."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        data = BytesIO()
        self.savefig(data, format="png", dpi=2 * _DPI)
        return data.getvalue(), {"width": round(self.get_figwidth() * _DPI)}


def plot_comparison(comparison: Comparison) -> Figure:
    chart = build_chart(comparison)
    size = (9, max(3.2, 1.2 + 0.32 * len(chart.points)))
    figure = NotebookFigure(figsize=size, dpi=_DPI, layout="constrained", facecolor="none")
    left, right = figure.subplots(1, 2)
    _plot_intervals(left, chart)
    _plot_against_effort(right, chart)
    for axes in (left, right):
        axes.set_facecolor("none")
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(_GREY)
        axes.tick_params(colors=_GREY)
        axes.grid(color=_GREY, alpha=0.2)
        axes.set_axisbelow(True)
    return figure


def _plot_intervals(axes: Axes, chart: Chart) -> None:
    for row, point in enumerate(chart.points):
        axes.plot([point.low, point.high], [row, row], color=point.colour, linewidth=2)
        axes.plot(point.share, row, marker=point.marker, color=point.colour, markersize=8)
    names = [make_printable(one_line(point.name, 40)) for point in chart.points]
    fonts: dict[str, Any] = {} if "".join(names).isascii() else {"fontfamily": load_fonts()}
    axes.set_yticks(range(len(names)), names, **fonts, **LITERAL)
    axes.set(xlim=(-0.03, 1.03), ylim=(max(len(names), 1) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    interval = ", with 95% interval" if chart.measure == "Accuracy" else ""
    axes.set_xlabel(f"{chart.title}{interval}", color=_GREY)


def _plot_against_effort(axes: Axes, chart: Chart) -> None:
    for point in chart.points:
        axes.plot([point.effort] * 2, [point.low, point.high], color=point.colour, alpha=0.4)
        axes.plot(point.effort, point.share, marker=point.marker, color=point.colour, markersize=8)
    axes.set_xticks(chart.ticks, [chart.format_effort(tick) for tick in chart.ticks], **LITERAL)
    axes.set(xlim=(-0.03 * chart.ticks[-1], chart.ticks[-1]), ylim=(-0.04, 1.04))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel(f"{chart.effort} per run", color=_GREY)
    axes.set_ylabel(chart.title, color=_GREY)


@cache
def load_fonts() -> list[str]:
    """The fonts for labels, with a Chinese one if installed, as matplotlib's own has none."""
    if font := find_font():
        with suppress(OSError, RuntimeError):
            font_manager.fontManager.addfont(font.path)
            return ["DejaVu Sans", font.family]
    return ["DejaVu Sans"]
