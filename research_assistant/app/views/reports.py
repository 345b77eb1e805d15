"""A report: the form that starts one, its text, and the thread in which to ask about it."""

from dataclasses import astuple, replace

from flask import Blueprint, Response, abort, render_template, request, url_for

from research_assistant.app.extractions import load_table
from research_assistant.app.picker import list_offers, read_picked
from research_assistant.app.site import NO_SERVERS
from research_assistant.app.views.chat import name_thread
from research_assistant.app.views.pooling import read_pooling
from research_assistant.app.views.studies import find_study, name_study
from research_assistant.app.web import go, read_text, site
from research_assistant.assistant import ResearchAssistant
from research_assistant.display.escaping import one_line
from research_assistant.display.translation import translate
from research_assistant.errors import SettingsError
from research_assistant.results import Answer
from research_assistant.studies.extraction.poolings import load_poolings
from research_assistant.studies.report.table import digest_table
from research_assistant.studies.report.tasks import read_outline
from research_assistant.studies.stored.report import Brief, load_brief
from research_assistant.studies.study import make_key

pages = Blueprint("report", __name__, url_prefix="/report")

_NAME_CHARS = 50


@pages.get("")
def show() -> str:
    study = find_study(name := request.args["name"])
    if study["kind"] != "report":
        return render_template("study.html", study=study)
    brief = load_brief(site.open_stored(name))
    return render_template("report.html", study=study, brief=brief, report=site.load(name))


@pages.app_template_global()
def is_outdated(name: str) -> bool:
    """Whether a report's table has changed since the report was written."""
    brief = load_brief(site.open_stored(name))
    return bool(brief.table) and brief.version != digest_table(
        load_table(brief.table), brief.pooling
    )


@pages.get("/new")
def new() -> str:
    """With a table's `name`, and perhaps a way to pool it, the report is of that."""
    if not (name := request.args.get("name")):
        return render_template("report_new.html", table=None, folders=list_offers())
    table, is_pooled = load_table(name), "measure" in request.args
    poolings = [read_pooling(table, request.args)] if is_pooled else load_poolings(table)
    return render_template("report_new.html", table=table, poolings=poolings)


@pages.post("/new")
def start() -> Response:
    if not (topic := " ".join(read_text("topic").split())):
        raise SettingsError(translate("Type a topic first."))
    brief = Brief(topic, read_outline(read_text("outline") or None))
    if table := request.args.get("name"):
        is_pooled = "measure" in request.args
        pooling = read_pooling(load_table(table), request.args) if is_pooled else None
        brief = replace(brief, table=table, pooling=pooling)
    elif (files := read_picked() if site.settings.workspace else None) == []:
        raise SettingsError(translate("Tick at least one document."))
    else:
        brief = replace(brief, files=files)
    name = name_study(topic, *astuple(brief))
    if (kind := find_study(name)["kind"]) and (
        kind != "report" or load_brief(site.open_stored(name)) != brief
    ):
        raise SettingsError(
            translate("Another study is named “{name}”. Choose a new name.", name=name)
        )
    _write(name, brief)
    return go(url_for(".show", name=name))


@pages.post("/again")
def write_again() -> Response:
    _write(name := request.args["name"], load_brief(site.open_stored(name)))
    return go()


@pages.post("/ask")
def ask() -> Response:
    """Open the report's thread. A resumed report, or one made in Python, is first put in it."""
    site.check_idle(name := request.args["name"])
    if not (report := site.load(name)).finished:
        abort(404)
    thread = _name_thread(name, load_brief(site.open_stored(name)))
    if not any(_is_same(a, report) for a in site.conversations.get_thread(thread).answers()):
        site.start_study(name, lambda a: a.resume(name), thread=thread, **NO_SERVERS)
    return go(url_for("chat.show", thread=thread))


def _write(name: str, brief: Brief) -> None:
    table = load_table(brief.table) if brief.table else None
    if table is not None:
        site.check_idle(brief.table)
        brief = replace(brief, version=digest_table(table, brief.pooling))
    source = table.pool(**brief.pooling) if table is not None and brief.pooling else table
    earlier = load_brief(site.open_stored(name)) if find_study(name)["kind"] else brief
    thread = site.conversations.get_thread(_name_thread(name, brief))

    def write(assistant: ResearchAssistant) -> None:
        outline = dict(brief.outline) or None
        assistant.report(brief.topic, brief.files, table=source, outline=outline, name=name)

    # A thread that has the report does not get it again.
    site.start_study(name, write, thread=None if thread.summarise() else thread.name)
    old = site.conversations.get_thread(_name_thread(name, earlier))
    if old.name != thread.name and old.summarise():
        old.rename(translate("Out of date: {topic}", topic=one_line(brief.topic, _NAME_CHARS)))


def _name_thread(name: str, brief: Brief) -> str:
    """Each version of a table has its own, so that no answer rests on a value since corrected."""
    return name_thread(brief.topic, make_key(name, brief.version)[:6])


def _is_same(turn: Answer, report: Answer) -> bool:
    """A thread numbers the sources in its own way, so the texts may differ."""
    names = "question", "style", "status", "finished_at", "usage"
    return all(getattr(turn, name) == getattr(report, name) for name in names)
