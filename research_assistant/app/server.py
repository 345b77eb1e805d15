"""The page's web server: its parts, its language, and how it shows an error."""

import signal
import sys
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import closing
from datetime import datetime
from functools import cached_property
from typing import Any

import jinja2
import waitress
from flask import Flask, Response, g, make_response, render_template, request
from werkzeug.exceptions import HTTPException

from research_assistant.app.access import HOST, Access
from research_assistant.app.site import Site
from research_assistant.app.views import (
    answers,
    batches,
    cells,
    chat,
    comparisons,
    documents,
    library,
    pooling,
    progress,
    reports,
    screening,
    studies,
    tables,
)
from research_assistant.app.web import go, link_here
from research_assistant.display.html_templates import get_environment
from research_assistant.display.progress import describe_progress
from research_assistant.display.translation import LANGUAGES, page_language, translate
from research_assistant.errors import ResearchAssistantError, SettingsError
from research_assistant.tools.inputs import MAX_INPUT_BYTES

_VIEWS = (
    *(answers, batches, cells, chat, comparisons, documents, library),
    *(pooling, progress, reports, screening, studies, tables),
)
_LANGUAGE_COOKIE = "research-assistant-language"
_YEAR_SECONDS = 365 * 24 * 3600
_THREADS = 16


class _App(Flask):
    @cached_property
    def jinja_env(self) -> Any:
        """An overlay of the notebook's environment, so that the page can use its templates."""
        shared = get_environment()
        assert shared.loader
        own = shared.overlay(
            loader=jinja2.ChoiceLoader([jinja2.PackageLoader(__package__), shared.loader])
        )
        own.filters = own.filters | {"local_time": _format_local_time}
        own.filters.update(describe_progress=describe_progress)
        own.globals = {**own.globals, "url_for": self.url_for, "request": request}
        own.globals.update(site=self.extensions["site"], link_here=link_here, is_stale=_is_stale)
        own.globals.update(languages=LANGUAGES, get_language=page_language.get)
        return own


def create_app(site: Site, access: Access) -> Flask:
    app = _App(__package__)
    app.extensions["site"] = site
    app.config.update(MAX_FORM_PARTS=100_000, MAX_FORM_MEMORY_SIZE=10_000_000)
    app.before_request(_choose_language)
    access.guard(app)
    app.before_request(lambda: setattr(g, "running", site.works.list_running()))
    for view in _VIEWS:
        app.register_blueprint(view.pages)
    app.post("/language", endpoint="language")(_switch_language)

    @app.errorhandler(Exception)
    def show_error(error: Exception) -> Response:
        if isinstance(error, HTTPException):
            said = translate("That is not here. It may have changed: reload the page.")
            status = error.code or 400
        else:
            said, status = site.explain(error), 400
            if not isinstance(error, ResearchAssistantError):
                print(site.write_traceback(error), file=sys.stderr)
                status = 500
        if request.method == "POST":
            return Response(said, status, mimetype="text/plain")
        return make_response(render_template("error.html", message=said), status)

    return app


def serve(options: Mapping[str, Any], port: int, browser: bool) -> None:
    """Serve until interrupted. A mistake in the settings is raised before anything listens."""
    with closing(Site(options)) as site:
        access, address = Access(port, site.settings.home), f"http://{HOST}:{port}/?token="
        limits = {"threads": _THREADS, "max_request_body_size": MAX_INPUT_BYTES}
        try:
            server = waitress.create_server(
                create_app(site, access), host=HOST, port=port, **limits
            )
        except OSError:
            raise SettingsError(f"Port {port} is not free. Choose another with --port.") from None
        site.screenings.warm()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        where = f"The page is at {address}{access.token}"
        print(where, "Ctrl-C stops it.", sep="\n", file=sys.stderr, flush=True)
        if browser and sys.stdout.isatty():
            threading.Timer(0.5, webbrowser.open, [f"{address}{access.single_use}"]).start()
        server.run()


def _choose_language() -> None:
    wanted = [request.cookies.get(_LANGUAGE_COOKIE, ""), *request.accept_languages.values()]
    codes = (each.lower().partition("-")[0] for each in wanted)
    page_language.set(next((code for code in codes if code in LANGUAGES), "en"))


def _is_stale() -> bool:
    """Whether work ended during this request, so that the screen may lack its last results."""
    return not all(work.running for work in g.get("running", ()))


def _switch_language() -> Response:
    response = go(reload=True)
    response.set_cookie(_LANGUAGE_COOKIE, request.form["language"], _YEAR_SECONDS, samesite="Lax")
    return response


def _format_local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}" if moment else ""
