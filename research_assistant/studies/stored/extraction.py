"""A stored extraction."""

import json
import re
from pathlib import Path
from typing import Any

from research_assistant.agents.output import OutputType
from research_assistant.results import Answer
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.extraction.columns import Column
from research_assistant.studies.extraction.extract import fill_table, index_by_cell
from research_assistant.studies.extraction.table import Extraction, Row
from research_assistant.studies.reading import sum_spending
from research_assistant.studies.stored.output import decode_for_reading, decode_output
from research_assistant.studies.stored.resuming import restore_request
from research_assistant.studies.stored.runs import load_standing
from research_assistant.studies.stored.settings import NotStored

_ASKED = re.compile(r"From (.*), fill in these fields:\n(.*)", re.DOTALL)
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
    found = index_by_cell(answers) | index_by_cell(
        {k: answers[k] for k in answers if k in finished}
    )
    rows = tuple(
        Row.from_answers(name, [(c, found.get((version, k), _NOT_RUN)) for k, c in columns.items()])
        for name, version in versions.items()
        if any((version, key) in found for key in columns)
    )
    return Extraction(
        name=definition.get("name", stored.name),
        columns=tuple(columns.values()),
        rows=rows,
        home=stored.home,
        workspace=Path(workspace),
        usage=sum_spending(answer for _, answer in stored.load_answers(or_failed=True)),
        missing=len(versions) - len(rows),
        copies=definition.get("copies", {}),
    )


def count_rows(stored: StoredStudy) -> tuple[int, int]:
    found = index_by_cell(dict.fromkeys(stored.list_finished()))
    versions, columns = stored.definition["documents"].values(), stored.definition["columns"]
    return sum(all((v, c["key"]) in found for c in columns) for v in versions), len(versions)


def resume_extraction(request: StudyRequest, stored: StoredStudy) -> Extraction:
    columns = []
    for each in stored.definition["columns"]:
        if not (output := decode_output(each["type"])):
            raise NotStored(f"the type of the column `{each['name']}`")
        columns.append(Column(each["name"], each["description"], output))
    request = restore_request(request, stored)
    root, _ = request.find_documents(None, "extract")
    return fill_table(
        request,
        tuple(columns),
        root,
        list(stored.definition["documents"]),
        stored.definition.get("copies", {}),
    )


def _infer_table(answers: dict[str, Answer]) -> tuple[dict[str, str], dict[str, Column]]:
    """With no definition: the latest version of each document, and of each column."""
    versions, keys = {}, dict[str, str]()
    for key, answer in answers.items():
        version, *cells = key.split("-")
        asked = _ASKED.match(answer.question)
        versions[asked[1] if asked else answer.question] = version
        if answer.status == "answered":
            keys |= dict(zip(answer.value, cells, strict=True))
    lines = "\n".join(answer.question for answer in answers.values())
    columns = {key: _infer_column(name, lines) for name, key in keys.items()}
    return dict(sorted(versions.items())), columns


def _infer_column(name: str, lines: str) -> Column:
    quoted = re.escape(json.dumps(name, ensure_ascii=False))
    described = re.findall(rf"(?m)^- {quoted} \(.*?\): (.*)", lines)
    return Column(name, described[-1] if described else name, OutputType(Any))
