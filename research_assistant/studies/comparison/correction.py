"""Accuracies and gaps that allow for the scorer's errors, by prediction-powered inference.

The estimate is PPI++ (Angelopoulos, Duchi and Zrnic, 2023). Its normal interval is too narrow in
small samples, so Wilson's or Tango's is used, at the number of questions that the sample is worth.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import NamedTuple

from research_assistant.studies.comparison.statistics import (
    Z,
    compute_tango_interval,
    compute_wilson_interval,
)

_UNSEEN_ERRORS = Z**2
"""Added to both sums of squares, as a sample with no error does not show that there are none."""


class Observation(NamedTuple):
    """A sampled question's share of right runs, or the gap in it between two arms."""

    machine: float
    person: float
    low: float
    """With `high`, what `person` could be, given the sampled runs that are not marked."""
    high: float

    def subtract(self, b: "Observation") -> "Observation":
        return Observation(
            self.machine - b.machine, self.person - b.person, self.low - b.high, self.high - b.low
        )


@dataclass(frozen=True)
class Sample:
    """The scorer's value for every question, and a person's for a random sample of them."""

    machine: Mapping[str, float]
    observed: Mapping[str, Observation]
    is_gap: bool = False

    @property
    def estimate(self) -> float:
        return self._fit([each.person for each in self.observed.values()]).mean

    def make_interval(self) -> "Interval":
        _, _, lows, highs = zip(*self.observed.values(), strict=True)
        return Interval(self._fit(lows), self._fit(highs))

    def subtract(self, b: "Sample") -> "Sample":
        machine = {q: value - b.machine[q] for q, value in self.machine.items() if q in b.machine}
        seen = {q: a.subtract(b.observed[q]) for q, a in self.observed.items() if q in b.observed}
        return Sample(machine, seen, is_gap=True)

    def _fit(self, person: Sequence[float]) -> "_Fit":
        machine = [each.machine for each in self.observed.values()]
        n, total = len(person), len(self.machine)
        person_mean, machine_mean = fmean(person), fmean(machine)
        centred = [
            (y - person_mean, x - machine_mean) for y, x in zip(person, machine, strict=True)
        ]
        # How far the scorer is trusted: a slope, which is a half where the sample cannot tell.
        slope = (sum(y * x for y, x in centred) + 0.5) / (sum(x * x for _, x in centred) + 1)
        slope = min(max(slope, 0), 1)
        mean = person_mean + slope * (fmean(self.machine.values()) - machine_mean)
        mean = min(max(mean, -1.0 if self.is_gap else 0.0), 1.0)
        size = max(fmean(map(abs, person)), abs(mean)) if self.is_gap else mean
        left = sum((y - slope * x) ** 2 for y, x in centred) * n / max(n - 1, 1)
        unexplained = min(1, (left + _UNSEEN_ERRORS) / (n * (size - mean**2) + _UNSEEN_ERRORS))
        # The questions stand for others like them, so no sample is worth more than all of them.
        return _Fit(mean, size, 1 / (1 / total + (1 / n - 1 / total) * unexplained), self.is_gap)


class _Fit(NamedTuple):
    mean: float
    size: float
    """The mean absolute value."""
    worth: float
    """How many questions, all marked by a person, would give the same precision."""
    is_gap: bool

    def compute_limits(self, z: float) -> tuple[float, float]:
        n = self.worth
        if not self.is_gap:
            return compute_wilson_interval(self.mean * n, n, z)
        gains, losses = n * (self.size + self.mean) / 2, n * (self.size - self.mean) / 2
        return compute_tango_interval(gains, losses, n, z)


class Interval(NamedTuple):
    """An interval at any level, from the worst and the best that unmarked runs could be."""

    worst: _Fit
    best: _Fit

    def compute_limits(self, z: float = Z) -> tuple[float, float]:
        limits = [limit for fit in set(self) for limit in fit.compute_limits(z)]
        return min(limits), max(limits)


def estimate_gap(a: Sample, b: Sample) -> tuple[float, float, float, float]:
    """The difference between two arms, its lower and upper limits, and its p-value."""
    paired = a.subtract(b)
    if 2 * len(paired.observed) >= min(len(a.observed), len(b.observed)):
        difference, compute_limits = paired.estimate, paired.make_interval().compute_limits
    else:  # The arms were marked on different questions, so Newcombe's interval applies.
        first, second, one, other = a.estimate, b.estimate, a.make_interval(), b.make_interval()
        difference = first - second

        def compute_limits(z: float = Z) -> tuple[float, float]:
            (a_low, a_high), (b_low, b_high) = one.compute_limits(z), other.compute_limits(z)
            below = math.hypot(first - a_low, b_high - second)
            return difference - below, difference + math.hypot(a_high - first, second - b_low)

    low, high = compute_limits(Z)
    # The p-value is the level at which the interval first reaches 0, so the two always agree.
    clear, unclear = (Z, 9.0) if low > 0 or high < 0 else (0.0, Z)
    for _ in range(14):
        lower, upper = compute_limits(z := (clear + unclear) / 2)
        clear, unclear = (z, unclear) if lower > 0 or upper < 0 else (clear, z)
    return difference, low, high, 2 * NormalDist().cdf(-clear)
