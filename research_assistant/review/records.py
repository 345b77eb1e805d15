"""`Records`: what a review's exports hold, with the duplicates merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from research_assistant.errors import DocumentError
from research_assistant.library.bibliography import Problem, Record
from research_assistant.library.exports.reader import read_export
from research_assistant.library.retractions import is_retracted
from research_assistant.review.duplicates.grouping import find_duplicates
from research_assistant.review.duplicates.merging import merge
from research_assistant.review.files import ExportFile, find_files
from research_assistant.review.ids import assign_ids, make_fingerprint
from research_assistant.review.writing import save_records, to_row
from research_assistant.studies.comparison.verdict import pluralise
from research_assistant.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = (
    *("id", "title", "authors", "year", "venue", "doi", "abstract", "file", "duplicate_of"),
    *("volume", "issue", "pages", "pmid", "type", "keywords", "url", "key", "retracted"),
)
_PROBLEMS_NAMED = 5


@dataclass(frozen=True)
class Entry:
    """One record, as it was read."""

    id: str
    record: Record
    file: str
    fingerprint: str
    """Says which paper it is, whatever its file, its place and its own id."""
    duplicate_of: str | None = None


@dataclass(frozen=True, repr=False)
class Records:
    """The records of database exports, with their duplicates merged."""

    entries: tuple[Entry, ...]
    """Every record that was read, in the files' order."""
    problems: tuple[Problem, ...] = ()
    """What could not be read, each with its `file`, `place` and `cause`."""
    pairs: tuple[tuple[str, str, str], ...] = ()
    """The ids of two records that may be duplicates but were kept apart, and why."""
    paths: tuple[Path, ...] = ()
    """The files that were read."""
    retractions: Path | None = None
    """Private: the list of retractions."""

    @cached_property
    def retracted(self) -> Mapping[str, bool | None]:
        """Whether each kept paper is retracted, by its id; None where nothing could be checked."""
        found = {}
        for id, group in self.groups.items():
            said = {is_retracted(each.record, self.retractions) for each in group} - {None}
            found[id] = any(said) if said else None
        return found

    @cached_property
    def groups(self) -> Mapping[str, Sequence[Entry]]:
        """The entries of each paper, the kept one first, by the id of that one."""
        groups = {each.id: [each] for each in self.entries if each.duplicate_of is None}
        for each in self.entries:
            if each.duplicate_of is not None:
                groups[each.duplicate_of].append(each)
        return groups

    @cached_property
    def kept(self) -> Mapping[str, Record]:
        """Each paper's record by its id, with the gaps filled from its duplicates."""
        kept = {}
        for id, group in self.groups.items():
            record = merge([each.record for each in group]) if group[1:] else group[0].record
            kept[id] = _give_id(record, id)
        return kept

    def to_frame(self) -> "pd.DataFrame":
        """A row for each record read. `duplicate_of` is missing for those that are kept."""
        import pandas as pd

        frame = pd.DataFrame(map(self._make_row, self.entries), columns=list(_COLUMNS))
        return frame.astype({"year": "Int64"})

    def doubtful(self) -> "pd.DataFrame":
        """A row for each pair that may be duplicates, side by side. Both records were kept."""
        import pandas as pd

        entries = {each.id: each for each in self.entries}
        names = ("id", "title", "authors", "year", "venue", "volume", "pages", "doi", "file")
        rows = []
        for *ids, reason in self.pairs:
            sides = [self._make_row(entries[id]) for id in ids]
            rows.append([reason, *(side[name] for name in names for side in sides)])
        columns = ["reason", *(f"{name}_{side}" for name in names for side in "ab")]
        return pd.DataFrame(rows, columns=columns).astype({"year_a": "Int64", "year_b": "Int64"})

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the kept records as `.ris`, `.bib`, `.csv` or `.xlsx`."""
        notes = {id: {"retracted": said} for id, said in self.retracted.items()}
        return save_records(list(self.kept.values()), path, self.paths, notes)

    def describe(self) -> str:
        """The counts, in one line."""
        skipped = sum(problem.skipped for problem in self.problems if problem.place)
        retracted = sum(map(bool, self.retracted.values()))
        counts = [
            f"{len(self.groups):,} kept",
            pluralise(len(self) - len(self.groups), "duplicate"),
            pluralise(len(self.pairs), "doubtful pair") if self.pairs else "",
            f"{retracted:,} retracted" if retracted else "",
            f"{skipped:,} not read" if skipped else "",
            pluralise(len(self.problems), "problem") if self.problems else "",
        ]
        read = f"{pluralise(len(self), 'record')} from {pluralise(len(self.paths), 'file')}"
        return f"{read}: {', '.join(filter(None, counts))}"

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        from research_assistant.display.escaping import make_printable

        lines = [f"<Records: {self.describe()}>", *map(str, self.problems[:_PROBLEMS_NAMED])]
        more = len(self.problems) - _PROBLEMS_NAMED
        return make_printable("\n".join(lines + [f"And {more:,} more in `problems`."] * (more > 0)))

    def _repr_html_(self) -> str:
        from research_assistant.display.html_templates import render

        return render("records", records=self)

    def _make_row(self, entry: Entry) -> dict[str, Any]:
        record = self.kept.get(entry.id) or _give_id(entry.record, entry.id)
        row = to_row(record) | {"file": entry.file, "duplicate_of": entry.duplicate_of}
        return row | {"retracted": self.retracted[entry.duplicate_of or entry.id]}


def read_records(patterns: Sequence[str] | None, workspace: Workspace | None) -> Records:
    return read_files(find_files(patterns, workspace))


def read_files(files: Sequence[ExportFile]) -> Records:
    """Read and merge exports. A file that only a glob or a folder names may be something else."""
    records, names, paths, problems = list[Record](), list[str](), [], list[Problem]()
    for file in files:
        try:
            export = read_export(file.path)
        except DocumentError as error:
            if file.is_named:
                raise
            problems.append(Problem("", str(error), skipped=True, file=file.name))
            continue
        records += export.records
        names += [file.name] * len(export.records)
        problems += [replace(problem, file=file.name) for problem in export.problems]
        paths.append(file.path)
    if not paths:
        raise DocumentError(f"None of these files is an export of records. {problems[0].cause}")
    duplicates = find_duplicates(records)
    prints = list(map(make_fingerprint, records))
    ids = assign_ids(records, prints, duplicates.kept_for)
    kept_ids = {at: ids[kept] for at, kept in duplicates.kept_for.items()}
    entries = (
        Entry(ids[n], each, names[n], prints[n], kept_ids.get(n)) for n, each in enumerate(records)
    )
    pairs = ((ids[one], ids[other], reason) for one, other, reason in duplicates.doubtful)
    return Records(tuple(entries), tuple(problems), tuple(pairs), tuple(paths))


def _give_id(record: Record, id: str) -> Record:
    """The record under this id. An own id that is not unique stays with it, as its key."""
    return record if record.id == id else replace(record, id=id, key=record.key or record.id)
