"""The effect measures: a row's effect and its variance, as metafor's `escalc` gives them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

Figures = Mapping[str, tuple[float, float]]
"""A row's `events`, `mean`, `sd` or `n`, each for the treated group and then the control group."""


@dataclass(frozen=True)
class Measure:
    """A way to compare two groups."""

    title: str
    needs: tuple[str, ...]
    compute: Callable[[Figures], tuple[float, float]]
    """Gives the effect and its variance, on the log scale for a ratio."""
    is_ratio: bool = False

    def to_natural(self, effect: float) -> float:
        if not self.is_ratio:
            return effect
        return math.exp(effect) if effect < 700 else math.inf


def has_zero(figures: Figures) -> bool:
    """Whether nobody, or everybody, in a group had the event."""
    return any(e in (0, n) for e, n in zip(figures.get("events", ()), figures["n"], strict=False))


def _list_groups(figures: Figures) -> list[tuple[float, float]]:
    """Each group's events and size, with 0.5 added to all four counts if one of them is zero."""
    added = 0.5 * has_zero(figures)
    pairs = zip(figures["events"], figures["n"], strict=True)
    return [(events + added, n + 2 * added) for events, n in pairs]


def _compute_risk_ratio(figures: Figures) -> tuple[float, float]:
    (a, n), (c, m) = _list_groups(figures)
    return math.log((a / n) / (c / m)), 1 / a - 1 / n + 1 / c - 1 / m


def _compute_odds_ratio(figures: Figures) -> tuple[float, float]:
    (a, n), (c, m) = _list_groups(figures)
    return math.log(a * (m - c) / (c * (n - a))), 1 / a + 1 / (n - a) + 1 / c + 1 / (m - c)


def _compute_risk_difference(figures: Figures) -> tuple[float, float]:
    (a, n), (c, m) = _list_groups(figures)
    return a / n - c / m, a * (n - a) / n**3 + c * (m - c) / m**3


def _compute_mean_difference(figures: Figures) -> tuple[float, float]:
    (x, y), (s, t), (n, m) = figures["mean"], figures["sd"], figures["n"]
    return x - y, s**2 / n + t**2 / m


def _compute_hedges_g(figures: Figures) -> tuple[float, float]:
    (x, y), (s, t), (n, m) = figures["mean"], figures["sd"], figures["n"]
    df = n + m - 2
    correction = math.exp(math.lgamma(df / 2) - math.lgamma((df - 1) / 2)) / math.sqrt(df / 2)
    g = correction * (x - y) / math.sqrt(((n - 1) * s**2 + (m - 1) * t**2) / df)
    return g, 1 / n + 1 / m + g**2 / (2 * (n + m))


_COUNTS, _MEANS = ("events", "n"), ("mean", "sd", "n")
MEASURES = {
    "RR": Measure("Risk ratio", _COUNTS, _compute_risk_ratio, is_ratio=True),
    "OR": Measure("Odds ratio", _COUNTS, _compute_odds_ratio, is_ratio=True),
    "RD": Measure("Risk difference", _COUNTS, _compute_risk_difference),
    "MD": Measure("Mean difference", _MEANS, _compute_mean_difference),
    "SMD": Measure("Standardised mean difference", _MEANS, _compute_hedges_g),
}
