"""Listing, opening and resuming stored studies. A new kind of study is one entry in `_KINDS`."""

import difflib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from research_assistant.errors import SettingsError, StoreError
from research_assistant.library.retractions import make_flagger
from research_assistant.review.screening.stored import (
    count_records,
    load_screening,
    resume_screening,
)
from research_assistant.settings import PREFIX, Settings, read_environment
from research_assistant.stamps import read_stamp
from research_assistant.store.database import Store
from research_assistant.store.studies import StoredStudy, list_names
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.extraction.asking_again import ask_doubtful_cells
from research_assistant.studies.extraction.table import Extraction
from research_assistant.studies.stored.batch import load_batch, resume_batch
from research_assistant.studies.stored.comparison import RULES, load_comparison, resume_comparison
from research_assistant.studies.stored.extraction import (
    count_rows,
    load_extraction,
    resume_extraction,
)
from research_assistant.studies.stored.report import count_parts, load_report, resume_report
from research_assistant.studies.stored.runs import count_runs
from research_assistant.studies.stored.settings import NotStored, find_retractions
from research_assistant.workspace import STORE_NAME

Home = str | os.PathLike[str] | None
_RETRACTIONS = f"{PREFIX}RETRACTIONS"


@dataclass(frozen=True)
class _Kind:
    """What is done with a stored study. Its kind is the name of the method that starts one."""

    load: Callable[[StoredStudy], Any]
    """Gives its result, which has `finished`."""
    resume: Callable[[StudyRequest, StoredStudy], Any]
    count: Callable[[StoredStudy], tuple[int, int]]
    """Gives how many of its units are done, and how many there are."""
    unit: str
    by_hand: bool = False
    """Whether a person does the work, so that even a finished one has a use for the assistant."""


_KINDS = {
    "batch": _Kind(load_batch, resume_batch, count_runs, "answers"),
    "compare": _Kind(load_comparison, resume_comparison, count_runs, "runs"),
    "extract": _Kind(load_extraction, resume_extraction, count_rows, "rows"),
    "report": _Kind(load_report, resume_report, count_parts, "parts"),
    "screen": _Kind(load_screening, resume_screening, count_records, "records", by_hand=True),
}


def load(name: str, home: Home = None) -> Any:
    """A stored study as its usual result, with no model, key, workspace or question file.

    It may be unfinished, or still running: its `finished` says whether it is whole.
    """
    with _open_study(name, _find_home(home), read_environment().get(_RETRACTIONS)) as stored:
        return _KINDS[stored.kind].load(stored)


def read_version(name: str, home: Path) -> object:
    """A value that differs once `load` would give other answers. It does not follow marks."""
    retractions = read_environment().get(_RETRACTIONS)
    with _open_study(name, home, retractions) as stored:
        listed = _find_list(stored, retractions)
        return stored.definition, stored.find_last_run(), listed and read_stamp(listed)


def list_studies(home: Home = None) -> list[dict[str, Any]]:
    """The stored studies, the newest first.

    Each is a dict of `name`, `kind`, `date`, `done`, `total`, their `unit`, and `finished`.
    A damaged one also has its `problem`.
    """
    if not ((folder := _find_home(home)) / STORE_NAME).is_file():
        return []
    return summarise_studies(list_study_names(folder), folder)


def list_study_names(home: Path) -> list[str]:
    with closing(Store(home)) as store:
        return list_names(store, *_KINDS)


def summarise_studies(names: Iterable[str], home: Path) -> list[dict[str, Any]]:
    """The stored studies of these names, as `list_studies` gives them."""
    with closing(Store(home)) as store:
        return [_summarise(StoredStudy(store, name)) for name in names]


def summarise_study(name: str, home: Path) -> dict[str, Any] | None:
    """One study as `list_studies` gives it, if it is stored."""
    return summarise_studies([name], home)[0] if name in list_study_names(home) else None


def resume(request: StudyRequest, name: str) -> Any:
    """Run a stored study to its end. One that is finished is only opened."""
    with _open_study(name, request.settings.home, request.settings.retractions) as stored:
        if (kind := _KINDS[stored.kind]).by_hand:
            return kind.resume(request, stored)
        if (loaded := kind.load(stored)).finished and not request.retry:
            return loaded
        try:
            if not stored.definition:
                raise NotStored("its definition, as an earlier release started it")
            if stored.definition["name"] != stored.name or request.settings.replay:
                raise NotStored("its progress through a recording")
            return kind.resume(replace(request, name=name), stored)
        except NotStored as part:
            raise SettingsError(
                f"`{name}` cannot be resumed from its name alone: the store does not hold {part}. "
                f"Call `{stored.kind}(…, name={name!r})` as you did at first, with the same "
                "settings. It asks only for what is missing."
            ) from None


def ask_again(request: StudyRequest, name: str) -> Extraction:
    """Ask again for a stored extraction's doubtful cells, and give the table as it then is."""
    with _open_study(name, request.settings.home, request.settings.retractions) as stored:
        if stored.kind != "extract":
            raise SettingsError(f"`{name}` is no extraction. Pass the name of one.")
        if request.settings.replay:
            raise SettingsError("`ask_again` cannot use a recording. Leave `replay` out.")
        ask_doubtful_cells(request, load_extraction(stored), stored)
        return load_extraction(stored)


def _summarise(stored: StoredStudy) -> dict[str, Any]:
    about = {"name": stored.name, "kind": stored.kind, "date": stored.date}
    try:
        return about | _count(stored)
    except Exception as error:  # Damage can raise anything, and must not hide the other studies.
        unknown = {"done": 0, "total": None, "unit": _KINDS[stored.kind].unit, "finished": False}
        return about | unknown | {"problem": f"{type(error).__name__}: {error}"}


def _count(stored: StoredStudy) -> dict[str, Any]:
    kind = _KINDS[stored.fixed["kind"]]
    if stored.definition:
        (done, total), unit = kind.count(stored), kind.unit
        is_finished = done == total and (stored.kind != "compare" or _is_scored(stored))
    else:
        done, total, unit = len(stored.list_finished()), None, "answers"
        is_finished = kind.load(stored).finished
    return {"done": done, "total": total, "unit": unit, "finished": is_finished}


def _is_scored(stored: StoredStudy) -> bool:
    return stored.definition["scorer"]["name"] in RULES or load_comparison(stored).finished


def _find_home(home: Home) -> Path:
    return Path(home).expanduser().resolve() if home else Settings.load().home


@contextmanager
def _open_study(name: str, home: Path, retractions: Home) -> Iterator[StoredStudy]:
    """The study, checked against that list of retractions or else against its own."""
    if not (home / STORE_NAME).is_file():
        raise StoreError(
            f"There is no study `{name}`, as `{home}` has no store. Pass the `home` that it ran in."
        )
    with closing(Store(home)) as store:
        names = list_names(store, *_KINDS)
        replayed = (each for each in names if each.startswith(f"{name} (replayed"))
        if (found := name if name in names else next(replayed, None)) is None:
            near = difflib.get_close_matches(str(name), names, n=5, cutoff=0)
            hint = (
                f"The nearest are {', '.join(f'`{n}`' for n in near)}." if near else "It has none."
            )
            raise StoreError(f"There is no study `{name}` in `{home}`. {hint}")
        listed = _find_list(StoredStudy(store, found), retractions)
        yield StoredStudy(store, found, make_flagger(listed))


def _find_list(stored: StoredStudy, retractions: Home) -> Path | None:
    settings = stored.definition.get("settings")
    return Path(retractions).expanduser() if retractions else find_retractions(settings)
