"""Starting a screening, and adding later exports to it. What it has is never changed or removed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from itertools import count
from pathlib import Path
from typing import Any

from research_assistant.errors import SettingsError
from research_assistant.events import Listener, Notice
from research_assistant.library.bibliography import Record
from research_assistant.library.retractions import is_retracted
from research_assistant.review import records
from research_assistant.review.duplicates import find_duplicates
from research_assistant.review.files import ExportFile
from research_assistant.review.screening.papers import Entry
from research_assistant.review.screening.state import State
from research_assistant.store.studies import FixedSettings
from research_assistant.studies.edits import make_digest

KIND = "screen"
_PROBLEMS_NAMED = 3
_EMPTY: Mapping[str, Any] = {
    "judged": "",  # The digest of the present criteria.
    "criteria": {},  # All that it has had, by digest.
    "files": {},  # By name: its paths, its problems, and how many records were unreadable.
    "kept_for": [],  # For each record, the place of the one that is kept for it.
    "retracted": [],
    "doubtful": [],
    "additions": [],  # For each: how many records there then were, and the last change of a mark.
    "saved": [],  # The files that `save` wrote, which a glob must not take for exports.
}


def read_criteria(include: Any, exclude: Any) -> dict[str, list[str]]:
    criteria = {}
    for name, given in {"include": include, "exclude": () if exclude is None else exclude}.items():
        is_list = isinstance(given, Iterable) and not isinstance(given, str | Mapping)
        texts = list(given) if is_list else [given]
        if not all(isinstance(text, str) and text.strip() for text in texts):
            raise SettingsError(
                f'`{name}` must be a list of criteria, such as ["Adults"], not {given!r:.80}.'
            )
        criteria[name] = list(dict.fromkeys(" ".join(text.split()) for text in texts))
    if not any(criteria.values()):
        raise SettingsError('Name at least one criterion, such as `include=["Randomised trial"]`.')
    return criteria


def add_exports(
    state: State,
    read: records.Records,
    files: Sequence[ExportFile],
    criteria: Mapping[str, Sequence[str]],
    listener: Listener,
) -> None:
    """Store the criteria, and the records that the screening does not yet have."""
    with state.open() as stored, stored.lock(wait=True):
        if stored.fixed and stored.kind != KIND:
            raise SettingsError(
                f"`{state.name}` is a study that `{stored.kind}` made. Use another `name`."
            )
        state.refresh()
        was = {**_EMPTY, **state.definition}
        files = [file for file in files if str(file.path) not in was["saved"] or file.is_named]
        new, sources, renamed = _find_new(state, read, files, was["files"])
        if not (state.entries or new):
            raise SettingsError(f"There is nothing to screen: {read.describe()}.")
        judged = make_digest({name: sorted(texts) for name, texts in criteria.items()})
        now = was | {"kind": KIND, "name": state.name, "files": sources, "judged": judged}
        now["criteria"] = {judged: criteria} | was["criteria"]
        if new:
            entries = state.entries + new
            now |= _group(entries, was["kept_for"], None if state.entries else read)
            now["retracted"] = was["retracted"] + [is_retracted(e.record, None) for e in new]
            now["additions"] = [*was["additions"], [len(entries), state.last_change]]
        if not stored.fixed:
            stored.begin(FixedSettings(date.today(), {"kind": KIND}))
        stored.save_records(len(state.entries), [entry.encode() for entry in new])
        stored.save_definition(now)
    before = len(state.papers)
    state.refresh()
    names = {file.name for file in files}
    problems = [str(problem) for problem in read.problems if problem.file in names]
    for said in _list_news(state, was, before, len(new), renamed, problems):
        listener(Notice(said))


def check_retractions(state: State, retractions: Path | None) -> None:
    """Store what the list says of each record. With no list, what was last found stands."""
    if retractions:
        with state.edit() as definition:
            definition["retracted"] = [is_retracted(e.record, retractions) for e in state.entries]


def _find_new(
    state: State, read: records.Records, files: Sequence[ExportFile], known: Mapping[str, Any]
) -> tuple[list[Entry], dict[str, Any], int]:
    """The new records, all the files, and how many records do not get their file's own id."""
    held: dict[str, dict[Record, list[str]]] = defaultdict(lambda: defaultdict(list))
    for entry in state.entries:
        held[entry.file][_strip(entry.record)].append(entry.id)
    by_file = defaultdict(list)
    for each in read.entries:
        by_file[each.file].append(each)
    paths = {str(file.path) for file in files}
    sources, new, taken, renamed = dict(known), [], set(state.places), 0
    for file in (file for file in files if file.path in read.paths):
        # A stored file that is no longer named may have been moved, or exported again.
        gone = [name for name, source in sources.items() if paths.isdisjoint(source["paths"])]
        content = Counter(_strip(each.record) for each in by_file[file.name])
        name = next(
            iter(
                [name for name in sources if str(file.path) in sources[name]["paths"]]
                or [name for name in gone if name == file.name]
                or [n for n in gone if content == {r: len(ids) for r, ids in held[n].items()}]
                or [str(file.path) if file.name in sources else file.name]
            )
        )
        own_paths = sorted({*sources.get(name, {}).get("paths", ()), str(file.path)})
        problems = [problem for problem in read.problems if problem.file == file.name]
        sources[name] = {
            "paths": own_paths,
            "problems": [str(replace(problem, file=name)) for problem in problems],
            "unreadable": sum(problem.skipped for problem in problems if problem.place),
        }
        for each in by_file[file.name]:
            if ids := held[name].get(_strip(each.record)):
                id_ = ids.pop(ids.index(each.id) if each.id in ids else 0)
            else:
                taken.add(id_ := _choose_id(each, taken))
                new.append(Entry(id_, name, each.record))
            renamed += id_ != each.id == each.record.id
    return new, sources, renamed


