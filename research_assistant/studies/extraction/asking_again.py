"""Asking again for a table's doubtful cells alone. Each round is a study named after the table."""

from collections.abc import Sequence
from dataclasses import replace

from research_assistant.errors import SettingsError
from research_assistant.events import Notice
from research_assistant.results import Answer
from research_assistant.runtime.workers import Job
from research_assistant.store.studies import StoredStudy
from research_assistant.store.typed_values import as_json
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.extraction.columns import Column
from research_assistant.studies.extraction.labels import Label, list_labels
from research_assistant.studies.extraction.row import ExtractRow
from research_assistant.studies.extraction.table import Extraction, Row, read_cell
from research_assistant.studies.extraction.versions import choose_versions

_KIND, _SUFFIX = "ask_again", "/asked again "
_RANKS = {"not checked": 1, "supported": 2}


def ask_doubtful_cells(request: StudyRequest, table: Extraction, stored: StoredStudy) -> None:
    """Ask for the cells that are flagged or not checked, other than a person's."""
    root, _ = request.find_documents(None, "ask_again")
    jobs, asked = {}, {}
    for row in table.rows:
        doubtful = [name for name, cell in row.cells.items() if cell.doubt and not cell.mark]
        labels = tuple(_list_labels(table, row)) if doubtful else ()
        # Labels say which row is meant. If they fit two, the figures could be the other's.
        others = (each for each in table.rows if each.file == row.file and each is not row)
        if any(all(o.cells[each.column].value == each.text for each in labels) for o in others):
            continue
        doubtful = [name for name in doubtful if all(each.column != name for each in labels)]
        if columns := tuple(column for column in table.columns if column.name in doubtful):
            key = "-".join([row.version + row.key, *(column.key for column in columns)])
            task = ExtractRow(row.file, columns, labels=labels)
            jobs[key], asked[row.file] = Job(arm="", question=row.file, task=task), row.version
    now = choose_versions(root, list(asked), table.each, dict(stored.load_answers()))
    if changed := [file for file in asked if now[file] != asked[file]]:
        raise SettingsError(
            f"`{changed[0]}` has changed or moved since `{table.name}` was made. "
            f"Call `extract(…, name={table.name!r})` first."
        )
    if not jobs:
        request.listener(Notice(f"`{table.name}` has no doubtful cells that can be asked alone."))
        return
    suffix = f"{_SUFFIX}{len(stored.list_attached(_KIND, _SUFFIX)) + 1}"
    with request.make_study(
        _KIND, [request.make_reader("extract")], suffix=suffix
    ).open() as opened:
        opened.define()
        answers = opened.complete(jobs, "rows").values()
    if failed := [
        answer.error or answer.status for answer in answers if answer.status != "answered"
    ]:
        request.listener(Notice(f"{len(failed):,} rows could not be asked again: {failed[0]}"))


def load_later_answers(stored: StoredStudy) -> list[tuple[str, Answer]]:
    rounds = stored.list_attached(_KIND, _SUFFIX)
    return [pair for each in rounds for pair in each.load_answers(or_failed=True)]


def improve_rows(
    rows: Sequence[Row], columns: Sequence[Column], later: Sequence[tuple[str, Answer]]
) -> tuple[Row, ...]:
    """The rows, with each later cell that is better supported than the one before it."""
    improved = {row.version + row.key: dict(row.cells) for row in rows}
    by_key = {column.key: column for column in columns}
    for key, answer in later:
        row_key, *own = key.split("-")
        cells = improved.get(row_key, {}) if answer.status == "answered" else {}
        for column in (by_key[k] for k in own if k in by_key and by_key[k].name in cells):
            new = replace(read_cell(column, answer.value[column.name]), asked_of=answer.model)
            if _RANKS.get(new.state or "", 0) > _RANKS.get(cells[column.name].state or "", 0):
                cells[column.name] = new
    return tuple(replace(row, cells=improved[row.version + row.key]) for row in rows)


def _list_labels(table: Extraction, row: Row) -> list[Label]:
    own = (each.cells for each in table.rows if each.file == row.file)
    values = [{name: as_json(cell.value) for name, cell in cells.items()} for cells in own]
    return list_labels(values, row.row, table.each) if table.each else []
