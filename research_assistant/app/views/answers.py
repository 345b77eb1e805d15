"""An answer, wherever it is stored: its card, its sources' pages, its files and its exports."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, render_template, request, url_for
from markupsafe import Markup

from research_assistant.app.views.documents import view_document
from research_assistant.app.web import send_download, send_saved, site
from research_assistant.display.answer import Limits, build_view, can_open
from research_assistant.display.places import find_phrases, locate
from research_assistant.results import Answer
from research_assistant.studies.batch import Batch
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.study import make_key
from research_assistant.tools.outputs import read_output

pages = Blueprint("answer", __name__, url_prefix="/answer")

_LIMITS = Limits(chars=None, figures=12)
_MAX_BYTES = 2**31


@pages.app_template_global()
def identify(answer: Answer) -> str:
    """What an address calls an answer. Unlike its position, it holds while a study grows."""
    sources = [(source.locator, source.text) for source in answer.sources]
    return make_key(answer.question, answer.text, answer.finished_at, answer.seconds, sources)[:16]


@pages.app_template_global()
def render_answer(answer: Answer, **place: str) -> Markup:
    """An answer's card. `place` is `thread=` or `study=`, and the name."""
    key = identify(answer)

    def link(endpoint: str, **more: Any) -> str:
        return url_for(endpoint, **{"answer": key, **place, **more})

    def link_file(path: Path, page: int | None) -> str:
        return link("answer.send_file", file=answer.artifacts.index(path))

    view = build_view(answer, _LIMITS, link_file, source_link=link("answer.show_source", number=""))
    return Markup(render_template("answer_card.html", view=view, link=link))


@pages.get("")
def show() -> str:
    return render_template("one_answer.html", answer=_find_answer(), place=_get_place())


@pages.get("/source")
def show_source() -> str | Response:
    answer, number = _find_answer(), request.args.get("number", type=int)
    source = next((each for each in answer.sources if each.number == number), None) or abort(404)
    if source.kind != "file":
        return render_template("source.html", source=source, view=None)
    path = locate(source.locator, answer.origin)
    if path and path.is_file() and "download" in request.args:
        return send_download(path, path.name)
    phrases = [each for each in find_phrases(source, answer) if each[0]]
    view = view_document(path, source.locator, source.page, phrases)
    return render_template("source.html", source=source, view=view)


@pages.get("/file")
def send_file() -> Response:
    """A file that a tool wrote, unless code has since replaced it with a link."""
    path = dict(enumerate(_find_answer().artifacts)).get(request.args.get("file", -1, int))
    if not (path and can_open(path)):
        abort(404)
    return send_download(read_output(path.parent, Path(path.name), _MAX_BYTES), path.name)


@pages.get("/download")
def download() -> Response:
    answer, suffix = _find_answer(), request.args["format"]
    csl = request.args.get("csl") if suffix in ("docx", "html", "md") else None
    return send_saved(partial(answer.save, csl=csl or None), answer.question, suffix)


def _get_place() -> dict[str, str]:
    kind = "thread" if "thread" in request.args else "study"
    return {kind: request.args[kind]}


def _find_answer() -> Answer:
    answers: Iterable[Answer]
    if "thread" in request.args:
        answers = reversed(site.conversations.get_thread(request.args["thread"]).answers())
    elif isinstance(study := site.load(request.args["study"]), Comparison):
        answers = (run.answer for run in study.runs)
    else:
        answers = study if isinstance(study, Batch) else [study] * isinstance(study, Answer)
    return next((a for a in answers if identify(a) == request.args["answer"]), None) or abort(404)
