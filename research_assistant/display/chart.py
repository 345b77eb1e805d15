"""The data of a comparison's charts, for both the HTML and the matplotlib version."""

import math
from dataclasses import dataclass

from research_assistant.display.escaping import format_cost
from research_assistant.studies.comparison.comparison import Comparison

# Mid-tones, which show on white and on black. Arms differ in shape too, not only in colour.
_COLOURS = ("#3b82d6", "#d9730d", "#1f9d6b", "#b565c9", "#d9534f", "#2a9bb0", "#a08c1a")
_SHAPES = (("●", "o"), ("■", "s"), ("▲", "^"), ("◆", "D"), ("▼", "v"), ("★", "*"))
_EFFORTS = {"cost": "Cost", "tokens": "Tokens", "seconds": "Seconds"}


@dataclass(frozen=True, kw_only=True)
class Point:
    """One arm's position and appearance in a chart. A value that is not known is NaN."""

    name: str
    share: float
    low: float
    high: float
    effort: float
    """Its mean cost, tokens or seconds, whichever is the chart's `unit`."""
    colour: str
    glyph: str
    marker: str
    """The glyph, as matplotlib names it."""


@dataclass(frozen=True, kw_only=True)
class Chart:
    """A comparison's arms as points of accuracy against cost, tokens or time."""

    points: list[Point]
    measure: str
    """Accuracy, or the share answered when no question has an expected answer."""
    corrected: bool = False
    """Whether the accuracies allow for the scorer's errors."""
    unit: str
    """The first of cost, tokens and seconds that is known for every arm."""
    ticks: list[float]
    """The ticks of the effort axis, from zero to beyond the greatest effort."""

    @property
    def title(self) -> str:
        return "Corrected accuracy" if self.corrected else self.measure

    @property
    def effort(self) -> str:
        return _EFFORTS[self.unit]

    def format_effort(self, effort: float) -> str:
        if self.unit == "cost":
            return format_cost(effort) if effort else "$0"
        return f"{effort:,.0f}" if effort >= 100 else f"{effort:.3g}"


def build_chart(comparison: Comparison) -> Chart:
    rows = comparison.summary().reset_index().to_dict("records")
    scored = any(not math.isnan(row["accuracy"]) for row in rows)
    unit = next((unit for unit in _EFFORTS if _is_known([row[unit] for row in rows])), "seconds")
    corrected = scored and not any(math.isnan(row.get("corrected", math.nan)) for row in rows)
    share, limit = ("corrected", "corrected") if corrected else ("accuracy", "ci")
    points = [
        Point(
            name=row["arm"],
            share=row[share if scored else "answered"],
            low=row[f"{limit}_low"] if scored else math.nan,
            high=row[f"{limit}_high"] if scored else math.nan,
            effort=row[unit],
            colour=_COLOURS[index % len(_COLOURS)],
            glyph=_SHAPES[index % len(_SHAPES)][0],
            marker=_SHAPES[index % len(_SHAPES)][1],
        )
        for index, row in enumerate(rows)
    ]
    ticks = _choose_ticks(max((point.effort for point in points), default=0) or 1)
    measure = "Accuracy" if scored else "Answered"
    return Chart(points=points, measure=measure, corrected=corrected, unit=unit, ticks=ticks)


def _is_known(efforts: list[float]) -> bool:
    return any(efforts) and not any(map(math.isnan, efforts))


def _choose_ticks(greatest: float) -> list[float]:
    least = greatest * 1.15 / 5
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * times for times in (1, 2, 5, 10, 20) if power * times >= least)
    return [step * index for index in range(math.ceil(greatest * 1.15 / step) + 1)]
