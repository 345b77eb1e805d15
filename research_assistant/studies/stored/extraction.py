"""A stored extraction."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from research_assistant.agents.output import OutputType
from research_assistant.errors import SettingsError
from research_assistant.results import Answer, split_item_name
from research_assistant.store.database import Store
from research_assistant.store.studies import StoredStudy, list_names
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.extraction.asking_again import (
    improve_rows,
    load_later_answers,
)
from research_assistant.studies.extraction.columns import MAX_COLUMNS, Column, read_columns
from research_assistant.studies.extraction.extract import (
    choose_documents,
    extract,
    fill_table,
    read_each,
    report_copies,
)
from research_assistant.studies.extraction.table import NOT_ASKED, Extraction, Row, make_rows
from research_assistant.studies.extraction.versions import Cells, choose_versions, get_asked_file
from research_assistant.studies.items import find_copies_among
from research_assistant.studies.reading import sum_spending
from research_assistant.studies.stored.output import decode_for_reading, decode_output
from research_assistant.studies.stored.resuming import restore_request
from research_assistant.studies.stored.runs import load_standing
from research_assistant.studies.stored.settings import NotStored
from research_assistant.workspace import prepare_home

_NOT_RUN = Answer(question="", text="", status="error", error=NOT_ASKED)


def load_extraction(stored: StoredStudy) -> Extraction:
    definition, answers = stored.definition, load_standing(stored)
    if definition:
        versions, workspace = definition["documents"], definition["workspace"]
        columns = {
            each["key"]: Column(each["name"], each["description"], decode_for_reading(each["type"]))
            for each in definition["columns"]
        }
    else:
        (versions, columns), workspace = _infer_table(answers), stored.fixed["workspace"]["path"]
    # A finished cell outranks a failed try at it, whichever came later.
    finished = stored.list_finished()
    each = definition.get("each", "")
    cells = Cells(sorted(answers.items(), key=lambda pair: pair[0] in finished), each)
    whole = Cells(((k, a) for k, a in answers.items() if a.status == "answered"), each)
    later = load_later_answers(stored)
    rows: list[Row] = []
    for name, version in versions.items():
        found = cells.find(version, columns)
        if each and not whole.find(version, columns):  # Its rows stay until it is read again.
            found |= whole.find_most(version, columns)
        if found:
            pairs = [(column, found.get(key, _NOT_RUN)) for key, column in columns.items()]
            rows += make_rows(name, version, pairs, each)
    return Extraction(
        name=definition.get("name", stored.name),
        columns=tuple(columns.values()),
        rows=improve_rows(rows, list(columns.values()), later),
        each=each,
        stored_name=stored.name,
        home=stored.home,
        workspace=Path(workspace),
        usage=sum_spending(answer for _, answer in [*stored.load_answers(or_failed=True), *later]),
        missing=len(versions) - len({row.file for row in rows}),
        copies=definition.get("copies", {}),
    )


def count_rows(stored: StoredStudy) -> tuple[int, int]:
    definition = stored.definition
    cells = Cells(((key, None) for key in stored.list_finished()), definition.get("each", ""))
    versions, keys = definition["documents"].values(), [c["key"] for c in definition["columns"]]
    return sum(len(cells.find(version, keys)) == len(keys) for version in versions), len(versions)


def resume_extraction(request: StudyRequest, stored: StoredStudy) -> Extraction:
    columns = _restore_columns(stored)
    request = restore_request(request, stored)
    root, names, gone = _follow_documents(request, stored)
    copies, each = stored.definition.get("copies", {}), stored.definition.get("each", "")
    return fill_table(request, columns, root, names, copies, each, gone)


def extend_extraction(
    request: StudyRequest, wanted: Any, patterns: Sequence[str] | None, each: str | None
) -> Extraction:
    """Run an extraction with the columns and documents that its name has, and then these."""
    with closing(Store(prepare_home(request.settings.home))) as store:
        if not (request.name and request.name in list_names(store, "extract")):
            return extract(request, wanted, patterns, each)
        stored = StoredStudy(store, request.name)
        columns = _add_columns(stored, read_columns(wanted) if wanted else ())
        own, copies = stored.definition.get("each", ""), stored.definition.get("copies", {})
        if read_each(each) not in ("", own):
            raise SettingsError(
                f"`{stored.name}` has a row for {own or 'each document'}, which cannot be changed. "
                "Give the new table another name."
            )
        root, old, gone = _follow_documents(request, stored)
    chosen = [] if patterns == [] else choose_documents(request, patterns)[1]
    names, left_out = dict.fromkeys([*old, *chosen]), {}
    if len(names) > len(old):
        found = find_copies_among(request, root, [name for name in names if name not in gone])
        # Of two copies, the one that has a row stays, as a person may have corrected it.
        pairs = ((kept, copy) if copy in old else (copy, kept) for copy, kept in found.items())
        left_out = {copy: kept for copy, kept in pairs if copy not in old}
        report_copies(request, left_out)
    rows = [name for name in names if name not in left_out]
    copies = {copy: kept for copy, kept in copies.items() if copy not in names} | left_out
    return fill_table(request, columns, root, rows, copies, own, gone)


def list_documents(stored: StoredStudy) -> Mapping[str, str]:
    """The version of each of its documents, read yet or not."""
    return stored.definition.get("documents") or _infer_table(load_standing(stored))[0]


def _add_columns(stored: StoredStudy, new: Sequence[Column]) -> tuple[Column, ...]:
    try:
        columns = {column.name: column for column in _restore_columns(stored)}
    except NotStored as part:
        raise SettingsError(
            f"Nothing can be added to `{stored.name}`, as the store does not hold {part}. "
            "Give the new table another name."
        ) from None
    for column in new:
        if columns.setdefault(column.name, column).key != column.key:
            raise SettingsError(
                f"`{stored.name}` has a column `{column.name}` that asks for something else. "
                "Give the new column another name."
            )
    if len(columns) > MAX_COLUMNS:
        raise SettingsError(f"A table can have {MAX_COLUMNS} columns at most.")
    return tuple(columns.values())


def _restore_columns(stored: StoredStudy) -> tuple[Column, ...]:
    """Its columns, exactly as they were asked for."""
    columns = []
    for each in stored.definition.get("columns", ()):
        if not (output := decode_output(each["type"])):
            raise NotStored(f"the type of the column `{each['name']}`")
        columns.append(Column(each["name"], each["description"], output))
    inferred = {} if stored.definition else _infer_table(load_standing(stored))[1]
    for key, column in inferred.items():
        if column.key != key:
            raise NotStored(f"the type of the column `{column.name}`")
    return (*columns, *inferred.values())


def _follow_documents(
    request: StudyRequest, stored: StoredStudy
) -> tuple[Path, list[str], dict[str, str]]:
    """The workspace, the names that its documents have now, and the versions of any now gone."""
    root, present = request.find_documents(None, "extract")
    versions, each = list_documents(stored), stored.definition.get("each", "")
    moved = {}
    if gone := {
        v for name, v in versions.items() if not (root / split_item_name(name)[0]).exists()
    }:
        others = [name for name in present if name not in versions]
        found = choose_versions(root, others, each, load_standing(stored))
        moved = {version: name for name, version in found.items() if version in gone}
    names = [moved.get(version, name) for name, version in versions.items()]
    return root, names, {n: v for n, v in versions.items() if v in gone and v not in moved}


def _infer_table(answers: dict[str, Answer]) -> tuple[dict[str, str], dict[str, Column]]:
    """With no definition: the latest version of each document, and of each column."""
    versions, keys = {}, dict[str, str]()
    for key, answer in answers.items():
        version, *cells = key.split("-")
        versions[get_asked_file(answer)] = version
        if answer.status == "answered":
            keys |= dict(zip(answer.value, cells, strict=True))
    lines = "\n".join(answer.question for answer in answers.values())
    columns = {key: _infer_column(name, key, lines) for name, key in keys.items()}
    return dict(sorted(versions.items())), columns


def _infer_column(name: str, key: str, lines: str) -> Column:
    quoted = re.escape(json.dumps(name, ensure_ascii=False))
    described = re.findall(rf"(?m)^- {quoted} \(.*?\): (.*)", lines)
    kinds = (str, int, float, bool, Any)
    tries = [Column(name, described[-1] if described else name, OutputType(k)) for k in kinds]
    return next((column for column in tries if column.key == key), tries[-1])
