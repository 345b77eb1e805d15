"""The counts of a PRISMA 2020 flow diagram, as far as the screening of titles and abstracts."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NO_REASON = "No reason given"


@dataclass(frozen=True, kw_only=True, repr=False)
class Prisma:
    """The counts of a screening. A notebook shows it as the PRISMA 2020 flow diagram.

    `identified` is the sum of `unreadable`, `duplicates`, `not_screened` and `screened`, which is
    the sum of `excluded` and `included`. Only a person's decisions count.
    """

    identified: int
    identified_by_file: dict[str, int]
    """A dict of each file's count of records, the unreadable ones included."""
    unreadable: int
    duplicates: int
    not_screened: int
    screened: int
    excluded: int
    excluded_by_reason: dict[str, int]
    """A dict of each reason's count, the commonest first."""
    included: int
    conflicts: int
    """How many of those not screened have marks that disagree."""
    under_earlier_criteria: int
    """How many of those screened were marked before the criteria changed."""
    retracted: int
    """How many of those included are known to be retracted."""

    def plot(self) -> Figure:
        """The flow diagram, as a matplotlib figure."""
        from research_assistant.display.prisma import plot_prisma

        return plot_prisma(self)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the flow diagram as `.png`, `.svg` or `.pdf`; return the path."""
        from research_assistant.display.prisma import save_prisma

        return save_prisma(self, path)

    def __repr__(self) -> str:
        lines = [
            ("Records identified", self.identified),
            *((f"  {name}", count) for name, count in self.identified_by_file.items()),
            ("Unreadable", self.unreadable),
            ("Duplicates removed", self.duplicates),
            ("Not yet screened", self.not_screened),
            *[("  with marks that disagree", self.conflicts)] * bool(self.conflicts),
            ("Screened", self.screened),
            *[("  under earlier criteria", self.under_earlier_criteria)]
            * bool(self.under_earlier_criteria),
            ("Excluded", self.excluded),
            *((f"  {reason}", count) for reason, count in self.excluded_by_reason.items()),
            ("Included", self.included),
            *[("  retracted", self.retracted)] * bool(self.retracted),
        ]
        from research_assistant.display.escaping import make_printable

        return make_printable("\n".join(f"{count:>7,}  {label}" for label, count in lines))

    def _repr_png_(self) -> Any:
        return self.plot()._repr_png_()  # type: ignore[attr-defined]


def count_reasons(reasons: Iterable[str]) -> dict[str, int]:
    """Each reason's count, the commonest first. Case and spacing make no new reason."""
    spelling: dict[str, str] = {}
    tidy = (" ".join(reason.split()) or NO_REASON for reason in reasons)
    return dict(Counter(spelling.setdefault(each.casefold(), each) for each in tidy).most_common())
