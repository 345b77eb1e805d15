"""Runs an extraction: a job for each document, for the cells that are not yet stored."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from research_assistant.errors import SettingsError
from research_assistant.events import Notice
from research_assistant.library.bibliography import is_bibliography
from research_assistant.runtime.workers import Job
from research_assistant.studies.arguments import StudyRequest, is_document
from research_assistant.studies.extraction.columns import Column, read_columns
from research_assistant.studies.extraction.row import ExtractRow
from research_assistant.studies.extraction.table import Extraction, Row
from research_assistant.studies.questions.contents import read_saved_rows
from research_assistant.studies.reading import sum_spending
from research_assistant.studies.stored.output import encode_output
from research_assistant.studies.study import hash_file, make_key

T = TypeVar("T")


def extract(request: StudyRequest, wanted: Any, patterns: Sequence[str] | None) -> Extraction:
    """Run an extraction. A stored cell is reused while its document and column are unchanged."""
    columns = read_columns(wanted)
    root, names = request.find_documents(patterns, "extract")
    names = [n for n in names if patterns or (is_document(n) and not is_bibliography(n))]
    # Saved results are a document only when they are named, and never because a glob matches.
    named = {root / pattern for pattern in patterns or ()}
    names = [n for n in names if root / n in named or not read_saved_rows(root / n)]
    if not names:
        raise SettingsError(f"The workspace `{root}` has no documents to extract from.")
    return fill_table(request, columns, root, names)


def fill_table(
    request: StudyRequest, columns: tuple[Column, ...], root: Path, names: Sequence[str]
) -> Extraction:
    study = request.make_study("extract", [request.make_reader("extract")])
    versions = {name: make_key(name, hash_file(root / name)) for name in names}
    with study.open() as opened:
        opened.define(workspace=str(root), documents=versions, columns=list(map(_define, columns)))
        found = index_by_cell(opened.kept)
        jobs = {}
        for name, version in versions.items():
            if missing := tuple(c for c in columns if (version, c.key) not in found):
                job = Job(arm="", question=name, task=ExtractRow(name, missing))
                # The key names the job's cells, so that a run with other columns can find them.
                jobs["-".join([version, *(column.key for column in missing)])] = job
        if len(jobs) < len(names):
            counts = f"{len(names) - len(jobs):,} rows, and {len(jobs):,} to go"
            request.listener(Notice(f"`{study.plan.name}` has {counts}."))
        found |= index_by_cell(opened.complete(jobs, "documents"))
        usage = sum_spending(answer for _, answer in opened.stored.load_answers(or_failed=True))
    rows = tuple(
        Row.from_answers(name, [(column, found[version, column.key]) for column in columns])
        for name, version in versions.items()
    )
    home = request.settings.home
    return Extraction(
        name=study.plan.name, columns=columns, rows=rows, home=home, workspace=root, usage=usage
    )


def _define(column: Column) -> dict[str, Any]:
    described = {"name": column.name, "description": column.description, "key": column.key}
    return described | {"type": encode_output(column.output)}


def index_by_cell(answers: Mapping[str, T]) -> dict[tuple[str, str], T]:
    parts = ((key.split("-"), answer) for key, answer in answers.items())
    return {(version, cell): answer for (version, *cells), answer in parts for cell in cells}