def _strip(record: Record) -> Record:
    """A record without what differs from one export of it to the next."""
    return replace(record, id="", key="", files=(), url="")


def _choose_id(entry: records.Entry, taken: set[str]) -> str:
    if free := [id_ for id_ in (entry.id, entry.fingerprint) if id_ not in taken]:
        return free[0]
    return next(id_ for n in count(2) if (id_ := f"{entry.fingerprint}-{n}") not in taken)


def _group(
    entries: Sequence[Entry], earlier: Sequence[int], read: records.Records | None
) -> dict[str, Any]:
    """`kept_for` and `doubtful`. A record that was kept stays so, and its paper keeps its id."""
    if read and [e.id for e in read.entries] == [e.id for e in entries]:  # They are merged already.
        places = {entry.id: place for place, entry in enumerate(entries)}
        kept_for = [places[each.duplicate_of or each.id] for each in read.entries]
        doubtful = [(places[one], places[other], reason) for one, other, reason in read.pairs]
        return {"kept_for": kept_for, "doubtful": doubtful}
    found = find_duplicates([entry.record for entry in entries])
    fullest = [found.kept_for.get(place, place) for place in range(len(entries))]
    heads: dict[int, int] = {}
    for place in sorted(range(len(earlier)), key=lambda place: earlier[place] != place):
        heads.setdefault(fullest[place], place)
    return {"kept_for": [heads.get(each, each) for each in fullest], "doubtful": found.doubtful}


def _list_news(
    state: State, was: Mapping[str, Any], before: int, new: int, renamed: int, problems: list[str]
) -> Iterable[str]:
    name, decisions = f"`{state.name}`", state.list_decisions().values()
    if problems:
        more = len(problems) - _PROBLEMS_NAMED
        rest = f" And {more:,} more, in `problems`." if more > 0 else ""
        yield f"Not wholly read: {' '.join(problems[:_PROBLEMS_NAMED])}{rest}"
    if before and new:
        yield f"Records added to {name}: {new:,}. New papers: {len(state.papers) - before:,}."
    if renamed:
        yield (
            f"An id in {name} never changes, so {renamed:,} records have another than in their "
            "file. Take ids from `next()` or `to_frame()`."
        )
    if was["judged"] != state.definition["judged"] and decisions:
        yield f"The criteria of {name} have changed. Its marks stand, under `earlier_criteria`."
    if conflicts := sum(decision.include is None for decision in decisions):
        yield f"Papers in {name} whose marks disagree: {conflicts:,}. `next()` offers them first."
