"""A file of model and tool traffic: a header, then one line of JSON for each finished question."""

import json
import os
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from research_assistant.errors import ReplayError, StoreError
from research_assistant.redaction import redact
from research_assistant.workspace import restrict_to_owner

Json = dict[str, Any]

VERSION = 3
_FORMAT = "research-assistant-recording"
_WRITING = threading.Lock()
_NO_MODEL: Json = {"context_tokens": 128_000, "auto_style": "tools"}
_NO_MODEL |= dict.fromkeys(("speaks_openai", "embedded", "small"), False)


@dataclass(frozen=True, kw_only=True)
class RunKey:
    """The key by which a question's line is found. The prompt's wording is no part of it."""

    kind: str = "ask"
    """"ask", "batch", "compare" or "judge"."""
    study: str = ""
    """Like `kind`, it only chooses between lines that are otherwise alike."""
    model: str = ""
    """As the caller named it."""
    style: str = ""
    repeat: int = 0
    question: str = ""
    inputs: str = ""
    """Tells apart the rows of a study that have other files or another database."""
    occurrence: int = 0
    """How often the same question came before it."""


class Recorder:
    """A recording, open for adding lines. It never removes one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._append(b"")
        restrict_to_owner(path)
        with _WRITING, path.open("r+b") as file:
            # Each version only adds fields, so an older file needs just its new number.
            header = file.readline()
            file.seek(0)
            file.write(re.sub(rb'"version": \d}', b'"version": %d}' % VERSION, header))

    def add(self, key: RunKey, traffic: Json, secrets: Iterable[str]) -> None:
        line = json.dumps({"cue": asdict(key), "version": VERSION, **traffic}, default=str)
        escaped = (json.dumps(secret)[1:-1] for secret in secrets)
        self._append(f"{redact(line, escaped)}\n".encode())

    def _append(self, data: bytes) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with _WRITING, open(self.path, "a+b", opener=partial(os.open, mode=0o600)) as file:
                if file.seek(0, os.SEEK_END) == 0:
                    opening = json.dumps({"format": _FORMAT, "version": VERSION}) + "\n"
                else:
                    _check_header(file, self.path)
                    file.seek(-1, os.SEEK_END)
                    opening = "" if file.read(1) == b"\n" else "\n"
                file.write(opening.encode() + data)
        except OSError as error:
            raise StoreError(
                f"Cannot record to `{self.path}`: {error.strerror}. Choose another `record`."
            ) from None


class Recording:
    """A recording, open for replay. Of two lines with one key, the later counts."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._offsets: dict[RunKey, dict[tuple[str, ...], int]] = {}
        self._models: dict[str, Json] = {}
        self._own: Json | None = None
        self.tools: dict[str, Json] = {}
        """The definitions of the tools that were on offer."""
        for place, line in self._read_lines():
            key = RunKey(**line["cue"])
            self._offsets.setdefault(_drop_place(key), {}).update(
                dict.fromkeys(_list_places(key), place)
            )
            if "answer" in line:  # An outside agent's run is recorded whole, with no traffic.
                continue
            model = line["model"] | {"alias": key.model}
            self._models[key.model] = model
            self._own = model if line["own_model"] or not self._own else self._own
            self.tools |= {tool["name"]: tool for tool in line["tools"]}

    def model(self, alias: str | None, *, own: bool) -> Json:
        """What is known of that model. The assistant's own need not be named."""
        named = (model for model in self._models.values() if model["name"] == alias)
        found = self._models.get(alias or "") or next(named, self._own if own else None)
        if found is None and own and self._offsets:  # Only outside agents were recorded.
            return _NO_MODEL | dict.fromkeys(("name", "alias"), alias or "local")
        if found is None:
            known = f"It has: {', '.join(self._models)}." if self._models else "It is empty."
            raise ReplayError(f"`{self.path.name}` has no model `{alias}`. {known}")
        return found

    def read_line(self, key: RunKey) -> Json:
        """One question's line, read from the file: only its offset is kept in memory."""
        places = self._offsets.get(_drop_place(key))
        if places is None:
            again = f", asked {key.occurrence + 1} times" if key.occurrence else ""
            again += ", with its row's files and database" if key.inputs else ""
            raise ReplayError(
                f"`{self.path.name}` does not have the question {key.question[:80]!r} (model "
                f"{key.model}, style {key.style}, repeat {key.repeat + 1}{again}). Ask it as it "
                "was recorded, or add it with `record`."
            )
        with self._open() as file:
            file.seek(next(places[where] for where in _list_places(key) if where in places))
            traffic: Json = json.loads(file.readline())
        return traffic

    def _read_lines(self) -> Iterator[tuple[int, Json]]:
        with self._open() as file:
            _check_header(file, self.path)
            place = file.tell()
            for line in file:
                # A process that is killed may leave half a line.
                if "cue" in (fields := _decode(line)):
                    yield place, fields
                place += len(line)

    def _open(self) -> BinaryIO:
        try:
            return self.path.open("rb")
        except OSError as error:
            raise ReplayError(
                f"Cannot replay `{self.path}`: {error.strerror}. Pass a file that `record` wrote."
            ) from None


def _drop_place(key: RunKey) -> RunKey:
    return replace(key, kind="", study="")


def _list_places(key: RunKey) -> list[tuple[str, ...]]:
    """Where it was asked, from the most exact to anywhere."""
    return [(key.kind, key.study), (key.kind,), ()]


def _check_header(file: BinaryIO, path: Path) -> None:
    file.seek(0)
    header = _decode(file.readline(1000))
    if header.get("format") != _FORMAT:
        raise StoreError(f"`{path}` is not a recording, and was left alone. Name another file.")
    if header["version"] > VERSION:
        raise StoreError(
            f"`{path}` was recorded by a newer release (version {header['version']}; this one "
            f"reads up to {VERSION}). Upgrade, or name another file."
        )


def _decode(line: bytes) -> Json:
    try:
        fields = json.loads(line)
    except ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}
