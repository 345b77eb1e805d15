"""A screening: its exports, marking its records, its duplicates, PRISMA and its papers."""

import io
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, redirect, render_template, request, url_for
from werkzeug import Response as AnyResponse

from research_assistant.app.site import NO_SERVERS
from research_assistant.app.views.studies import find_study, name_study
from research_assistant.app.web import (
    go,
    paginate,
    read_text,
    save_uploads,
    send_saved,
    site,
)
from research_assistant.app.work import Work
from research_assistant.assistant import ResearchAssistant
from research_assistant.deadline import Deadline
from research_assistant.display.translation import translate
from research_assistant.errors import SettingsError
from research_assistant.library.exports.reader import is_export
from research_assistant.library.items import may_be_export
from research_assistant.review.screening.adding import KIND, read_criteria
from research_assistant.review.screening.prisma import NO_REASON
from research_assistant.review.screening.screening import Screening
from research_assistant.review.writing import save_records
from research_assistant.store.studies import list_names
from research_assistant.studies.rows import to_plain
from research_assistant.studies.study import hash_file, make_key

pages = Blueprint("screen", __name__, url_prefix="/screen")

Row = dict[str, Any]

_FINDING_SECONDS = 2.0
_FRESH_SECONDS = 5.0
_PAIRS = 10


@pages.get("/new")
def new() -> str:
    return render_template("screening/new.html", offered=_list_exports())


@pages.post("/new")
def start() -> Response:
    """Start a screening, or add exports to the one in the address."""
    include, exclude = (
        [line for line in read_text(field).splitlines() if line.strip()]
        for field in ("include", "exclude")
    )
    if not (include or exclude):
        raise SettingsError(translate("Type at least one criterion."))
    criteria, screenings = read_criteria(include, exclude), site.screenings
    with ExitStack() as stack:
        files = _gather_files(stack.enter_context(save_uploads("uploads")))
        name = request.args.get("name") or _choose_name(files, criteria)
        site.check_idle(name)
        uploads = stack.pop_all()  # The job may outlast the request.

    def add_exports(assistant: ResearchAssistant) -> None:
        with uploads:
            assistant.screen(files, **criteria, name=name)
        screenings.warm(name)

    site.start_study(name, add_exports, **NO_SERVERS)
    return go(url_for(".show_exports", name=name))


@pages.get("/exports")
def show_exports() -> str:
    return _render("exports", offered=_list_exports())


@pages.get("")
def show() -> str | AnyResponse:
    """One record. It is named in the address, so that no redraw swaps it under a key press."""
    if not (study := _find_screening(name := request.args["name"]))["kind"]:
        return _render("frame", study)
    screening = _open()
    if "record" not in request.args and (id_ := _find_next(screening)):
        return redirect(url_for(".show", name=name, record=id_))
    id_, last, counts = request.args.get("record"), screening.last_marked, screening.prisma()
    reasons = [*screening.criteria["exclude"], *counts.excluded_by_reason]
    return _render(
        "record",
        study=study,
        record=id_ and screening.get(id_),
        last=last and screening.get(last),
        stop=screening.can_stop(),
        reasons=[reason for reason in dict.fromkeys(reasons) if reason != NO_REASON],
        asking=site.works.get(_make_suggestion_key()),
    )


@pages.post("/mark")
def mark() -> Response:
    screening = _open()
    # Only the exclusion of an offered record is evidence for stopping, and a restart forgets those.
    screening.next()
    screening.mark(request.form["record"], _read_choice("include"), read_text("reason"))
    return go(url_for(".show", name=screening.name, record=_find_next(screening)))


@pages.post("/undo")
def undo() -> Response:
    (screening := _open()).mark(id_ := request.form["last"], None)
    return go(url_for(".show", name=screening.name, record=id_))


@pages.post("/suggest")
def suggest() -> Response:
    name, id_ = _open().name, request.args["record"]
    make_assistant, screenings = site.make_assistant, site.screenings

    def ask(work: Work) -> None:
        with make_assistant(work.listen, **NO_SERVERS) as assistant:
            screenings.suggest(assistant.resume(name), id_)

    site.works.start(_make_suggestion_key(), ask)
    return go()


@pages.get("/marked")
def show_marked() -> str:
    rows = _list_rows(_open().marked().drop(columns="abstract"))[::-1]
    decision, words = request.args.get("decision"), request.args.get("find", "").casefold()
    found = [
        row
        for row in rows
        if row["decision"] == (decision or row["decision"])
        and words in f"{row['title']} {row['authors']} {row['reason']}".casefold()
    ]
    return _render("marked", page=paginate(found))


@pages.post("/marked")
def change() -> Response:
    _open().mark(request.form["record"], _read_choice("include"))
    return go()


@pages.get("/duplicates")
def show_duplicates() -> str:
    screening = _open()
    frame = screening.marked_pairs()[::-1] if "settled" in request.args else screening.doubtful()
    return _render("duplicates", page=paginate(_list_rows(frame), _PAIRS))


@pages.post("/duplicates")
def mark_duplicate() -> Response:
    (screening := _open()).mark_duplicate(
        request.form["a"], request.form["b"], _read_choice("same")
    )
    site.screenings.warm(screening.name)
    return go()


