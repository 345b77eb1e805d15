"""The list of a library's documents, as `assistant.library()` gives it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from research_assistant.library.index import Entry

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["file", "title", "authors", "year", "venue", "doi", "pages", "problem", "duplicate_of"]


def make_library_frame(
    entries: Sequence[Entry], retracted: Sequence[bool | None]
) -> "pd.DataFrame":
    import pandas as pd

    rows = [
        vars(e) | vars(e.identity) | {"file": e.name, "authors": "; ".join(e.identity.authors)}
        for e in entries
    ]
    frame = pd.DataFrame(rows, columns=_COLUMNS).astype({"year": "Int64", "pages": "Int64"})
    return frame.assign(retracted=pd.Series(retracted, dtype=object))
