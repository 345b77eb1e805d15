"""What the views share in reading a request and writing a response."""

import io
import math
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Generic, TypeVar, cast
from urllib.parse import urlencode

from flask import Response, current_app, jsonify, request, send_file
from werkzeug.local import LocalProxy

from research_assistant.app.site import Site
from research_assistant.display.translation import translate
from research_assistant.errors import SettingsError

T = TypeVar("T")

site = cast(Site, LocalProxy(lambda: current_app.extensions["site"]))
"""The running server's `Site`. Only a request can use it: pass a job what it needs."""


def go(address: str = "", *, reload: bool = False) -> Response:
    """The reply to a form: where the browser goes next. With no address, it redraws in place."""
    return jsonify(go=address, reload=reload)


def link_here(**changes: object) -> str:
    """The present address, with some arguments changed, or removed by None."""
    arguments = {**request.args, "token": None, **changes}
    return f"{request.path}?{urlencode({k: v for k, v in arguments.items() if v is not None})}"


def read_text(field: str) -> str:
    """What was typed into a form's field. Browsers send each line break as two characters."""
    return request.form.get(field, "").replace("\r\n", "\n").strip()


@dataclass(frozen=True)
class Page(Generic[T]):
    """One page of a long list."""

    items: Sequence[T]
    number: int
    pages: int
    start: int
    """How many items come before it."""
    total: int


def paginate(items: Sequence[T], size: int = 50) -> Page[T]:
    """The page that the address asks for."""
    pages = max(1, math.ceil(len(items) / size))
    number = min(max(1, request.args.get("page", 1, int)), pages)
    start = (number - 1) * size
    return Page(items[start : start + size], number, pages, start, len(items))


@contextmanager
def save_uploads(field: str) -> Iterator[list[Path]]:
    """A form's files, under their own names in a folder that lasts for the block."""
    with tempfile.TemporaryDirectory() as folder:
        paths: list[Path] = []
        for upload in filter(None, request.files.getlist(field)):
            name = PurePosixPath(str(upload.filename).replace("\\", "/")).name
            if (path := Path(folder, name)).is_file():
                said = translate("Two of the files are named “{name}”. Rename one.", name=name)
                raise SettingsError(said)
            try:
                upload.save(path)
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                said = translate("“{name}” cannot be saved: {cause}.", name=name, cause=cause)
                raise SettingsError(said) from None
            paths.append(path)
        yield paths


def send_download(content: bytes | Path, name: str) -> Response:
    """A file to save. It is sent as binary, so that a browser never runs it as a page."""
    body = io.BytesIO(content) if isinstance(content, bytes) else content
    response = send_file(body, "application/octet-stream", True, " ".join(name.split()))
    response.headers["Cache-Control"] = "no-store"
    return response


def send_saved(save: Callable[[Path], Any], title: str, suffix: str) -> Response:
    """What a result's `save` writes, as a download; zipped, if other files go beside it."""
    stem = "-".join(re.findall(r"\w+", title))[:60] or "download"
    if not re.fullmatch(r"\w+", suffix):
        raise SettingsError(translate("Choose one of the formats that are offered."))
    with tempfile.TemporaryDirectory() as folder:
        save(path := Path(folder, f"{stem}.{suffix}"))
        files = [each for each in Path(folder).rglob("*") if each.is_file()]
        if files == [path]:
            return send_download(path.read_bytes(), path.name)
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for file in files:
                archive.write(file, file.relative_to(folder))
        return send_download(packed.getvalue(), f"{stem}.zip")
