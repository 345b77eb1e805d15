"""A table's forest plot. The address says how the rows are pooled."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from flask import Blueprint, Response, redirect, render_template, request, url_for
from werkzeug import Response as AnyResponse
from werkzeug.datastructures import MultiDict

from research_assistant.app.extractions import load_table
from research_assistant.app.web import go, send_saved, site
from research_assistant.display.extraction import format_value
from research_assistant.display.translation import reword, translate
from research_assistant.errors import ResearchAssistantError, SettingsError
from research_assistant.review.pooling.measures import MEASURES
from research_assistant.studies.extraction.columns import Column
from research_assistant.studies.extraction.poolings import load_poolings, remove_pooling
from research_assistant.studies.extraction.table import Extraction

if TYPE_CHECKING:
    from research_assistant.review.pooling.pooled import Pooled

pages = Blueprint("pool", __name__, url_prefix="/extract/pool")

Pooling = dict[str, Any]
"""The arguments of `pool`."""

_WHERE = "where."
_FEW_VALUES = 12
_CONTROL = r"\b(?:controls?|ctrl|placebo|comparator|sham|usual care)\b|对照组?|安慰剂组?"
_TREATED = (
    r"\b(?:treated|treatment|intervention|experimental|drug|group|arm)\b|(?:治疗|试验|干预)组?"
)
_KINDS = {
    "sd": r".*(?:\b(?:sd|std|standard deviation)\b|标准差).*",
    "mean": r".*(?:\b(?:mean|average)\b|均值|均数).*",
    "n": r"n|total|(?:sample )?size|patients|participants|analy[sz]ed|总?人数|样本量|总?例数",
    "events": r".*",
}
"""What a column's name says that it holds, less its group. The first that fits is taken."""


@pages.get("")
def show() -> str | AnyResponse:
    table = load_table(request.args["name"])
    stored, is_chosen = load_poolings(table), "measure" in request.args
    if stored and not is_chosen:
        return redirect(link_pooling("pool.show", table.stored_name, stored[-1]))
    chosen = request.args if is_chosen else _suggest_columns(table)
    values: dict[str, Any] = {"pooled": None, "refusal": []}
    if is_chosen:
        try:
            values |= _describe_plot(table, read_pooling(table, chosen))
        except ResearchAssistantError as error:
            values["refusal"] = site.explain(error).split("\n")
    return render_template(
        "pool.html",
        table=table,
        chosen=chosen,
        numbers=[column for column in table.columns if _may_be_number(table, column)],
        filters=_list_filters(table, chosen),
        stored=stored,
        **values,
    )


@pages.post("")
def draw() -> Response:
    """Store the choice, for the table's reports. Only looking at an address stores nothing."""
    table = load_table(name := request.args["name"])
    pooling = read_pooling(table, request.form)
    with suppress(SettingsError):  # The plot's screen says why.
        table.pool(**pooling)
    return go(link_pooling("pool.show", name, pooling))


@pages.post("/remove")
def remove() -> Response:
    table = load_table(name := request.args["name"])
    for pooling in load_poolings(table):
        if link_pooling("pool.show", name, pooling) == request.form["plot"]:
            remove_pooling(table, pooling)
    return go()


@pages.get("/download")
def download() -> Response:
    table = load_table(name := request.args["name"])
    pooled = _pool(table, read_pooling(table, request.args))
    notes = tuple(": ".join(filter(None, [h, "; ".join(i)])) for h, i in _list_caveats(pooled))
    save = partial(replace(pooled, notes=notes).save, links=False)
    return send_saved(save, f"{name} forest plot", request.args["format"])


@pages.app_template_global()
def link_pooling(endpoint: str, name: str, pooling: Pooling, **more: str) -> str:
    """An address that has a table's name and these arguments."""
    fields = {"name": name, "measure": pooling["measure"], "model": pooling["model"], **more}
    for kind in MEASURES[pooling["measure"]].needs:
        fields[kind], fields[f"control_{kind}"] = pooling[kind]
    for column, wanted in pooling["where"].items():
        listed = wanted if isinstance(wanted, list) else [wanted]
        fields[_WHERE + column] = list(map(_write_key, listed))
    return f"{url_for(endpoint)}?{urlencode(fields, doseq=True)}"


