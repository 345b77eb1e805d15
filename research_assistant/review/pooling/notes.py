"""What a reader must know before relying on a pooled estimate."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from research_assistant.review.pooling.measures import has_zero
from research_assistant.review.pooling.pooled import Effect
from research_assistant.review.pooling.rows import Entry, is_missing
from research_assistant.tools.search.online.plain_text import find_doi


def describe_gaps(entry: Entry, columns: Iterable[str]) -> str:
    """Name the row and the columns that it has no value in; empty if it has them all."""
    if not (names := [name for name in columns if is_missing(entry.values[name])]):
        return ""
    unread = (entry.cells[name].unread for name in names if name in entry.cells)
    why = (entry.error or next(filter(None, unread), "")).rstrip(".")
    return f"{entry.name} has no {', '.join(f'`{name}`' for name in names)}" + f" ({why})" * bool(
        why
    )


def note_choice(
    entries: Sequence[Entry], chosen: Sequence[Entry], where: Mapping[str, Any]
) -> Iterator[str]:
    """Say which rows `where` could not judge, and which studies it leaves with no row."""
    yield from _note("Left out, as `where` cannot tell", (describe_gaps(e, where) for e in entries))
    kept = {entry.study for entry in chosen}
    others = (entry.study for entry in entries if entry.study not in kept)
    yield from _note("Left out, as none of their rows matches `where`", dict.fromkeys(others))


def note_effects(effects: Sequence[Effect], gaps: Sequence[str]) -> Iterator[str]:
    entries = [effect.entry for effect in effects]
    yield from _note("Retracted, and still pooled", (e.name for e in entries if e.retracted))
    repeats = _group((entry, _list_identifiers(entry)) for entry in entries)
    twice = "Counted twice or more, which makes the interval too narrow (choose rows with `where`)"
    yield from _note(twice, map(_join_names, repeats))
    alike = _group((effect.entry, {str(effect.figures)}) for effect in effects)
    unexplained = (g for g in alike if not any(all(e in r for e in g) for r in repeats))
    yield from _note("The same figures, so perhaps one trial", map(_join_names, unexplained))
    for state in ("flagged", "not checked"):
        cells = (
            f"{', '.join(f'`{name}`' for name in names)} of {effect.entry.name}"
            for effect in effects
            if (names := effect.list_columns(state))
        )
        yield from _note(f"It rests on cells that are {state}", cells)
    yield from _note("Left out for missing values", gaps)
    zeros = [effect for effect in effects if has_zero(effect.figures)]
    added = "A count is zero, so 0.5 was added to the events and non-events of both groups"
    yield from _note(added, (effect.entry.name for effect in zeros))
    empty = (effect.entry.name for effect in zeros if not any(effect.figures["events"]))
    yield from _note("No events in either group, and kept, as metafor keeps them", empty)


def _note(heading: str, items: Iterable[str]) -> Iterator[str]:
    if listed := "; ".join(filter(None, items)):
        yield f"{heading}: {listed}."


def _join_names(entries: Iterable[Entry]) -> str:
    return " and ".join(entry.name for entry in entries)


def _list_identifiers(entry: Entry) -> set[str]:
    study = "".join(filter(str.isalnum, entry.study.casefold()))
    return {study, find_doi(entry.doi).casefold(), entry.file if entry.cells else ""} - {""}


def _group(keyed: Iterable[tuple[Entry, set[str]]]) -> list[list[Entry]]:
    """The groups of two rows or more that share a key, each once."""
    groups: dict[str, dict[int, Entry]] = defaultdict(dict)
    for position, (entry, keys) in enumerate(keyed):
        for key in sorted(keys):
            groups[key][position] = entry
    distinct = {frozenset(group): group for group in groups.values() if len(group) > 1}
    return [list(g.values()) for rows, g in distinct.items() if not any(rows < o for o in distinct)]
