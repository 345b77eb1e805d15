"""A table: the form that starts one or adds to it, and its rows."""

from collections import Counter
from typing import Any

from flask import Blueprint, Response, render_template, request, url_for

from research_assistant.app.extractions import load_table
from research_assistant.app.picker import list_offers, read_picked
from research_assistant.app.views.cells import link_cell, list_doubtful
from research_assistant.app.views.studies import find_study, name_study
from research_assistant.app.web import go, paginate, read_text, site
from research_assistant.display.translation import translate
from research_assistant.errors import SettingsError
from research_assistant.studies.extraction.table import NOT_ASKED, Row
from research_assistant.studies.stored.extraction import list_documents

pages = Blueprint("extract", __name__, url_prefix="/extract")

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}


@pages.get("")
def show() -> str:
    study = find_study(request.args["name"])
    if not study["kind"]:
        return render_template("study.html", study=study)
    table, words = load_table(study["name"]), request.args.get("find", "").casefold()
    doubtful = [(row, column) for row in table.rows for column in list_doubtful(table, row)]
    rows = [row for row in table.rows if not words or words in _describe(row).casefold()]
    if request.args.get("only"):
        rows = [row for row in rows if list_doubtful(table, row)]
    page = paginate(rows)
    return render_template(
        "table.html",
        study=study,
        table=table,
        page=page,
        doubtful=len(doubtful),
        first_doubtful=doubtful and link_cell(table, *doubtful[0]),
        changed={row.file for row in page.items if table.has_changed(row)},
        failed={row.file for row in table.rows if row.status != "answered"},
        not_asked=NOT_ASKED,
    )


@pages.get("/new")
def new() -> str:
    name, screening = request.args.get("name", ""), request.args.get("screening", "")
    papers = site.reader.full_texts(site.load(screening)) if screening else None
    return render_template(
        "table_new.html",
        table=load_table(name) if name else None,
        screening=screening,
        folders=list_offers(),
        present=list_documents(site.open_stored(name)) if name else (),
        ticked=set(() if papers is None else papers["file"].dropna()),
        lacking=[] if papers is None else papers[papers["file"].isna()]["title"].tolist(),
    )


@pages.post("/new")
def start() -> Response:
    columns, each, files = _read_columns(), read_text("each") or None, read_picked()
    asked = [(column, kind.__name__, about) for column, (kind, about) in columns.items()]
    name = request.args.get("name") or name_study(", ".join(columns), asked, each, files)
    if request.args.get("name") or read_text("name"):
        site.check_idle(name)
    if (kind := find_study(name)["kind"]) not in (None, "extract"):
        raise SettingsError(
            translate("Another study is named “{name}”. Choose a new name.", name=name)
        )
    if not (kind or columns):
        raise SettingsError(translate("Give at least one column a name."))
    if not kind and files == []:
        raise SettingsError(translate("Tick at least one document."))
    site.start_study(name, lambda a: a.extract(columns, files, rows=each, name=name, add=True))
    return go(url_for(".show", name=name))


@pages.post("/again")
def read_again() -> Response:
    """Read the documents that have changed, and those whose rows failed."""
    table = load_table(name := request.args["name"])
    failed = sorted({answer.status for row in table.rows for answer in row.answers} - {"answered"})
    site.start_study(name, lambda a: a.extract({}, [], name=name, add=True, retry=failed))
    return go()


def _read_columns() -> dict[str, tuple[Any, str]]:
    fields = (map(str.strip, request.form.getlist(key)) for key in ("column", "type", "about"))
    rows = [row for row in zip(*fields, strict=True) if row[0] or row[2]]
    for name, count in Counter(name for name, _, _ in rows).items():
        if not name:
            raise SettingsError(translate("Give each column a name."))
        if count > 1:
            raise SettingsError(translate("Two columns are named “{name}”. Rename one.", name=name))
    return {name: (_TYPES[kind], about or name) for name, kind, about in rows}


def _describe(row: Row) -> str:
    values = (str(cell.value) for cell in row.cells.values() if cell.value is not None)
    return "\n".join([row.study, row.file, row.paper.title, *values])
