"""The items that a study's `files` mean: documents and the records of exports, each paper once."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from research_assistant.errors import SettingsError
from research_assistant.library.bibliography import Record
from research_assistant.library.catalogue import PAPERS
from research_assistant.library.items import load_export
from research_assistant.results import make_item_name, split_item_name
from research_assistant.runtime.resources import Resources
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.questions.copies import list_hidden_files

Items = dict[str, Record | None]
"""By name, an export's record, or None for a file."""


@dataclass(frozen=True)
class Selection:
    """The items that some patterns match."""

    root: Path
    items: Mapping[str, Record | None]
    problems: Mapping[str, str]
    """By export, the records that could not be read."""


def select_items(request: StudyRequest, patterns: Sequence[str] | None, feature: str) -> Selection:
    """Select the items that the patterns match, or all. An export gives its records."""
    named = [p for p in patterns or () if split_item_name(p)[1]]
    others = patterns and [pattern for pattern in patterns if pattern not in named]
    root, files = request.find_documents(others, feature)
    items, problems = Items(), dict[str, str]()
    for file in files:
        export = load_export(root / file)
        records = {make_item_name(file, label): r for label, r in export.records.items()}
        items |= records if records else dict.fromkeys([file])
        problems |= {file: export.problem} if export.problem else {}
    labels: dict[str, list[str]] = {}
    for pattern, label in map(split_item_name, named):
        labels.setdefault(pattern, []).append(label)
    for pattern, wanted in labels.items():
        file = request.find_documents([pattern], feature)[1][0]
        export = load_export(root / file)
        for label in wanted:
            if label not in export.records:
                raise SettingsError(
                    f"`files` has `{make_item_name(pattern, label)}`, but `{file}` has no such "
                    "record. `library()` lists their names."
                )
            items[make_item_name(file, label)] = export.records[label]
    return Selection(root, items, problems)


def find_copies_among(request: StudyRequest, root: Path, names: Sequence[str]) -> dict[str, str]:
    """For each of the items that is a copy of another of them, the one to read."""
    if sum(name.lower().endswith(PAPERS) or "#" in name for name in names) <= 1:
        return {}
    settings = request.settings.model_copy(update={"embeddings": None})
    hidden = frozenset(list_hidden_files(settings.home, root))
    with closing(
        Resources(request.listener, environment=request.environment, hidden=hidden)
    ) as resources:
        library = resources.library(settings)
        assert library
        return library.find_copies(names)
