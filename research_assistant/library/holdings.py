"""The list of a library's documents, as `assistant.library()` gives it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from research_assistant.library.identity import Identity

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["file", "title", "authors", "year", "venue", "doi", "pages", "problem"]


@dataclass(frozen=True)
class Holding:
    """One document of the library."""

    file: str
    identity: Identity
    pages: int | None = None
    problem: str = ""


def holdings_frame(holdings: Sequence[Holding]) -> "pd.DataFrame":
    import pandas as pd

    rows = [
        vars(each) | vars(each.identity) | {"authors": "; ".join(each.identity.authors)}
        for each in holdings
    ]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"year": "Int64", "pages": "Int64"})
