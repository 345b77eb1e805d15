"""Starting a screening, and opening a stored one."""

from contextlib import closing
from typing import Any

from research_assistant.review.files import find_exports
from research_assistant.review.records import read_files
from research_assistant.review.screening.adding import (
    KIND,
    add_exports,
    check_retractions,
    read_criteria,
)
from research_assistant.review.screening.papers import group_places
from research_assistant.review.screening.screening import Screening
from research_assistant.review.screening.state import RECORD, State, list_pairs
from research_assistant.store.database import Store
from research_assistant.store.marks import Marks
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.arguments import StudyRequest
from research_assistant.workspace import Workspace, prepare_home


def screen(
    request: StudyRequest,
    named: Any,
    workspace: Workspace | None,
    include: Any,
    exclude: Any,
) -> Screening:
    criteria = read_criteria(include, exclude)
    read = read_files(files := find_exports(named, workspace))
    with closing(Store(prepare_home(request.settings.home))) as store:
        state = State(store.home, request.choose_name(KIND))
    add_exports(state, read, files, criteria, request.listener)
    check_retractions(state, request.settings.retractions)
    state.prepare_ranker()  # Now, so that no mark is followed by a wait.
    return Screening(state, request)


def load_screening(stored: StoredStudy) -> Screening:
    return Screening(_read_state(stored))


def resume_screening(request: StudyRequest, stored: StoredStudy) -> Screening:
    """Only a person can finish it, so this gives it the assistant's model and retractions."""
    check_retractions(state := _read_state(stored), request.settings.retractions)
    return Screening(state, request)


def count_records(stored: StoredStudy) -> tuple[int, int]:
    """How many papers are screened, and how many there are. Of the records, it reads only ids."""
    marks = Marks(stored.home, stored.name).load()  # First, so that each one's record is read.
    kept_for = stored.reopen().definition["kept_for"]
    places = {id_: place for place, id_ in enumerate(stored.list_record_ids())}
    said = {places[str(item[1])]: mark.value for item, mark in marks.items() if item[0] == RECORD}
    groups = group_places(kept_for, list_pairs(marks, places))
    return sum(len({said[at] for at in group if at in said}) == 1 for group in groups), len(groups)


def _read_state(stored: StoredStudy) -> State:
    (state := State(stored.home, stored.name)).refresh()
    return state
