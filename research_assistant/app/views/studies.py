"""The list of studies, and what can be done with one of any kind: resume it, and download it.

A kind's own blueprint has the kind's name, and the views `show` and `new`.
"""

from typing import Any

from flask import Blueprint, Response, render_template, request, url_for

from research_assistant.app.site import STUDY
from research_assistant.app.web import go, paginate, send_saved, site
from research_assistant.stored import list_studies, summarise_study

pages = Blueprint("studies", __name__, url_prefix="/studies")


@pages.get("")
def show() -> str:
    studies, works = list_studies(site.settings.home), site.works.select(STUDY)
    for study in studies:
        study["work"] = works.pop(study["name"], None)
    words = request.args.get("find", "").casefold()
    found = [study for study in studies if words in study["name"].casefold()]
    starting = {name: work for name, work in works.items() if work.running or work.error}
    return render_template("studies.html", page=paginate(found), starting=starting)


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


def find_study(name: str) -> dict[str, Any]:
    """A study's row of the list, with its `work`. One that is not stored yet has no `kind`."""
    return (summarise_study(name, site.settings.home) or {"name": name, "kind": None}) | {
        "work": site.get_work(name)
    }
