"""When screening can stop: the test of Callaghan and Müller-Hansen (2020), at bias 1."""

from collections.abc import Collection, Sequence
from fractions import Fraction
from numbers import Real

from research_assistant.errors import SettingsError, import_extra

SIGNIFICANCE = 0.05
"""Screening can stop once the p-value is below this."""


def compute_p_value(
    labels_in_order: Sequence[bool], total: int, recall: float, *, picked: Collection[int] = ()
) -> float:
    """The p-value of "fewer than `recall` of the relevant records, among `total`, are found".

    Each run of the latest marks is taken as a random sample of what was unread before it, which
    is cautious as long as the likeliest records were read first. A record has one label: its
    latest, in the place of its first.

    `picked` are the places in `labels_in_order` of marks that are no such sample: on a record that
    a person chose, or made before more records were added. Their excludes are no evidence.
    """
    if isinstance(recall, bool) or not isinstance(recall, Real) or not 0 < recall <= 1:
        raise SettingsError(
            f"recall={recall!r} is not a share of the relevant records. "
            "Give a number above 0 and at most 1, such as 0.95."
        )
    import numpy as np

    labels = np.asarray(labels_in_order, dtype=bool)
    unread, found = total - len(labels), int(labels.sum())
    if unread < 0:
        raise ValueError(f"There are {len(labels)} labels for {total} records.")
    # A fraction, since in floats a recall of exactly the target can count as missing it.
    missed = int(found / Fraction(str(recall))) + 1 - found
    if missed > unread:
        return 0.0
    latest = np.delete(labels, [place for place in picked if not labels[place]])[::-1]
    # Of the runs with as many includes, the longest gives the least p, so only it is tested.
    lengths = np.append(np.flatnonzero(latest), len(latest))
    includes = np.arange(found + 1)
    hypergeom = import_extra("scipy.stats", "review").hypergeom
    return float(hypergeom.cdf(includes, unread + lengths, includes + missed, lengths).min())
