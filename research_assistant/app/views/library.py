"""The library: the workspace's documents, which paper each is, a search, and adding more."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from flask import Blueprint, Response, abort, render_template, request, url_for
from werkzeug.datastructures import FileStorage

from research_assistant.app.site import NO_SERVERS
from research_assistant.app.web import go, paginate, site
from research_assistant.app.work import Work
from research_assistant.display.translation import translate
from research_assistant.errors import SettingsError
from research_assistant.library.cache import read_stamp
from research_assistant.library.sentences import join_sentences, rank_sentences
from research_assistant.library.terms import MAX_QUERY_CHARS, find_matches, find_phrases
from research_assistant.results import Source
from research_assistant.stamps import hash_content
from research_assistant.studies.rows import to_plain
from research_assistant.workspace import Workspace

pages = Blueprint("library", __name__, url_prefix="/library")

_KEY = "library"
_WAIT_SECONDS = 2.0
_RESULTS, _RESULTS_A_DOCUMENT, _SENTENCES = 20, 2, 3


@dataclass(frozen=True)
class Listing:
    """The rows of `library()`, and the state of the files that they were read from."""

    rows: list[dict[str, Any]]
    stamps: dict[str, str]


@pages.get("")
def show() -> str:
    if not (workspace := site.resources.workspace(site.settings)):
        return render_template("library.html", has_workspace=False)
    work, listing = _list_documents(workspace)
    query = request.args.get("query", "").strip()[:MAX_QUERY_CHARS]
    library = site.resources.library(site.settings)
    found = None
    if library and listing and any(map(str.isalnum, query)):
        found = library.find(query, _RESULTS, None, _RESULTS_A_DOCUMENT)
    rows = listing.rows if listing else []
    # A file with a problem and no pages could not be read at all.
    rows = sorted(rows, key=lambda row: 1 + bool(row["pages"]) if row["problem"] else 3)
    return render_template(
        "library.html",
        has_workspace=True,
        work=work,
        listing=listing,
        page=paginate(rows),
        troubled=sum(bool(row["problem"]) for row in rows),
        query=query,
        words=find_phrases(query),
        results=found and [(source, _cut_excerpt(source, query)) for source in found.sources],
        gaps=found.gaps if found else (),
    )


@pages.post("/add")
def add() -> Response:
    """Copy files into the workspace. None is replaced, and a clash refuses them all."""
    workspace = site.resources.workspace(site.settings) or abort(404)
    uploads = [each for field in ("files", "folder") for each in request.files.getlist(field)]
    if not (uploads := list(filter(None, uploads))):
        raise SettingsError(translate("Choose some files or a folder first."))
    try:
        new = dict(_place_uploads(workspace, uploads))
        for path, upload in new.items():
            _write_new(path, upload)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        said = translate("Not every file could be added: {cause}.", cause=cause)
        raise SettingsError(said) from None
    return go(url_for(".show", added=len(new)))


def _list_documents(workspace: Workspace) -> tuple[Work, Listing | None]:
    """The work of reading the documents, and its result unless a file has changed since."""
    make_assistant = site.make_assistant

    def read_stamps() -> dict[str, str]:
        return {name: read_stamp(workspace.root / name) for name in workspace.files()}

    def read(work: Work) -> Listing:
        stamps = read_stamps()
        with make_assistant(work.listen, **NO_SERVERS) as assistant:
            assistant.index()
            return Listing(to_plain(assistant.library().to_dict("records")), stamps)

    work = site.works.get(_KEY)
    if not work or (work.result and work.result.stamps != read_stamps()):
        wait([(work := site.works.start(_KEY, read)).future], _WAIT_SECONDS)
    return work, work.result


def _cut_excerpt(source: Source, query: str) -> str:
    """The passage's best sentences: those with the query's words, if any has them."""
    ranked, words = rank_sentences([source], query, 0), find_phrases(query)
    matching = [sentence for sentence in ranked if find_matches(sentence.text, words)]
    best = (matching or ranked)[:_SENTENCES]
    return join_sentences(source.text, {each for one in best for each in one.with_context})


def _place_uploads(
    workspace: Workspace, uploads: Sequence[FileStorage]
) -> Iterator[tuple[Path, FileStorage]]:
    """Where each upload goes, less hidden files and those that are there already."""
    digests: dict[Path, str] = {}
    for upload in uploads:
        name = PurePosixPath(str(upload.filename).replace("\\", "/"))
        if any(part.startswith(".") for part in name.parts):
            continue
        path = workspace.root / name
        nearest = next(each for each in (path, *path.parents) if each.is_symlink() or each.exists())
        own = hashlib.file_digest(upload.stream, "sha256").hexdigest()  # type: ignore[call-overload]
        if is_visible := workspace.locate(nearest):
            if path.is_file():
                digests[path] = hash_content(path)
            elif nearest != path and path not in digests:
                digests[path] = own
                yield path, upload
        if not is_visible or digests.get(path) != own:
            raise SettingsError(
                translate(
                    "Another file is named “{name}”, so nothing was added. Rename one.", name=name
                )
            )


def _write_new(path: Path, upload: FileStorage) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    upload.stream.seek(0)
    file = path.open("xb")
    try:
        with file:
            shutil.copyfileobj(upload.stream, file)
    except OSError:
        path.unlink()
        raise
