"""Checking, before any request, that each row's own files and database can be used."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from research_assistant.errors import ResearchAssistantError, SettingsError
from research_assistant.events import Listener, Notice
from research_assistant.runtime.cluster import ClusterWorkers
from research_assistant.runtime.row_inputs import RowInputs
from research_assistant.runtime.workers import Plan, Resolved, Workers
from research_assistant.studies.runs import Question
from research_assistant.tools.inputs import check_uploads
from research_assistant.tools.sql.database import mask_location


def make_row_inputs(
    questions: Sequence[Question], plan: Plan, urls: Mapping[str, str]
) -> list[RowInputs]:
    """Each question's inputs. `urls` has the passwords that the questions do not keep."""
    if any(question.inputs for question in questions):
        _check_arms(plan, any(question.database for question in questions))
    settings, made = plan.arms[0].settings, []
    for question in questions:
        database = ""
        if not settings.replay:  # No tool runs in a replay, so nothing has to be there.
            with _name_row(question):
                check_uploads(question.files)
                if not (database := urls.get(question.database, "")):
                    _check_location(database := question.database)
        made.append(RowInputs(files=question.files, database=database, key=question.inputs))
    return made


def restore_urls(questions: Sequence[Question], own: str | None) -> dict[str, str]:
    """The rows' whole URLs, where they differ from the assistant's `own` only in the database."""
    urls = {}
    for stored in {question.database for question in questions if "***" in question.database}:
        if own and "://" in own and "://" in stored:
            url = sa.make_url(own).set(database=sa.make_url(stored).database)
            if mask_location(whole := url.render_as_string(hide_password=False)) == stored:
                urls[stored] = whole
    return urls


def check_usable(
    rows: Sequence[tuple[Question, RowInputs]],
    workers: Workers | ClusterWorkers,
    resolved: Mapping[str, Resolved],
    listener: Listener,
) -> None:
    """Check that some arm has the tools to read the rows' inputs, and that each database opens."""
    if not any(inputs.key for _, inputs in rows):
        return
    able = [name for name, arm in resolved.items() if arm.uses_tools]
    if not able:
        raise SettingsError(
            "A style with no tools cannot read a row's `files` or `database`. "
            "Use another style, or rename the column."
        )
    if blind := ", ".join(f"`{name}`" for name in resolved if name not in able):
        listener(Notice(f"With no tools, {blind} will answer without the rows' files or database."))
    for database, question in {inputs.database: each for each, inputs in reversed(rows)}.items():
        with _name_row(question):
            workers.read_versions(able[0], (), database)


def _check_arms(plan: Plan, has_databases: bool) -> None:
    if outside := next((arm for arm in plan.arms if arm.agent), None):
        raise SettingsError(
            f"The arm `{outside.name}` is an agent of your own, which gets only a question's text, "
            "and so cannot take a row's `files` or `database`. Rename the column, and put the "
            "path into the question with `template`."
        )
    if has_databases and len({arm.settings.database for arm in plan.arms}) > 1:
        raise SettingsError(
            "The arms differ in `database`, but a row's own would replace it in all of them. "
            "Leave it out of the arms, or rename the column."
        )


def _check_location(location: str) -> None:
    is_url = "://" in location
    if location and not (is_url or os.path.isfile(location)):  # noqa: PTH113 (pathlib raises for a long name)
        raise SettingsError(f"`{location}` in `database` is missing. Check the path.")
    if is_url and "***" in location:
        raise SettingsError(
            f"The password of `{location}` is not stored. Give the rows again, with it, under the "
            "same `name`, or `resume` with a `database` of the same server and account."
        )


@contextmanager
def _name_row(question: Question) -> Iterator[None]:
    try:
        yield
    except ResearchAssistantError as error:
        row = f"row {question.row} " if question.row else "the row "
        place = f"In {row}(id `{question.id}`, {question.text[:60]!r})"
        raise type(error)(f"{place}: {error}") from None
