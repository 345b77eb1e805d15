"""`Screening`: reading a review's records, the likeliest first, and deciding on each."""

from __future__ import annotations

import logging
import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from research_assistant.errors import SettingsError
from research_assistant.library.bibliography import Record
from research_assistant.review import suggesting
from research_assistant.review.screening import table
from research_assistant.review.screening.papers import Entry, Paper
from research_assistant.review.screening.prisma import Prisma, count_reasons
from research_assistant.review.screening.state import OFFERED, PAIR, RECORD, State, list_pairs
from research_assistant.review.screening.stopping import StopTest, run_stop_test
from research_assistant.review.writing import check_destination, save_records, to_row
from research_assistant.store.marks import Mark
from research_assistant.studies import edits
from research_assistant.studies.arguments import StudyRequest, check_count
from research_assistant.studies.export import save_rows

if TYPE_CHECKING:
    import pandas as pd

_DTYPES = {"year": "Int64", "retracted": "boolean", "year_a": "Int64", "year_b": "Int64"}
_PAIRED = ("id", "title", "authors", "year", "venue", "volume", "pages", "doi", "abstract")


class Screening:
    """The screening of a review's records by title and abstract.

    Each mark is stored at once, and every call sees the marks that other processes have made.
    """

    name: str
    """Pass it to `load` to go on, or as `name=` to add later exports."""
    home: Path
    """The folder where it is stored."""

    def __init__(self, state: State, request: StudyRequest | None = None) -> None:
        self.name, self.home = state.name, state.home
        self._state, self._request = state, request
        self._offered: set[str] = set()
        self._lock = threading.RLock()

    @property
    def criteria(self) -> dict[str, list[str]]:
        """A dict of the present criteria, under `include` and `exclude`."""
        with self._read() as state:
            return {name: list(texts) for name, texts in state.criteria.items()}

    @property
    def problems(self) -> list[str]:
        """What could not be read in its exports, each with its file and place."""
        return [text for export in self.exports for text in export["problems"]]

    @property
    def exports(self) -> list[dict[str, Any]]:
        """A dict for each export: its `file`, its `problems`, and counts of its records.

        Those are `read`, `unreadable`, and the `duplicates` among those that were read.
        """
        with self._read() as state:
            read = Counter(entry.file for entry in state.entries)
            kept = Counter(state.entries[paper.places[0]].file for paper in state.papers)
            return [
                {"file": name, "read": read[name], "duplicates": read[name] - kept[name]}
                | {"unreadable": file["unreadable"], "problems": list(file["problems"])}
                for name, file in state.definition["files"].items()
            ]

    @property
    def last_marked(self) -> str | None:
        """The id of the record with the latest mark that still stands."""
        with self._read() as state:
            ids = (str(item[1]) for item in reversed(state.marks) if item[0] == RECORD)
            return next((state.paper_of[id_].id for id_ in ids), None)

    @property
    def finished(self) -> bool:
        """Whether every record has a decision. `can_stop` may let you stop sooner."""
        return not self.prisma().not_screened

    def next(self, n: int = 1) -> pd.DataFrame:
        """The `n` likeliest unread records, as rows of `to_frame()`; none when all are read.

        Records whose marks disagree come first.
        """
        check_count("n", n)
        with self._read() as state:
            papers = state.rank_unread()[:n]
            self._offered.update(paper.id for paper in papers)
            return _to_frame(table.make_rows(state, papers), table.COLUMNS)

    def get(self, id: Any) -> dict[str, Any]:
        """One record's row of `to_frame()` as a dict, with the `words` that raise its rank.

        Its `findings` are those of the model's suggestion: each `criterion`, `verdict` and `quote`.
        """
        with self._read() as state:
            paper = state.paper_of[state.find_id(id)]
            (row,), suggestions = table.make_rows(state, [paper]), state.load_suggestions()
            findings = suggestions[paper.id].findings if paper.id in suggestions else ()
            return row | {"words": state.explain(paper), "findings": list(map(asdict, findings))}

    def count_screened(self) -> tuple[int, int]:
        """Private: how many papers are screened, and how many there are."""
        with self._read() as state:
            decisions = state.list_decisions().values()
            return sum(each.include is not None for each in decisions), len(state.papers)

    def list_records(self, ids: Iterable[str]) -> list[Record]:
        """Private: these papers' records, each merged from its duplicates."""
        with self._read() as state:
            return [state.paper_of[id_].record for id_ in ids]

    def marked(self) -> pd.DataFrame:
        """The rows of `to_frame()` that have a mark, in the order in which they were read."""
        with self._read() as state:
            papers = [state.paper_of[id_] for id_ in state.list_decisions()]
            papers.sort(key=state.find_first_mark)
            return _to_frame(table.make_rows(state, papers), table.COLUMNS)

    def mark(self, id: Any, include: bool | None, reason: str = "") -> None:
        """Store your decision on a record, or with None take it back.

        A duplicate's id stands for the record that was kept.
        """
        try:
            value = None if include is None else table.read_decision(include)
        except ValueError:
            raise SettingsError(
                f"`include` must be True, False, or None to take a mark back, not {include!r:.80}."
            ) from None
        note = _read_reason(reason)
        with self._read() as state:
            paper = state.paper_of[state.find_id(id)]
            marked = state.list_marked(paper)
            if value is None:
                state.store.remove(*marked)
                return
            items, judged = dict.fromkeys([*marked, (RECORD, paper.id)]), state.definition["judged"]
            marks = [Mark(item=item, value=value, judged=judged, note=note) for item in items]
            if not marked and paper.id in self._offered:
                marks.append(Mark(item=(OFFERED, paper.id), value=True))
            state.store.add(*marks)

    def doubtful(self) -> pd.DataFrame:
        """A DataFrame of the pairs that may be duplicates and await your word, side by side."""
        with self._read() as state:
            return _tabulate_pairs(state.list_doubtful(), "reason")

    def marked_pairs(self) -> pd.DataFrame:
        """A DataFrame of the pairs that have your word, under `same`; the latest is last."""
        with self._read() as state:
            pairs, entries = list_pairs(state.marks, state.places), state.entries
            return _tabulate_pairs([(entries[a], entries[b], same) for a, b, same in pairs], "same")

    def mark_duplicate(self, id: Any, other: Any, same: bool | None = True) -> None:
        """Store whether two records are one paper, or with None take that back.

        False also parts two that were merged: their ids are under `id` and `duplicates`.
        """
        try:
            value = None if same is None else edits.read_yes_no(same)
        except ValueError:
            raise SettingsError(f"`same` must be True, False or None, not {same!r:.80}.") from None
        with self._read() as state:
            if len(ids := sorted({state.find_id(id), state.find_id(other)})) == 1:
                raise SettingsError(f"Both ids are `{ids[0]}`. Name two records.")
            if value is None:
                state.store.remove((PAIR, *ids))
            else:
                state.store.add(Mark(item=(PAIR, *ids), value=value))

    def can_stop(self, recall: float = 0.95) -> StopTest:
        """Whether `recall` of the relevant records are found, with 95% confidence.

        The result is true or false in an `if`, and has the p-value and the counts.
        """
        with self._read() as state:
            return run_stop_test(state, recall)

    def suggest(self, n: int | None = None, *, id: Any = None) -> pd.DataFrame:
        """Ask the model about the `n` likeliest unread records, or all, or one `id`; give the rows.

        A suggestion has its own columns. It is no decision: nothing counts it or learns from it.
        """
        if n is not None:
            check_count("n", n)
            if id is not None:
                raise SettingsError("`suggest` takes `n` or `id`. Leave one out.")
        if not self._request:
            raise SettingsError(
                f"A loaded screening has no model. Use `assistant.resume({self.name!r}).suggest()`."
            )
        with self._read() as state:
            papers = state.rank_unread()[:n] if id is None else [state.paper_of[state.find_id(id)]]
            criteria = state.criteria
        if records := {paper.id: paper.record for paper in papers}:
            suggesting.suggest(self._request, self.name, records, **criteria)
        with self._read() as state:
            return _to_frame(table.make_rows(state, papers), table.COLUMNS)

    def to_frame(self) -> pd.DataFrame:
        """A DataFrame with a row for each paper, its `retracted`, and your `decision` and `reason`.

        `decision` is `include`, `exclude`, missing, or `conflict`, whose column lists the marks.
        `earlier_criteria` has those under which it was made, if they have changed since. The
        model's view is under `suggestion`, with its reason and evidence.
        """
        with self._read() as state:
            return _to_frame(table.make_rows(state, state.papers), table.COLUMNS)

    def prisma(self) -> Prisma:
        """The PRISMA counts as they stand, and their flow diagram."""
        with self._read() as state:
            decisions, files = state.list_decisions(), state.definition["files"]
            made = {id_: each for id_, each in decisions.items() if each.include is not None}
            included = [state.paper_of[id_] for id_, each in made.items() if each.include]
            read = Counter(entry.file for entry in state.entries)
            by_file = {name: read[name] + file["unreadable"] for name, file in files.items()}
            return Prisma(
                identified=sum(by_file.values()),
                identified_by_file=by_file,
                unreadable=sum(file["unreadable"] for file in files.values()),
                duplicates=len(state.entries) - len(state.papers),
                not_screened=len(state.papers) - len(made),
                screened=len(made),
                excluded=len(made) - len(included),
                excluded_by_reason=count_reasons(d.reason for d in made.values() if not d.include),
                included=len(included),
                conflicts=len(decisions) - len(made),
                under_earlier_criteria=sum(
                    each.latest.judged != state.definition["judged"] for each in made.values()
                ),
                retracted=sum(bool(state.is_retracted(paper)) for paper in included),
            )

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the papers with your decisions as `.xlsx`, `.csv`, `.ris` or `.bib`; give the path.

        In the last two, a decision and its reason are notes, and suggestions are left out.
        """
        with self._read() as state:
            files = state.definition["files"].values()
            target = check_destination(path, [Path(p) for file in files for p in file["paths"]])
            rows = table.make_rows(state, state.papers)
            if target.suffix.lower() in (".xlsx", ".csv"):
                criteria = [{"to": k, "criterion": c} for k, v in state.criteria.items() for c in v]
                save_rows(table.stamp_rows(state, rows), target, {"criteria": criteria})
            else:
                notes = {row["id"]: table.make_notes(row) for row in rows}
                records = [replace(paper.record, id=paper.id) for paper in state.papers]
                save_records(records, target, notes=notes)
            if (real := str(target.resolve())) not in state.definition["saved"]:
                with state.edit() as definition:
                    definition["saved"].append(real)
        return target

    def apply_edits(self, path: str | os.PathLike[str]) -> pd.DataFrame:
        """Store what was typed under `decision` and `reason` in a saved `.xlsx` or `.csv`.

        Returns a DataFrame of the edits, with each one's `outcome`. A record that was marked since
        the file was saved keeps that mark. If any row cannot be read, nothing is stored.
        """
        rows: dict[tuple[int, str], list[Any]] = {}
        with self._read() as state:
            for row, edit, outcome in edits.apply_edits(
                path, table.HEADINGS, table.RowReader(state)
            ):
                id_, mark = state.paper_of[str(edit.mark.item[1])].id, edit.mark
                if outcome == edits.OVERTAKEN:
                    logging.getLogger(__name__).warning("The mark in row %d is %s.", row, outcome)
                decision = "include" if mark.value else "exclude"
                rows.setdefault((row, id_), [row, id_, decision, mark.note, outcome])
            typed = {id_ for _, id_ in rows if (RECORD, id_) not in state.marks}
            state.store.add(*(Mark(item=(OFFERED, i), value=True) for i in typed & self._offered))
        return _to_frame(list(rows.values()), ["row", "id", "decision", "reason", "outcome"])

    def describe(self) -> str:
        """The counts, in one line."""
        with self._read() as state:
            counts, pairs = self.prisma(), len(state.list_doubtful())
            retracted = sum(bool(state.is_retracted(paper)) for paper in state.papers)
        others = {
            "with marks that disagree": counts.conflicts,
            "marked under earlier criteria": counts.under_earlier_criteria,
            "retracted": retracted,
            "unreadable": counts.unreadable,
            f"doubtful pair{'s' * (pairs > 1)}": pairs,
        }
        return ", ".join(
            [
                f"{counts.screened:,} of {counts.screened + counts.not_screened:,} screened",
                f"{counts.included:,} included",
                *(f"{count:,} {label}" for label, count in others.items() if count),
            ]
        )

    def __len__(self) -> int:
        with self._read() as state:
            return len(state.papers)

    def __repr__(self) -> str:
        return f"<Screening {self.name!r}: {self.describe()}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a loaded screening, which holds no API key."""
        return _open, (self.home, self.name)

    def _repr_html_(self) -> str:
        from research_assistant.display.html_templates import render

        with self._read() as state:
            rows = table.make_rows(state, state.rank_unread()[:3])
        self._offered.update(row["id"] for row in rows)
        return render("screening", screening=self, stop=repr(self.can_stop()), rows=rows)

    @contextmanager
    def _read(self) -> Iterator[State]:
        with self._lock:
            self._state.refresh()
            yield self._state


def _open(home: Path, name: str) -> Screening:
    return Screening(State(home, name))


def _read_reason(reason: Any) -> str:
    import pandas as pd

    if isinstance(reason, str):
        return reason.strip().encode(errors="replace").decode()
    if pd.isna(reason) is not True:
        raise SettingsError(f"`reason` must be a text, not {reason!r:.80}.")
    return ""


def _tabulate_pairs(
    pairs: Sequence[tuple[Paper | Entry, Paper | Entry, Any]], heading: str
) -> pd.DataFrame:
    rows = []
    for one, other, said in pairs:
        sides = [to_row(each.record) | {"id": each.id} for each in (one, other)]
        rows.append([said, *(side[name] for name in _PAIRED for side in sides)])
    return _to_frame(rows, [heading, *(f"{n}_{side}" for n in _PAIRED for side in "ab")])


def _to_frame(rows: Sequence[Any], columns: Sequence[str]) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame(rows, columns=list(columns))
    return frame.astype({name: kind for name, kind in _DTYPES.items() if name in columns})
