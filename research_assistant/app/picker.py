"""The list of documents to tick, which the forms for a table and a report share."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from flask import request

from research_assistant.app.web import site
from research_assistant.display.translation import translate
from research_assistant.errors import SettingsError
from research_assistant.library.cache import read_stamp
from research_assistant.library.index import Index
from research_assistant.library.items import load_export
from research_assistant.studies.arguments import is_document
from research_assistant.studies.questions.copies import list_hidden_files


@dataclass(frozen=True)
class Offer:
    """A file that can be ticked."""

    name: str
    title: str
    records: int
    """How many it has, if it is an export."""


def list_offers() -> dict[str, list[Offer]]:
    """The documents by folder. Titles come from the index as it is, so no paper is parsed."""
    if not (root := site.settings.workspace):
        return {}
    titles, folders = _read_titles(root), defaultdict(list)
    for name in _list_documents():
        records = len(load_export(root / name).records)
        folders[name.rpartition("/")[0]].append(Offer(name, titles.get(name, ""), records))
    return dict(folders)


def read_picked() -> list[str] | None:
    """The documents that a form has ticked; None for all of them."""
    form = request.form
    if "all" in form:
        return None
    ticked = {name for key in form if key.startswith("file") for name in form.getlist(key)}
    names, folders = _list_documents(), set(form.getlist("folder"))
    # The library takes a name that no file has for a glob, which might match another file.
    if gone := ticked.difference(names):
        raise SettingsError(translate("“{name}” is no longer there.", name=min(gone)))
    return [name for name in names if name in ticked or name.rpartition("/")[0] in folders]


def _list_documents() -> list[str]:
    if not (workspace := site.resources.workspace(site.settings)):
        return []
    root = workspace.root
    hidden = {p.relative_to(root).as_posix() for p in list_hidden_files(site.settings.home, root)}
    return [name for name in workspace.files() if is_document(name) and name not in hidden]


def _read_titles(root: Path) -> dict[str, str]:
    index = Index(site.settings.home, root)
    entries = index.select() if index.path.exists() else ()
    return {e.name: e.identity.title for e in entries if e.stamp == read_stamp(root / e.name)}
