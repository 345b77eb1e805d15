"""Runs an extraction: a job for each document, for the cells that are not yet stored."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from research_assistant.errors import SettingsError
from research_assistant.events import Notice
from research_assistant.library.exports.reader import BIBLIOGRAPHIES
from research_assistant.results import split_item_name
from research_assistant.runtime.workers import Job
from research_assistant.studies.arguments import StudyRequest, is_document
from research_assistant.studies.extraction.asking_again import (
    improve_rows,
    load_later_answers,
)
from research_assistant.studies.extraction.columns import Column, read_columns
from research_assistant.studies.extraction.row import ExtractRow
from research_assistant.studies.extraction.table import Extraction, Row, make_rows
from research_assistant.studies.extraction.versions import Cells, choose_versions
from research_assistant.studies.items import Selection, find_copies_among, select_items
from research_assistant.studies.questions.contents import read_saved_rows
from research_assistant.studies.reading import sum_spending
from research_assistant.studies.stored.output import encode_output

_MOST_NAMED = 20


def extract(
    request: StudyRequest, wanted: Any, patterns: Sequence[str] | None, each: str | None = None
) -> Extraction:
    """Run an extraction. A stored cell is reused while its document and column are unchanged."""
    columns, each = read_columns(wanted), read_each(each)
    root, names = choose_documents(request, patterns)
    copies = find_copies_among(request, root, names)
    report_copies(request, copies)
    return fill_table(request, columns, root, [n for n in names if n not in copies], copies, each)


def read_each(each: str | None) -> str:
    if each is not None and not (isinstance(each, str) and each.strip()):
        raise SettingsError('`rows` must say what a row is, as in rows="each outcome".')
    return (each or "").strip()


def choose_documents(
    request: StudyRequest, patterns: Sequence[str] | None
) -> tuple[Path, list[str]]:
    """The workspace, and the documents and records that the patterns mean."""
    if patterns is not None and not patterns:
        raise SettingsError("`files` is an empty list. Name a document, or leave it out for all.")
    selection = select_items(request, patterns, "extract")
    root, names = selection.root, _choose_items(request, selection, patterns)
    if not names:
        raise SettingsError(f"The workspace `{root}` has no documents to extract from.")
    for export in dict.fromkeys(split_item_name(name)[0] for name in names):
        if problem := selection.problems.get(export):
            request.listener(Notice(f"`{export}`: {problem}"))
    return root, names


def report_copies(request: StudyRequest, copies: Mapping[str, str]) -> None:
    if copies:
        lines = [f"{copy} (a copy of {kept})" for copy, kept in copies.items()]
        lines[_MOST_NAMED:] = ["The table's `copies` has the rest."] if lines[_MOST_NAMED:] else []
        heading = f"Left out {len(copies):,} as copies of papers that have a row:"
        request.listener(Notice("\n  ".join([heading, *lines])))


def _choose_items(
    request: StudyRequest, selection: Selection, patterns: Sequence[str] | None
) -> list[str]:
    root, items = selection.root, selection.items
    # Saved results are a document only when they are named, and never because a glob matches.
    named = {root / pattern for pattern in patterns or ()}
    files = dict.fromkeys(split_item_name(name)[0] for name in items)
    saved = {file for file in files if root / file not in named and read_saved_rows(root / file)}
    names = [name for name in items if split_item_name(name)[0] not in saved]
    if patterns:
        return names
    # Beside papers, an export is mostly there to say which paper each is, and may hold thousands.
    records = [name for name in names if items[name]]
    names = [
        n
        for n in names
        if not items[n] and is_document(n) and not n.lower().endswith(BIBLIOGRAPHIES)
    ]
    if names and records:
        exports = ", ".join(dict.fromkeys(split_item_name(name)[0] for name in records))
        request.listener(Notice(f"For a row for each record of {exports}, name it in `files`."))
    return names or records


def fill_table(
    request: StudyRequest,
    columns: tuple[Column, ...],
    root: Path,
    names: Sequence[str],
    copies: dict[str, str],
    each: str,
    gone: Mapping[str, str] | None = None,
) -> Extraction:
    """Ask for the missing cells. Documents that are `gone` keep the rows of the versions given."""
    study = request.make_study("extract", [request.make_reader("extract")])
    keys = [column.key for column in columns]
    with study.open() as opened:
        versions = choose_versions(root, names, each, opened.kept) | dict(gone or {})
        opened.define(
            workspace=str(root),
            documents=versions,
            columns=list(map(_define, columns)),
            copies=copies,
            each=each,
        )
        kept, jobs = Cells(opened.kept.items(), each), {}
        for name, version in versions.items():
            found = kept.find(version, keys)
            if missing := tuple(c for c in columns if c.key not in found):
                job = Job(arm="", question=name, task=ExtractRow(name, missing, each))
                # The key names the job's cells, so that a run with other columns can find them.
                jobs["-".join([version, *(column.key for column in missing)])] = job
        if len(jobs) < len(names):
            done = f"{len(names) - len(jobs):,} {'documents' if each else 'rows'}"
            request.listener(Notice(f"`{study.plan.name}` has {done}, and {len(jobs):,} to go."))
        cells = Cells([*opened.kept.items(), *opened.complete(jobs, "documents").items()], each)
        later = load_later_answers(opened.stored)
        usage = sum_spending(
            answer for _, answer in [*opened.stored.load_answers(or_failed=True), *later]
        )
    rows: list[Row] = []
    for name, version in versions.items():
        found = cells.find(version, keys)
        rows += make_rows(name, version, [(column, found[column.key]) for column in columns], each)
    home = request.settings.home
    return Extraction(
        name=study.plan.name,
        columns=columns,
        rows=improve_rows(rows, columns, later),
        each=each,
        stored_name=study.stored_name,
        home=home,
        workspace=root,
        usage=usage,
        copies=copies,
    )


def _define(column: Column) -> dict[str, Any]:
    described = {"name": column.name, "description": column.description, "key": column.key}
    return described | {"type": encode_output(column.output)}
