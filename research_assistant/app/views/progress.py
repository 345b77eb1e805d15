"""Watching, stopping and dismissing work."""

from flask import Blueprint, Response, render_template, request

from research_assistant.app.web import go, site

pages = Blueprint("work", __name__, url_prefix="/work")


@pages.get("")
def show() -> str | Response:
    """What running work has reported. Browsers ask often, so it reads nothing from the store."""
    work = site.works.get(request.args["key"])
    return render_template("work.html", work=work) if work and work.running else Response(None, 204)


@pages.post("/stop")
def stop() -> Response:
    if work := site.works.get(request.args["key"]):
        work.stop()
    return go()


@pages.post("/dismiss")
def dismiss() -> Response:
    site.works.dismiss(request.args["key"])
    return go()
