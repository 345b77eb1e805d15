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
                given = urls.get(question.database)
                database = given or _complete_location(question.database, settings.database)
        made.append(RowInputs(files=question.files, database=database, key=question.inputs))
    return made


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


def _complete_location(location: str, own: str | None) -> str:
    """A database's location. A stored URL takes the password of the assistant's `own`."""
    if "://" not in location:
        if location and not os.path.isfile(location):  # noqa: PTH113 (pathlib raises for a long name)
            raise SettingsError(f"`{location}` in `database` is missing. Check the path.")
        return location
    if "***" not in location:
        return location
    if own and "://" in own:
        url, lender = sa.make_url(location), sa.make_url(own)
        if (url.username, url.host, url.port) == (lender.username, lender.host, lender.port):
            return url.set(password=lender.password).render_as_string(hide_password=False)
    raise SettingsError(
        f"The password of `{location}` is not stored. Give the rows again, with it, under the "
        "same `name`, or set the assistant's `database` to a URL of the same server and account."
    )


@contextmanager
def _name_row(question: Question) -> Iterator[None]:
    try:
        yield
    except ResearchAssistantError as error:
        row = f"row {question.row} " if question.row else "the row "
        place = f"In {row}(id `{question.id}`, {question.text[:60]!r})"
        raise type(error)(f"{place}: {error}") from None
