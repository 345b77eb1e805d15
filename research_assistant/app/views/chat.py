"""The chat: the list of threads, a thread's turns, and the box for the next question."""

import re
import secrets
from collections.abc import Iterator
from itertools import islice

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from werkzeug import Response as AnyResponse

from research_assistant.agents.styles.registry import list_styles
from research_assistant.app.conversations import THREAD
from research_assistant.app.web import go, read_text, save_uploads, send_download, site
from research_assistant.display.escaping import one_line
from research_assistant.display.translation import translate
from research_assistant.errors import SettingsError
from research_assistant.store.threads import ThreadSummary, summarise_threads

pages = Blueprint("chat", __name__)

_THREADS = 50
_TURNS = 10
_TITLE_CHARS = 48
_FIRST_FILES = 200


def name_thread(question: str, suffix: str = "") -> str:
    """A new thread's name. It has a suffix, as two questions may start alike."""
    return f"{one_line(question, _TITLE_CHARS)} #{suffix or secrets.token_hex(3)}"


@pages.app_template_filter()
def title_of(thread: ThreadSummary) -> str:
    is_renamed = thread.title != thread.name
    return thread.title if is_renamed else re.sub(r" #[0-9a-f]{6}$", "", thread.name)


@pages.get("/")
def show() -> str | AnyResponse:
    if site.settings.thread and not request.args.keys() & {"thread", "new"}:
        return redirect(url_for(".show", thread=site.settings.thread))
    conversations, name = site.conversations, request.args.get("thread", "")
    words = request.args.get("find", "").casefold()
    threads = [t for t in summarise_threads(conversations.store) if words in title_of(t).casefold()]
    turns = conversations.list_turns(name) if name else []
    return render_template(
        "chat.html",
        name=name,
        thread=conversations.get_thread(name).summarise(),
        is_deleted=_is_deleted(name),
        threads=threads[:_THREADS],
        unlisted=len(threads[_THREADS:]),
        running=[each for each, work in site.works.select(THREAD).items() if work.running],
        turns=turns,
        first=max(0, min(request.args.get("first", len(turns), int), len(turns) - _TURNS)),
        files=list(conversations.get_inputs(name).files()) if name else [],
        has_lost_variables=conversations.has_lost_variables(name, turns),
        examples=[] if name else list(_suggest_questions()),
        styles=list_styles(),
        asked=conversations.list_styles(name),
        suffix=secrets.token_hex(3),
    )


@pages.post("/ask")
def ask() -> Response:
    name, question = request.args.get("thread", ""), read_text("question")
    if _is_deleted(name):
        raise SettingsError(translate("This thread was deleted. Ask in a new one."))
    styles = [read_text("style") or site.settings.style, *filter(None, [read_text("beside")])]
    with save_uploads("files") as uploads:
        if not (question or uploads):
            raise SettingsError(translate("Type a question first."))
        files = ", ".join(path.name for path in uploads)
        question = question or translate("What is in {files}?", files=files)
        # The form holds the suffix, so that sending it twice makes one thread.
        thread = name or name_thread(question, read_text("suffix"))
        site.conversations.ask(thread, question, styles, uploads)
    return go("" if name else url_for(".show", thread=thread))


@pages.post("/thread/again")
def send_again() -> Response:
    site.conversations.send_again(request.args["thread"])
    return go()


@pages.post("/thread/discard")
def discard() -> Response:
    site.conversations.discard(request.args["thread"])
    return go()


@pages.post("/thread/rename")
def rename() -> Response:
    if not (title := one_line(read_text("title"), 200)):
        raise SettingsError(translate("Type a name first."))
    if not (thread := site.conversations.get_thread(request.args["thread"])).summarise():
        raise SettingsError(translate("This thread was deleted. Ask in a new one."))
    thread.rename(title)
    return go()


@pages.post("/thread/delete")
def delete() -> Response:
    site.conversations.delete(name := request.args["thread"])
    return go(url_for(".show", new=1) if name == request.args.get("open") else "")


@pages.get("/thread/file")
def send_file() -> Response:
    path = site.conversations.get_inputs(request.args["thread"]).locate(request.args["file"])
    return send_download(path, path.name) if path and path.is_file() else abort(404)


def _is_deleted(name: str) -> bool:
    """Whether an address names a thread that is gone. The settings may name one to be made."""
    if name in ("", site.settings.thread):
        return False
    return not site.conversations.get_thread(name).summarise()


def _suggest_questions() -> Iterator[str]:
    """Questions that this workspace can answer, found without the model."""
    workspace = site.resources.workspace(site.settings)
    files = list(islice(workspace.files(), _FIRST_FILES)) if workspace else []
    database = None if site.settings.replay else site.resources.database(site.settings)
    for table in list(database.list_tables())[:1] if database else ():
        yield translate("How many rows does the database's table {table} have?", table=table)
    sheets = [name for name in files if name.lower().endswith((".csv", ".xlsx"))]
    for sheet in sheets[:1]:
        yield translate("Plot histograms of the numeric columns in {file}.", file=sheet)
    texts = [name for name in files if name.lower().endswith((".pdf", ".docx", ".md", ".txt"))]
    for text in texts[-1:]:
        yield translate("Summarise {file} in two sentences.", file=text)
    if not (sheets or texts):
        yield translate("What is 17.5% of 2,340?")
