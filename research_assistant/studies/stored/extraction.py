"""A stored extraction."""

import json
import re
from pathlib import Path
from typing import Any

from research_assistant.agents.output import OutputType
from research_assistant.results import Answer, split_item_name
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.extraction.asking_again import (
    improve_rows,
    load_later_answers,
)
from research_assistant.studies.extraction.columns import Column
from research_assistant.studies.extraction.extract import fill_table
from research_assistant.studies.extraction.table import Extraction, Row, make_rows
from research_assistant.studies.extraction.versions import Cells, choose_versions, get_asked_file
from research_assistant.studies.reading import sum_spending
from research_assistant.studies.stored.output import decode_for_reading, decode_output
from research_assistant.studies.stored.resuming import restore_request
from research_assistant.studies.stored.runs import load_standing
from research_assistant.studies.stored.settings import NotStored

_NOT_RUN = Answer(question="", text="", status="error", error="Not all its columns are asked yet.")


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
    later = load_later_answers(stored)
    rows: list[Row] = []
    for name, version in versions.items():
        if found := cells.find(version, columns):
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
    columns = []
    for each in stored.definition["columns"]:
        if not (output := decode_output(each["type"])):
            raise NotStored(f"the type of the column `{each['name']}`")
        columns.append(Column(each["name"], each["description"], output))
    request = restore_request(request, stored)
    root, present = request.find_documents(None, "extract")
    versions, each = stored.definition["documents"], stored.definition.get("each", "")
    moved = {}
    if gone := {
        v for name, v in versions.items() if not (root / split_item_name(name)[0]).exists()
    }:
        others = [name for name in present if name not in versions]
        found = choose_versions(root, others, each, load_standing(stored))
        moved = {version: name for name, version in found.items() if version in gone}
    names = [moved.get(version, name) for name, version in versions.items()]
    copies = stored.definition.get("copies", {})
    return fill_table(request, tuple(columns), root, names, copies, each)


def _infer_table(answers: dict[str, Answer]) -> tuple[dict[str, str], dict[str, Column]]:
    """With no definition: the latest version of each document, and of each column."""
    versions, keys = {}, dict[str, str]()
    for key, answer in answers.items():
        version, *cells = key.split("-")
        versions[get_asked_file(answer)] = version
        if answer.status == "answered":
            keys |= dict(zip(answer.value, cells, strict=True))
    lines = "\n".join(answer.question for answer in answers.values())
    columns = {key: _infer_column(name, lines) for name, key in keys.items()}
    return dict(sorted(versions.items())), columns


def _infer_column(name: str, lines: str) -> Column:
    quoted = re.escape(json.dumps(name, ensure_ascii=False))
    described = re.findall(rf"(?m)^- {quoted} \(.*?\): (.*)", lines)
    return Column(name, described[-1] if described else name, OutputType(Any))
