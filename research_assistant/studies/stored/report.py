"""A stored report."""

from dataclasses import dataclass, field, replace
from typing import Any

from research_assistant.results import Answer
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.report.from_table import Part, join_parts, list_parts
from research_assistant.studies.report.joining import Report, join_sections
from research_assistant.studies.report.table import Table
from research_assistant.studies.report.tasks import Section, read_sections
from research_assistant.studies.report.write import report
from research_assistant.studies.stored.resuming import restore_request
from research_assistant.studies.stored.runs import load_standing
from research_assistant.studies.study import make_key

_NOT_RUN = Answer(question="", text="", status="error", error="The report is not finished.")


@dataclass(frozen=True)
class Brief:
    """What a report is asked to be."""

    topic: str
    outline: list[Section]
    files: list[str] | None = None
    table: str = ""
    """The name of the table that it is written from."""
    pooling: dict[str, Any] | None = None
    """`pool`'s arguments, if it is of that one estimate."""
    version: str = field(default="", compare=False)
    """The table's digest when it was written."""


def load_brief(stored: StoredStudy) -> Brief:
    table = stored.definition.get("table", {})
    source = table.get("name", ""), table.get("pooling"), table.get("version", "")
    return Brief(stored.fixed["topic"], _read_outline(stored), stored.fixed["files"], *source)


def load_report(stored: StoredStudy) -> Report:
    """With no definition, it lacks only the list of the documents that were not used."""
    topic, answers = stored.fixed["topic"], load_standing(stored)
    given, checked = _read_outline(stored), stored.fixed["verify"] != "off"
    if table := _read_table(stored):
        written = [(part, answers.get(part.key, _NOT_RUN)) for part in _list_parts(stored, table)]
        is_small = stored.definition["is_small"]
        return join_parts(
            topic, table, given, written, stored.home, checked=checked, is_small=is_small
        )
    outline = answers.get("outline", replace(_NOT_RUN, question=topic))
    outline = Answer(question=topic, text="", status="answered") if given else outline
    sections = given or read_sections(outline, topic)
    parts = [(section, answers.get(make_key(*section), _NOT_RUN)) for section in sections]
    documents = stored.definition.get("documents", ())
    return join_sections(topic, outline, parts, documents, checked=checked)


def count_parts(stored: StoredStudy) -> tuple[int, int]:
    """Of the outline and its sections, how many are finished, and how many are known."""
    answers = dict(stored.load_answers())
    if table := _read_table(stored):
        keys = [part.key for part in _list_parts(stored, table)]
    elif not (keys := [make_key(*section) for section in _read_outline(stored)]):
        sections = read_sections(answers.get("outline", _NOT_RUN), stored.fixed["topic"])
        keys = ["outline", *(make_key(*section) for section in sections)]
    return sum(key in answers for key in keys), len(keys)


def resume_report(request: StudyRequest, stored: StoredStudy) -> Answer:
    topic, files, table = stored.fixed["topic"], stored.fixed["files"], _read_table(stored)
    outline = dict(_read_outline(stored)) or None
    return report(restore_request(request, stored), topic, files, table, outline)


def _read_outline(stored: StoredStudy) -> list[Section]:
    return [Section(*pair) for pair in stored.definition.get("outline", ())]


def _read_table(stored: StoredStudy) -> Table | None:
    fields = stored.definition.get("table")
    return Table.from_json(fields, stored.revise) if fields else None


def _list_parts(stored: StoredStudy, table: Table) -> list[Part]:
    return list_parts(table, _read_outline(stored), stored.definition["is_small"])