def read_pooling(table: Extraction, fields: MultiDict[str, str]) -> Pooling:
    """The arguments that a form or an address has."""
    if not (measure := MEASURES.get(fields["measure"])):
        raise SettingsError(translate("Choose one of the measures that are offered."))
    pairs = {kind: [fields.get(kind), fields.get(f"control_{kind}")] for kind in measure.needs}
    if not all(name for pair in pairs.values() for name in pair):
        raise SettingsError(translate("Choose a column for each figure of both groups."))
    # The groups may share a column for their size or their spread, but not for their result.
    first, *others = pairs.values()
    used = Counter([*first, *(name for pair in others for name in set(pair))])
    if twice := [name for name, count in used.items() if count > 1]:
        raise SettingsError(translate("The column “{name}” is chosen twice.", name=twice[0]))
    where: Pooling = {
        key[len(_WHERE) :]: fields.getlist(key) for key in fields if key.startswith(_WHERE)
    }
    for name in where.keys() & {c.name for c in table.columns if c.kind == "boolean"}:
        where[name] = [key == "True" for key in where[name]]
    how = {"measure": fields["measure"], "model": fields["model"], "study": None}
    return {**how, "where": where, **pairs}


def _pool(table: Extraction, pooling: Pooling) -> "Pooled":
    from research_assistant.review.pooling.pool import pool_rows
    from research_assistant.review.pooling.rows import read_table

    rows = read_table(table, None)
    entries = tuple(
        replace(
            entry, label=translate("{study}, row {number}", study=entry.study, number=entry.row + 1)
        )
        if table.each
        else replace(entry, label=entry.study)
        for entry in rows.entries
    )
    return pool_rows(replace(rows, entries=entries), **pooling)


def _describe_plot(table: Extraction, pooling: Pooling) -> dict[str, Any]:
    from research_assistant.display.forest import choose_axis, list_lines

    pooled = _pool(table, pooling)
    return {
        "pooled": pooled,
        "pooling": pooling,
        "measure": MEASURES[pooled.measure],
        "groups": list(zip(*(pooling[k] for k in MEASURES[pooled.measure].needs), strict=True)),
        "lines": list_lines(pooled, links=False)[1:],
        "axis": choose_axis(pooled),
        "caveats": _list_caveats(pooled),
        "changed": [r.file for r in table.rows if not r.row and table.has_changed(r)],
    }


def _list_caveats(pooled: "Pooled") -> list[tuple[str, list[str]]]:
    """Each note's heading and items, in the page's words."""
    parts = (note.removesuffix(".").partition(": ") for note in pooled.notes)
    return [(reword(heading), list(map(reword, items.split("; ")))) for heading, _, items in parts]


def _write_key(value: object) -> str:
    """A value as an address has it, which is the same in every language."""
    return str(value) if isinstance(value, bool) else format_value(value)


def _may_be_number(table: Extraction, column: Column) -> bool:
    if column.kind in ("integer", "number"):
        return True
    cells = (row.cells[column.name] for row in table.rows if column.name in row.cells)
    return any(re.fullmatch(r"-?[\d.]+", str(cell.value)) for cell in cells)


def _list_filters(table: Extraction, chosen: MultiDict[str, str]) -> dict[str, dict[str, str]]:
    """For each column that rows may be chosen by, its values' keys and words."""
    filters = {}
    for column in table.columns:
        cells = (row.cells.get(column.name) for row in table.rows)
        values = [c.value for c in cells if c and isinstance(c.value, str | int | float)]
        ticked = chosen.getlist(_WHERE + column.name)
        words = {key: key for key in ticked} | {_write_key(v): format_value(v) for v in values}
        is_figure = column.kind in ("integer", "number") and (
            column.name in chosen.values() or len(words) > _FEW_VALUES
        )
        if ticked or (words and not is_figure):
            filters[column.name] = dict(sorted(words.items()))
    return filters


def _suggest_columns(table: Extraction) -> MultiDict[str, str]:
    """Columns for the form: pairs whose names differ only in that one names the control group."""
    groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for name in (column.name for column in table.columns if _may_be_number(table, column)):
        words = re.sub(r"[\W_]+", " ", name).casefold()
        stem = " ".join(re.sub(f"{_CONTROL}|{_TREATED}", " ", words).split())
        groups[stem][bool(re.search(_CONTROL, words))].append(name)
    found: MultiDict[str, str] = MultiDict()
    for stem, (treated, control) in groups.items():
        kind = next(kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, stem))
        if len(treated) == len(control) == 1 and kind not in found:
            found[kind], found[f"control_{kind}"] = treated[0], control[0]
    found["measure"] = "MD" if "mean" in found and "events" not in found else "RR"
    return found
