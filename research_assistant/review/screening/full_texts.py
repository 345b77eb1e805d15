"""From a screening's included records to their papers in the workspace."""

from collections import defaultdict
from typing import TYPE_CHECKING

from research_assistant.errors import SettingsError
from research_assistant.events import Listener, Notice
from research_assistant.library.bibliography import Record
from research_assistant.library.items import Export
from research_assistant.library.library import Library
from research_assistant.results import make_item_name
from research_assistant.review.screening.screening import Screening
from research_assistant.review.screening.state import INCLUDE, State

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["id", "title", "authors", "year", "doi"]
_MOST_NAMED = 3


def list_full_texts(screening: Screening, library: Library, listener: Listener) -> "pd.DataFrame":
    if not isinstance(screening, Screening):
        raise SettingsError(
            f"`full_texts` takes what `screen` or `load` gives, not {screening!r:.80}."
        )
    # Indexing may take minutes, in which more records can be marked.
    files = _find_files(State(screening.home, screening.name), library)
    frame = screening.to_frame()
    frame = frame.loc[frame["decision"] == INCLUDE, _COLUMNS].reset_index(drop=True)
    frame["file"] = [files.get(id_) for id_ in frame["id"]]
    if missing := [f"“{title}”" for title in frame.loc[frame["file"].isna(), "title"]]:
        more = f" and {len(missing) - _MOST_NAMED:,} more" if missing[_MOST_NAMED:] else ""
        listener(
            Notice(
                f"No paper was found for {len(missing):,} of {len(frame):,} included records: "
                f"{', '.join(missing[:_MOST_NAMED])}{more}. Add the papers to the workspace, or "
                'go on without them with `["file"].dropna()`.'
            )
        )
    return frame


def _find_files(state: State, library: Library) -> dict[str, str]:
    """The files, by their papers' ids. Excluded records take part, as a file may be theirs."""
    state.refresh()
    records: dict[str, dict[str, Record]] = defaultdict(dict)
    for entry in state.entries:
        records[entry.file][entry.id] = entry.record
    found = library.find_full_texts({name: Export(each) for name, each in records.items()})
    return {
        state.paper_of[entry.id].id: file
        for entry in reversed(state.entries)
        if (file := found.get(make_item_name(entry.file, entry.id)))
    }
