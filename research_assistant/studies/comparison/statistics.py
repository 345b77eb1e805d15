"""Intervals and paired tests. Every observation is one question, however often it was asked."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from statistics import NormalDist

ALPHA = 0.05
POWER = 0.8
Z = NormalDist().inv_cdf(1 - ALPHA / 2)
_FINEST_GRID = 60
_NEGLIGIBLE = 1e-20


def compute_wilson_interval(successes: float, n: float, z: float = Z) -> tuple[float, float]:
    """The 95% Wilson interval of a share."""
    if not n:
        return math.nan, math.nan
    centre = (successes + z**2 / 2) / (n + z**2)
    half = z * math.sqrt(successes * (n - successes) / n + z**2 / 4) / (n + z**2)
    return (centre - half if successes else 0.0), (centre + half if successes < n else 1.0)


def compute_paired_interval(differences: Sequence[Fraction]) -> tuple[float, float]:
    """Tango's 95% score interval for the mean of paired differences, each from -1 to 1."""
    if not differences:
        return math.nan, math.nan
    values = [float(difference) for difference in differences]
    # Means of repeats vary less than single runs, so they weigh more; without repeats the weight
    # is 1. Adding 1 to both sums keeps a few small differences from narrowing the interval too far.
    weight = (sum(map(abs, values)) + 1) / (sum(value**2 for value in values) + 1)
    gains = weight * sum(value for value in values if value > 0)
    losses = -weight * sum(value for value in values if value < 0)
    return compute_tango_interval(gains, losses, weight * len(values))


def compute_tango_interval(
    gains: float, losses: float, n: float, z: float = Z
) -> tuple[float, float]:
    return -_find_upper_limit(losses, gains, n, z), _find_upper_limit(gains, losses, n, z)


def _find_upper_limit(gains: float, losses: float, n: float, z: float) -> float:
    low, high = (gains - losses) / n, 1.0
    for _ in range(60):
        delta = (low + high) / 2
        linear = (2 * n - gains + losses) * delta - gains - losses
        root = math.sqrt(max(0.0, linear**2 + 8 * n * losses * delta * (1 - delta)))
        variance = n * ((root - linear) / (2 * n) + delta * (1 - delta))
        if (gains - losses - n * delta) ** 2 <= z**2 * variance:
            low = delta
        else:
            high = delta
    return low


def compute_paired_p_value(differences: Sequence[Fraction]) -> float:
    """The exact two-sided sign-flip test, which for differences of ±1 is McNemar's."""
    # The differences are scaled to whole numbers. Rounding ignores the sign, so the test is valid.
    grid = min(math.lcm(*(d.denominator for d in differences)), _FINEST_GRID)
    steps = [max(1, round(abs(d) * grid)) * (1 if d > 0 else -1) for d in differences if d]
    if not steps:
        return 1.0
    lesser = min(sum(s for s in steps if s > 0), -sum(s for s in steps if s < 0))
    (size, count), *others = Counter(map(abs, steps)).most_common()
    chances = {0: 1.0}
    for other_size, other_count in others:
        chances = _add_flips(chances, other_size, other_count)
    at_most = list(accumulate(_compute_binomial(count)))
    tail = sum(
        chance * at_most[min(count, (lesser - total) // size)]
        for total, chance in chances.items()
        if total <= lesser
    )
    return min(1.0, max(2 * tail, _NEGLIGIBLE if others else 0.0))


def _compute_binomial(n: int) -> list[float]:
    whole = math.lgamma(n + 1) - n * math.log(2)
    return [math.exp(whole - math.lgamma(k + 1) - math.lgamma(n - k + 1)) for k in range(n + 1)]


def _add_flips(chances: dict[int, float], size: int, count: int) -> dict[int, float]:
    """The distribution of a sum, after adding `size` for each head in `count` coin flips."""
    combined: defaultdict[int, float] = defaultdict(float)
    for heads, weight in enumerate(_compute_binomial(count)):
        if weight > _NEGLIGIBLE:
            for total, chance in chances.items():
                combined[total + heads * size] += chance * weight
    return {total: chance for total, chance in combined.items() if chance > _NEGLIGIBLE}


def adjust_holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjustment for making several tests. A NaN is no test, and stays NaN."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if not math.isnan(p))
    adjusted = [math.nan] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        highest = adjusted[index] = max(highest, min(1.0, p * (len(ranked) - rank)))
    return adjusted


def estimate_sample_size(difference: float, mean_square: float, tests: int = 1) -> int:
    """How many questions detect a true `difference` with 80% power, among `tests` tests."""
    gap = abs(difference)
    mean_square = max(mean_square, gap**2)
    z_alpha, z_power = NormalDist().inv_cdf(1 - ALPHA / tests / 2), NormalDist().inv_cdf(POWER)
    spread = z_alpha * math.sqrt(mean_square) + z_power * math.sqrt(mean_square - gap**2)
    # The second term allows for the exact test being stricter than the normal one.
    return math.ceil((spread / gap) ** 2 + 2 / gap)