@pages.get("/prisma")
def show_prisma() -> str:
    return _render("prisma", counts=_open().prisma())


@pages.get("/prisma/picture")
def send_prisma() -> Response:
    counts = (screening := _open()).prisma()
    if suffix := request.args.get("format"):
        return send_saved(counts.save, f"PRISMA {screening.name}", suffix)
    counts.plot().savefig(picture := io.BytesIO(), format="png")
    return Response(picture.getvalue(), mimetype="image/png")


@pages.get("/included")
def show_included() -> str:
    screening = _open()
    work, files = _find_papers(screening) if site.settings.workspace else (None, None)
    rows = _list_rows(screening.marked().query("decision == 'include'"))
    papers = files or {}
    rows.sort(key=lambda row: row["id"] in papers)
    missing = None if files is None else sum(row["id"] not in papers for row in rows)
    return _render("included", page=paginate(rows), papers=papers, missing=missing, finding=work)


@pages.post("/table")
def make_table() -> Response:
    """Go on to a table. Only records in the workspace can complete a paper's reference."""
    screening, workspace = _open(), site.resources.workspace(site.settings) or abort(404)
    is_uploaded = not all(workspace.locate(export["file"]) for export in screening.exports)
    papers = site.reader.full_texts(screening).dropna(subset="file")
    if is_uploaded and len(papers) and os.access(workspace.root, os.W_OK):
        records = screening.list_records(papers["id"])
        if not (path := workspace.root / f"included-{make_key(repr(records))[:6]}.ris").exists():
            save_records(records, path)
    return go(url_for("extract.new", screening=screening.name))


def _open() -> Screening:
    return site.screenings.open(request.args["name"])


def _find_screening(name: str) -> Row:
    """As `find_study`, but counted in memory, since each key press draws the screen again."""
    if name not in list_names(site.store, KIND):
        return find_study(name, KIND)
    done, total = site.screenings.open(name).count_screened()
    about = {"name": name, "kind": KIND, "date": site.open_stored(name).date, "unit": "records"}
    return about | {
        "done": done,
        "total": total,
        "finished": done == total,
        "work": site.get_work(name),
    }


def _render(tab: str, study: Row | None = None, **values: Any) -> str:
    study = study or _find_screening(request.args["name"])
    # The tabs say all that the notices of adding exports do.
    if (work := study["work"]) and not (work.running or work.error or work.stopped):
        study["work"] = None
    screening = _open() if study["kind"] else None
    return render_template(f"screening/{tab}.html", study=study, screening=screening, **values)


def _list_rows(frame: Any) -> list[Row]:
    return list(to_plain(frame.to_dict("records")))


def _read_choice(field: str) -> bool | None:
    return {"yes": True, "no": False}.get(request.form[field])


def _find_next(screening: Screening) -> str | None:
    return next(iter(screening.next()["id"]), None)


def _make_suggestion_key() -> str:
    return f"suggestion:{request.args['name']}:{request.args.get('record')}"


def _find_papers(screening: Screening) -> tuple[Work, dict[str, str] | None]:
    """The work of looking, and each record's paper if it has ended. New files take a while."""
    key, make_assistant = f"papers:{screening.name}", site.make_assistant

    def find(work: Work) -> tuple[dict[str, str], Deadline]:
        with make_assistant(work.listen, **NO_SERVERS) as assistant:
            files = assistant.full_texts(screening).set_index("id")["file"].dropna()
        return dict(files), Deadline(_FRESH_SECONDS)

    # A result is for the page that waits for it: later, papers or marks may have been added.
    if not (work := site.works.get(key)) or (work.result and work.result[1].expired):
        wait([(work := site.works.start(key, find)).future], _FINDING_SECONDS)
    site.works.dismiss(key)
    return work, work.result and work.result[0]


def _list_exports() -> list[str]:
    if not (workspace := site.resources.workspace(site.settings)):
        return []
    return [n for n in workspace.files() if may_be_export(n) and is_export(workspace.root / n)]


def _gather_files(uploads: Sequence[Path]) -> dict[str, Path]:
    """The ticked and the uploaded exports, by name."""
    workspace, files = site.resources.workspace(site.settings), {}
    for name in request.form.getlist("ticked"):
        files[name] = (workspace and workspace.locate(name)) or abort(404)
    for path in uploads:
        if files.setdefault(path.name, path) != path:
            said = translate("Two of the files are named “{name}”. Rename one.", name=path.name)
            raise SettingsError(said)
    if not files:
        raise SettingsError(translate("Choose at least one export."))
    return files


def _choose_name(files: Mapping[str, Path], criteria: Mapping[str, list[str]]) -> str:
    """A new screening's name. A stored one's is refused, unless its criteria are the same."""
    name = name_study(Path(min(files)).stem, sorted(map(hash_file, files.values())), criteria)
    kind = find_study(name)["kind"]
    if kind and (kind != KIND or site.screenings.open(name).criteria != criteria):
        said = translate("Another study is named “{name}”. Type a different name.", name=name)
        raise SettingsError(said)
    return name
