"""Starting a screening, and opening a stored one."""

from collections.abc import Sequence
from contextlib import closing
from typing import Any

from research_assistant.review.files import find_files
from research_assistant.review.records import read_records
from research_assistant.review.screening.adding import (
    KIND,
    add_exports,
    check_retractions,
    read_criteria,
)
from research_assistant.review.screening.screening import Screening
from research_assistant.review.screening.state import State
from research_assistant.store.database import Store
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.arguments import StudyRequest
from research_assistant.workspace import Workspace, prepare_home


def screen(
    request: StudyRequest,
    patterns: Sequence[str] | None,
    workspace: Workspace | None,
    include: Any,
    exclude: Any,
) -> Screening:
    criteria, read = read_criteria(include, exclude), read_records(patterns, workspace)
    with closing(Store(prepare_home(request.settings.home))) as store:
        state = State(store.home, request.choose_name(KIND))
    add_exports(state, read, find_files(patterns, workspace), criteria, request.listener)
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
    counts = load_screening(stored).prisma()
    return counts.screened, counts.screened + counts.not_screened


def _read_state(stored: StoredStudy) -> State:
    (state := State(stored.home, stored.name)).refresh()
    return state
