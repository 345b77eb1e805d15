"""A comparison: the form that starts one, its results, and marking a sample with no arm in view."""

import threading
from collections.abc import Sequence

from flask import Blueprint, Response, abort, render_template, request, url_for
from markupsafe import Markup

from research_assistant.app.views.batches import choose_study, read_form_questions
from research_assistant.app.views.studies import find_study
from research_assistant.app.web import go, paginate, read_text, site
from research_assistant.display.markdown import render_prose
from research_assistant.display.studies import gather_findings, rank_questions
from research_assistant.display.translation import translate
from research_assistant.errors import SettingsError
from research_assistant.evidence.claims import find_citation_marks
from research_assistant.results import Answer
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.comparison.marking import Marking, make_mark, name_run
from research_assistant.studies.runs import Run
from research_assistant.studies.stored.adding import join_questions, join_styles

pages = Blueprint("compare", __name__, url_prefix="/compare")

_MOST_REPEATS = 20
_RUNS_A_PAGE = 100
_DRAWING = threading.Lock()


@pages.get("/new")
def new() -> str:
    return render_template("new_comparison.html", most_repeats=_MOST_REPEATS)


@pages.post("/new")
def start() -> Response:
    title, given = read_form_questions()
    if all(question.expected is None for question in given):
        raise SettingsError(
            translate("The file has no expected answers. Put them in a column headed “expected”.")
        )
    ticked, times = request.form.getlist("styles"), _read_count("repeats", _MOST_REPEATS)
    stored = choose_study(title, given, ticked, times)
    name, column = stored.name, read_text("column") or None
    questions = join_questions(stored, "compare", given)
    styles, repeats = join_styles(stored, ticked, times)
    if not styles[1:]:
        raise SettingsError(translate("Tick at least two styles."))
    site.start_study(
        name, lambda own: own.compare(questions, styles, repeats=repeats, name=name, column=column)
    )
    return go(url_for(".show", name=name))


@pages.get("")
def show() -> str:
    study = find_study(request.args["name"], "compare")
    if not study["kind"]:
        return render_template("study.html", study=study)
    comparison: Comparison = site.load(study["name"])
    asked = rank_questions(comparison)
    page = paginate(asked, max(1, _RUNS_A_PAGE // max(map(len, asked), default=1)))
    return render_template("compared.html", study=study, page=page, **gather_findings(comparison))


@pages.get("/mark")
def show_next() -> str:
    """The first drawn run that has no mark. Looking stores nothing, so a reload changes nothing."""
    comparison = _load()
    marking = comparison.marking
    waiting, done = marking.list_waiting(), marking.list_done()
    run = waiting[0] if waiting else None
    return render_template(
        "marking.html",
        name=request.args["name"],
        question=run and run.question,
        prose=run and _render_plainly(run.answer),
        present=run and marking.disguise(run),
        last=done and marking.disguise(done[-1]),
        done=len(done),
        total=len(done) + len(waiting),
        undrawn=marking.count_undrawn(),
        is_partial=bool(comparison.missing),
        styles=len(comparison.arms),
    )


@pages.post("/mark/draw")
def draw() -> Response:
    """Draw more runs, unless some are waiting: passing those over would be a choice."""
    with _DRAWING:
        if not (marking := (comparison := _load()).marking).list_waiting():
            comparison.to_mark(_read_count("count", marking.count_undrawn()))
    return go()


@pages.post("/mark")
def mark() -> Response:
    marking = _load().marking
    run = _find_run(marking, [*marking.list_waiting(), *marking.list_done()])
    correct = {"right": True, "wrong": False}.get(request.form["mark"])
    if correct is None:
        abort(400)
    marking.find_marks(run).add(make_mark(run, correct, read_text("note")))
    return go()


@pages.post("/mark/undo")
def undo() -> Response:
    marking = _load().marking
    run = _find_run(marking, [*marking.list_done(), *marking.list_waiting()])
    marking.find_marks(run).remove(name_run(run))
    return go()


def _load() -> Comparison:
    study = site.load(request.args["name"])
    return study if isinstance(study, Comparison) else abort(404)


def _find_run(marking: Marking, runs: Sequence[Run]) -> Run:
    wanted = request.args["run"]
    return next((run for run in runs if marking.disguise(run) == wanted), None) or abort(404)


def _read_count(field: str, most: int) -> int:
    if not 1 <= (count := request.form.get(field, 0, int)) <= most:
        raise SettingsError(translate("Type a whole number from 1 to {most}.", most=most))
    return count


def _render_plainly(answer: Answer) -> Markup:
    """An answer's words alone. Its citations, its flags and how it failed would hint at its arm."""
    text = answer.text if answer.status == "answered" else ""
    numbers = [source.number for source in answer.sources]
    for start, end, _ in reversed(find_citation_marks(text, numbers)):
        text = text[:start].rstrip(" ") + text[end:] or text
    return render_prose(Answer(question="", text=text, status="answered"), "")
