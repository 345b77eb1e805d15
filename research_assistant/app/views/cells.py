"""One cell of a table beside its page, where a person confirms or corrects it."""

from flask import Blueprint, Response, abort, render_template, request, url_for

from research_assistant.agents.output import InvalidValue
from research_assistant.app.extractions import load_table
from research_assistant.app.views.documents import view_document
from research_assistant.app.web import go, read_text, send_download
from research_assistant.display.extraction import format_value
from research_assistant.display.places import locate, split_quote
from research_assistant.display.translation import translate
from research_assistant.errors import SettingsError
from research_assistant.results import Origin
from research_assistant.studies.export import format_text
from research_assistant.studies.extraction.columns import Column
from research_assistant.studies.extraction.corrections import read_typed
from research_assistant.studies.extraction.table import NOT_ASKED, Extraction, Row
from research_assistant.studies.study import make_key

pages = Blueprint("cell", __name__, url_prefix="/extract/cell")
pages.add_app_template_filter(format_value, "format_cell")


@pages.app_template_global()
def link_cell(table: Extraction, row: Row, column: str, saved: bool | None = None) -> str:
    name = table.stored_name
    return url_for("cell.show", name=name, file=row.file, row=row.row, column=column, saved=saved)


def list_doubtful(table: Extraction, row: Row) -> list[str]:
    """The columns whose cells in this row need a look."""

    def needs_look(name: str) -> bool:
        if not (cell := row.cells.get(name)):
            return row.error != NOT_ASKED
        return bool(cell.reason if cell.mark else cell.unread if cell.value is None else cell.doubt)

    return [column.name for column in table.columns if needs_look(column.name)]


@pages.get("")
def show() -> str | Response:
    table, row, column = _find_cell()
    path = locate(row.file, Origin(workspace=str(table.workspace)))
    if path and path.is_file() and "download" in request.args:
        return send_download(path, path.name)
    cell, model = row.cells.get(column.name), row.machine_cells.get(column.name)
    phrases = split_quote(model.quote) if model and model.quote and model.found else ()
    typed = format_text(cell and cell.value)
    return render_template(
        "cell.html",
        table=table,
        row=row,
        column=column,
        cell=cell,
        model=model,
        typed=typed.removesuffix(".0") if column.kind == "number" else typed,
        seen=_digest_cell(row, column),
        view=view_document(path, row.file, model.page if model else None, phrases),
        has_changed=bool(path and table.has_changed(row)),
        doubtful=sum(len(list_doubtful(table, each)) for each in table.rows),
        following=_link_next(table, row, column),
    )


@pages.post("")
def correct() -> Response:
    table, row, column = _find_cell()
    if request.form["seen"] != _digest_cell(row, column):
        said = translate(
            "This cell changed after you opened it, so nothing was saved. Open it again."
        )
        raise SettingsError(said)
    value, choice = None, request.form.get("choice", "typed")
    if choice == "confirm":
        value = (row.machine_cells.get(column.name) or abort(404)).value
    elif choice == "typed":
        value = _read_value(column)
    table.correct(row.file, column.name, value, row=row.row, note=read_text("note"))
    following = _link_next(table, row, column, saved=True)
    return go(following or link_cell(table, row, column.name, saved=True))


def _find_cell() -> tuple[Extraction, Row, Column]:
    table, wanted = load_table(request.args["name"]), request.args
    rows = (r for r in table.rows if r.file == wanted["file"] and str(r.row) == wanted["row"])
    columns = (column for column in table.columns if column.name == wanted["column"])
    return table, next(rows, None) or abort(404), next(columns, None) or abort(404)


def _digest_cell(row: Row, column: Column) -> str:
    """Stands for what a person sees of a cell."""
    cells = row.cells.get(column.name), row.machine_cells.get(column.name)
    shown = [cell and (repr(cell.value), cell.quote, cell.review) for cell in cells]
    return make_key(row.version, row.key, column.key, shown)


def _read_value(column: Column) -> object:
    if not (text := read_text("value")):
        raise SettingsError(translate("Give a value, or press “Not reported”."))
    try:
        return read_typed(column, text)
    except (InvalidValue, ValueError):
        said = {
            "integer": translate(
                "“{text}” is not a whole number that this column takes.", text=text
            ),
            "number": translate("“{text}” is not a number that this column takes.", text=text),
        }
        other = translate("“{text}” is not a value that this column takes.", text=text)
        raise SettingsError(said.get(column.kind, other)) from None


def _link_next(table: Extraction, row: Row, column: Column, saved: bool | None = None) -> str:
    """The address of the next other cell that needs a look, going round; empty if there is none."""
    names = [each.name for each in table.columns]
    at = next(
        n for n, each in enumerate(table.rows) if (each.file, each.row) == (row.file, row.row)
    )
    here = at, names.index(column.name)
    places = [
        (n, names.index(name))
        for n, each in enumerate(table.rows)
        for name in list_doubtful(table, each)
    ]
    others = [place for place in places if place > here] or [p for p in places if p < here]
    return link_cell(table, table.rows[others[0][0]], names[others[0][1]], saved) if others else ""
