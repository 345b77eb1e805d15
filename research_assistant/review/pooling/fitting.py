"""Inverse-variance pooling, with the variance between studies estimated by REML."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from research_assistant.errors import import_extra

Array = NDArray[np.float64]


@dataclass(frozen=True, kw_only=True)
class Fit:
    """A pooled effect, on the scale of the effects. `i2` and the weights are percentages."""

    effect: float
    variance: float
    tau2: float
    i2: float
    q: float
    q_p_value: float
    weights: tuple[float, ...]


def fit(effects: Sequence[float], variances: Sequence[float], *, random: bool) -> Fit:
    """Pool effects as metafor's `rma` does, with `method="REML"` or `"FE"`."""
    y, v, df = np.array(effects), np.array(variances), len(effects) - 1
    tau2 = _estimate_tau2(y, v) if random and df else 0.0
    fixed, w = 1 / v, 1 / (v + tau2)
    q = float(fixed @ (y - np.average(y, weights=fixed)) ** 2) if df else 0.0
    if tau2:
        typical = df / (fixed.sum() - fixed @ fixed / fixed.sum())
        i2 = tau2 / (tau2 + typical)
    else:
        i2 = (q - df) / q if q > df and not random else 0.0
    return Fit(
        effect=float(np.average(y, weights=w)),
        variance=float(1 / w.sum()),
        tau2=tau2,
        i2=float(100 * i2),
        q=q,
        q_p_value=float(import_extra("scipy.special", "review").chdtrc(df, q)) if df else 1.0,
        weights=tuple((100 * w / w.sum()).tolist()),
    )


def _estimate_tau2(y: Array, v: Array) -> float:
    """The highest peak of the restricted likelihood, which can have several, in any unit."""
    brentq = import_extra("scipy.optimize", "review").brentq

    def compute_likelihood(tau2: float) -> float:
        w = 1 / (v + tau2)
        return float(np.log(w).sum() - np.log(w.sum()) - w @ (y - w @ y / w.sum()) ** 2)

    def compute_slope(tau2: float) -> float:
        w = 1 / (v + tau2)
        return float(w**2 @ (y - w @ y / w.sum()) ** 2 - w.sum() + w @ w / w.sum())

    grid = [0.0, *np.geomspace(v.min() / 1e3, 10 * (np.ptp(y) ** 2 + v.max()), 200)]
    peaks = [
        brentq(compute_slope, low, high, xtol=high * 1e-12)
        for (low, before), (high, after) in pairwise((x, compute_slope(x)) for x in grid)
        if before > 0 >= after
    ]
    return float(max([0.0, *peaks], key=compute_likelihood))
