"""Extraction: a table from documents, with a row for each and a column for each field."""

from collections.abc import Mapping, Sequence
from typing import Any

from research_assistant.documents import can_read
from research_assistant.errors import SettingsError
from research_assistant.library.bibliography import is_bibliography
from research_assistant.results import Answer
from research_assistant.runtime.workers import Job
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.extraction.columns import Column, read_columns
from research_assistant.studies.extraction.row import ExtractRow
from research_assistant.studies.extraction.table import Extraction, Row
from research_assistant.studies.study import digest, file_digest

__all__ = ["Extraction", "extract"]


def extract(request: StudyRequest, given: Any, patterns: Sequence[str] | None) -> Extraction:
    """Run an extraction. A cell is paid for once, so long as its document and column stay alike."""
    columns = read_columns(given)
    root, names = request.documents(patterns, "extract")
    names = [n for n in names if patterns or (can_read(n) and not is_bibliography(n))]
    if not names:
        raise SettingsError(f"The workspace `{root}` has no documents to extract from.")
    study = request.study("extract", [request.reader("extract")])
    versions = {name: digest(name, file_digest(root / name)) for name in names}
    with study.open() as sitting:
        found = _by_cell(sitting.kept)
        jobs = {}
        for name, version in versions.items():
            if missing := tuple(c for c in columns if (version, c.key) not in found):
                job = Job(arm="", question=name, task=ExtractRow(name, missing))
                jobs[_key(version, missing)] = job
        if len(jobs) < len(names):
            done = len(names) - len(jobs)
            request.tell(f"`{study.plan.name}` has {done:,} rows, and {len(jobs):,} to go.")
        found |= _by_cell(sitting.complete(jobs, "documents"))
    rows = tuple(
        Row.of(name, [(column, found[version, column.key]) for column in columns])
        for name, version in versions.items()
    )
    home = request.settings.home
    return Extraction(name=study.plan.name, columns=columns, rows=rows, home=home, workspace=root)


def _key(version: str, columns: Sequence[Column]) -> str:
    """A job's key names its cells, so that a later run with other columns can find them."""
    cells = "-".join(column.key for column in columns)
    return f"{version}-{cells}"


def _by_cell(answers: Mapping[str, Answer]) -> dict[tuple[str, str], Answer]:
    parts = ((key.split("-"), answer) for key, answer in answers.items())
    return {(version, cell): answer for (version, *cells), answer in parts for cell in cells}
