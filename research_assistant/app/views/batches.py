"""A batch: the form that starts one, and its results."""

from collections.abc import Sequence
from typing import Any

from flask import Blueprint, Response, render_template, request, url_for

from research_assistant.app.views.studies import find_study, name_study
from research_assistant.app.web import go, paginate, read_text, save_uploads, site
from research_assistant.display.escaping import one_line
from research_assistant.display.markdown import strip_markdown
from research_assistant.display.translation import reword, translate
from research_assistant.errors import SettingsError
from research_assistant.evidence.doubts import count_claims
from research_assistant.results import Answer
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.questions.reader import read_questions
from research_assistant.studies.questions.template import format_cell
from research_assistant.studies.rows import list_headings
from research_assistant.studies.runs import Question
from research_assistant.studies.stored.adding import join_questions

pages = Blueprint("batch", __name__, url_prefix="/batch")

_GIST_CHARS = 300


@pages.get("/new")
def new() -> str:
    return render_template("new_batch.html")


@pages.post("/new")
def start() -> Response:
    title, given = read_form_questions()
    stored = choose_study(title, given, "batch")
    name, column = stored.name, read_text("column") or None
    questions = join_questions(stored, "batch", given)
    site.start_study(name, lambda assistant: assistant.batch(questions, name, column=column))
    return go(url_for(".show", name=name))


@pages.get("")
def show() -> str:
    study = find_study(request.args["name"], "batch")
    if not study["kind"]:
        return render_template("study.html", study=study)
    batch = site.load(study["name"])
    asked = zip(batch.questions, batch.answers, strict=True)
    rows = [
        (batch.waiting[at], None) if at in batch.waiting else next(asked)
        for at in range(len(batch) + batch.missing)
    ]
    return render_template(
        "answered.html",
        study=study,
        page=paginate(rows),
        headings=_list_other_headings([question for question, _ in rows]),
        count_claims=count_claims,
    )


def read_form_questions() -> tuple[str, tuple[Question, ...]]:
    """A title for the form's questions, and the questions: those of its file, or those typed."""
    typed = [line for line in read_text("questions").split("\n") if line.strip()]
    with save_uploads("file") as files:
        if files and typed:
            raise SettingsError(translate("Choose a file or type the questions, but not both."))
        if files:
            return files[0].stem, read_questions(files[0], read_text("column") or None)
    if not typed:
        raise SettingsError(translate("There are no questions yet. Choose a file of them."))
    return typed[0], read_questions(typed)


def choose_study(title: str, questions: Sequence[Question], *choices: object) -> StoredStudy:
    """The study that the form names. With no name, the same input always gives the same study."""
    name = name_study(title, [(each.text, str(each.columns)) for each in questions], *choices)
    if read_text("name"):
        site.check_idle(name)
    return site.open_stored(name)


@pages.app_template_filter()
def format_given(value: Any) -> str:
    """A cell of a question's row, as a person would write it."""
    if isinstance(value, bool):
        return translate("Yes") if value else translate("No")
    return format_cell(value)


@pages.app_template_filter()
def gist_of(answer: Answer) -> str:
    """The start of an answer on one line, or else why there is none."""
    text = strip_markdown(answer.text).strip() or reword(answer.error or "")
    return one_line(text, _GIST_CHARS) or translate("No answer was given.")


def _list_other_headings(questions: Sequence[Question]) -> list[str]:
    """The file's own columns, other than the one that only repeats each question."""
    return [
        heading
        for heading in list_headings([question.columns for question in questions])
        if any(format_cell(each.columns.get(heading)) != each.text for each in questions)
    ]
