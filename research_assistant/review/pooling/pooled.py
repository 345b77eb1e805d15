"""The result of pooling: the estimate, each row's effect, and what to know before relying on it."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from research_assistant.review.pooling.measures import MEASURES, Figures
from research_assistant.review.pooling.rows import Entry
from research_assistant.studies.comparison.verdict import pluralise
from research_assistant.studies.extraction.table import Extraction

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIGURES = ("effect", "ci_low", "ci_high", "weight", "yi", "vi")


@dataclass(frozen=True, kw_only=True)
class Effect:
    """One row's effect and 95% interval. `yi` and `vi` are what is pooled: logs, for a ratio."""

    entry: Entry
    figures: Figures
    columns: tuple[str, ...]
    """The columns that it rests on, with those that chose it."""
    pages: tuple[int, ...]
    effect: float
    ci_low: float
    ci_high: float
    weight: float
    yi: float
    vi: float

    @property
    def page(self) -> int | None:
        return self.pages[0] if self.pages else None

    def list_columns(self, state: str) -> list[str]:
        """List the columns that it rests on whose cells are in that state."""
        cells = self.entry.cells
        return [name for name in self.columns if name in cells and cells[name].state == state]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Pooled:
    """A meta-analysis, from `Extraction.pool` or `research_assistant.review.pool`."""

    measure: str
    model: str
    estimate: float
    """The pooled effect. A ratio and its 95% interval are on their natural scale, not in logs."""
    ci_low: float
    ci_high: float
    p_value: float
    tau2: float
    """The variance between studies, in logs for a ratio; 0 for a fixed effect."""
    i2: float
    """I², as a percentage, as metafor gives it for the model."""
    q: float
    """Cochran's Q, whose p-value is `q_p_value`."""
    q_p_value: float
    notes: tuple[str, ...]
    """Sentences that name retracted papers, studies counted twice, cells in doubt, rows left out
    and zeros."""
    effects: tuple[Effect, ...]
    """Private: the rows that were pooled."""
    selection: str
    """Private: `where`, in words."""
    folder: Path
    """Private: where the rows' files are."""
    extraction: Extraction | None
    """Private: the table that was pooled, unless it was a DataFrame."""
    arguments: dict[str, Any]
    """Private: what `pool` takes to pool a table in the same way."""

    @property
    def summary(self) -> str:
        """The result in plain words, and then its `notes`, one a line. `print` shows it."""
        return "\n".join([self.describe_result(), *self.notes])

    def to_frame(self) -> pd.DataFrame:
        """A DataFrame of the pooled rows, with `study`, `effect`, `ci_low`, `ci_high` and `weight`.

        Weights are percentages. `yi` and `vi` are the effect and variance as metafor takes them.
        It also has the figures, `file`, `row`, `page`, `doi`, `flagged` and `not_checked`.
        """
        rows = [
            {"study": each.entry.study or each.entry.name}
            | {
                prefix + kind: int(value) if kind in ("events", "n") else value
                for group, prefix in enumerate(("", "control_"))
                for kind, value in ((kind, pair[group]) for kind, pair in each.figures.items())
            }
            | {name: getattr(each, name) for name in _FIGURES}
            | {"file": each.entry.file or None, "row": each.entry.row, "page": each.page}
            | {"doi": each.entry.doi or None}
            | {"flagged": ", ".join(each.list_columns("flagged"))}
            | {"not_checked": ", ".join(each.list_columns("not checked"))}
            for each in self.effects
        ]
        return pd.DataFrame(rows).astype({"page": "Int64"})

    def plot(self, *, links: bool = True) -> Figure:
        """The forest plot, as a matplotlib figure, with each row's file and page and the `notes`.

        In SVG and PDF they are links, which show where your files are, unless `links` is false.
        """
        from research_assistant.display.forest import plot_forest

        return plot_forest(self, links=links)

    def save(self, path: str | os.PathLike[str], *, links: bool = True) -> Path:
        """Write the plot as `.png`, `.svg`, `.pdf` or `.html`; return the path.

        A link to a file under the same folder is relative, so that they can be moved together.
        """
        from research_assistant.display.pooling import save_pooled

        return save_pooled(self, path, links=links)

    def describe_result(self) -> str:
        """Private: the estimate, what its interval means, and the heterogeneity."""
        measure = MEASURES[self.measure]
        estimate, low, high = map(self.format, (self.estimate, self.ci_low, self.ci_high))
        none = int(measure.is_ratio)
        if (side := self.direction) == "unclear":
            meaning = (
                f"The interval includes {none}, so a difference is neither shown nor ruled out."
            )
        else:
            meaning = f"The interval excludes {none}: the outcome is {side} in the treated group."
        rows = f"{pluralise(len(self), 'row')} {self.selection}".strip()
        model = self.describe_model()
        people = pluralise(round(sum(self.count("n"))), "participant")
        return (
            f"{measure.title} {estimate} (95% CI {low} to {high}), from {rows}, with {people}; "
            f"{model[0].lower()}{model[1:]}. "
            f"{meaning} {self.describe_heterogeneity()}"
        )

    @property
    def direction(self) -> str:
        """Private: what the interval shows of the treated group: lower, higher or unclear."""
        none = int(MEASURES[self.measure].is_ratio)
        return "lower" if self.ci_high < none else "higher" if self.ci_low > none else "unclear"

    def describe_model(self) -> str:
        """Private: the model's name."""
        return (
            "Random effects (REML)" if self.model == "random" else "Fixed effect (inverse variance)"
        )

    def describe_heterogeneity(self) -> str:
        """Private: I², τ² and Q."""
        if len(self) == 1:
            return "With only one study, nothing is pooled and heterogeneity cannot be estimated."
        tau2 = f"τ² = {self.tau2:.3g}, " if self.model == "random" else ""
        p = "p < 0.001" if self.q_p_value < 0.001 else f"p = {self.q_p_value:.3f}"
        test = f"Q = {self.q:.2f} (df = {len(self) - 1}, {p})"
        return f"Heterogeneity: I² = {self.i2:.0f}%, {tau2}{test}."

    def count(self, kind: str) -> tuple[float, float]:
        """Private: the total of `events` or `n` in each group."""
        treated, control = zip(*(each.figures[kind] for each in self.effects), strict=True)
        return sum(treated), sum(control)

    def format(self, value: float) -> str:
        """Private: an effect with two decimals, or as many as the pooled interval needs."""
        width = self.ci_high - self.ci_low
        places = max(2, 1 - math.floor(math.log10(width))) if 0 < width < 1 else 2
        return f"{value:.2g}" if value and not round(value, places) else f"{value:.{places}f}"

    def __len__(self) -> int:
        return len(self.effects)

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        from research_assistant.display.pooling import render_pooled

        return render_pooled(self)
