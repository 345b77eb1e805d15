"""The list of studies, and what can be done with one of any kind: resume it, and download it.

A kind's own blueprint has the kind's name, and the views `show` and `new`.
"""

from dataclasses import replace
from typing import Any

from flask import Blueprint, Response, abort, render_template, request, url_for

from research_assistant.app.site import STUDY
from research_assistant.app.web import Page, go, paginate, read_text, send_saved, site
from research_assistant.display.escaping import one_line
from research_assistant.display.translation import translate
from research_assistant.errors import StoreError
from research_assistant.stored import list_study_names, summarise_studies, summarise_study
from research_assistant.studies.study import make_key

pages = Blueprint("studies", __name__, url_prefix="/studies")

_TITLE_CHARS = 60


@pages.get("")
def show() -> str:
    names, works = list_study_names(site.settings.home), site.works.select(STUDY)
    words = request.args.get("find", "").casefold()
    page: Page[Any] = paginate([name for name in names if words in name.casefold()])
    counted = summarise_studies(page.items, site.settings.home)
    page = replace(page, items=[study | {"work": works.get(study["name"])} for study in counted])
    starting = {
        n: work for n, work in works.items() if n not in names and (work.running or work.error)
    }
    return render_template("studies.html", page=page, starting=starting)


@pages.post("/resume")
def resume() -> Response:
    name = request.args["name"]
    kind = find_study(name)["kind"]
    site.start_study(name, lambda assistant: assistant.resume(name))
    return go(url_for(f"{kind}.show", name=name))


@pages.get("/download")
def download() -> Response:
    name = request.args["name"]
    return send_saved(site.load(name).save, name, request.args["format"])


def name_study(title: str, *inputs: object) -> str:
    """The name in the form. With none, the same inputs always give the same name."""
    typed = " ".join(read_text("name").split())
    return typed or f"{one_line(title, _TITLE_CHARS)} #{make_key(*inputs)[:6]}"


def find_study(name: str, kind: str | None = None) -> dict[str, Any]:
    """A study's row of the list, with its `work`. One that is not stored yet has no `kind`."""
    study = summarise_study(name, site.settings.home) or {"name": name, "kind": None}
    if kind and study["kind"] not in (None, kind):
        abort(404)
    if "problem" in study:
        raise StoreError(translate("This study is damaged, and cannot be read."))
    return study | {"work": site.get_work(name)}
