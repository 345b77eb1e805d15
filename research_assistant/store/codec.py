"""Answers as JSON. A field that an older release did not write takes its default."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from research_assistant.results import (
    Answer,
    Check,
    FileVersion,
    NotebookCell,
    Origin,
    Source,
    Step,
    Usage,
)
from research_assistant.store.typed_values import as_json, describe_classes, restore_value


def encode(answer: Answer, home: Path) -> str:
    """An answer as JSON. Its files are relative to `home`, so that the folder can be moved."""
    parts = {
        "steps": list(map(vars, answer.steps)),
        "sources": list(map(vars, answer.sources)),
        "checks": [vars(c) | {"source": c.source and c.source.number} for c in answer.checks],
        "artifacts": [_make_relative(path, home) for path in answer.artifacts],
        "value": as_json(answer.value),
        "value_classes": describe_classes(answer.value),
        "usage": vars(answer.usage),
        "origin": _encode_origin(answer.origin, home),
    }
    own = {name: getattr(answer, name) for name in Answer.__dataclass_fields__}
    return json.dumps(own | parts, default=str)


def decode(text: str, home: Path) -> Answer:
    fields = json.loads(text)
    sources = tuple(decode_source(source) for source in fields["sources"])
    numbered = {source.number: source for source in sources}
    checks = (check | {"source": numbered.get(check["source"])} for check in fields["checks"])
    parts = {
        "checks": tuple(Check(**check) for check in checks),
        "steps": tuple(Step(**step) for step in fields["steps"]),
        "sources": sources,
        "value": restore_value(fields.get("value"), fields.pop("value_classes", None)),
        "artifacts": tuple(home / name for name in fields["artifacts"]),
        "usage": Usage(**fields["usage"]),
        "origin": _decode_origin(fields.get("origin", {}), home),
    }
    return Answer(**(fields | parts))


def decode_source(fields: dict[str, Any]) -> Source:
    return replace(Source(**fields), authors=tuple(fields.get("authors", ())))


def link_cells(answers: Iterable[Answer]) -> list[Answer]:
    """A thread's stored answers, each with the code that earlier ones ran in its kernel."""
    linked: list[Answer] = []
    earlier: dict[int, list[NotebookCell]] = {}
    for answer in answers:
        linked.append(add_earlier_cells(answer, earlier))
    return linked


def add_earlier_cells(answer: Answer, earlier: dict[int, list[NotebookCell]]) -> Answer:
    """The answer with the `earlier` code of its kernel, to which its own is then added."""
    own = [cell for cell in answer.origin.cells if cell.language == "python"]
    before = tuple(earlier.get(own[0].kernel, ())) if own else ()
    for cell in own:
        earlier.setdefault(cell.kernel, []).append(cell)
    origin = replace(answer.origin, earlier_cells=before) if before else None
    return replace(answer, origin=origin) if origin else answer


def _make_relative(path: Path, home: Path) -> str:
    return (path.relative_to(home) if path.is_relative_to(home) else path).as_posix()


def _encode_origin(origin: Origin, home: Path) -> dict[str, Any]:
    def encode_files(holder: Origin | NotebookCell) -> dict[str, Any]:
        return {"files": {name: vars(version) for name, version in holder.files.items()}}

    folders = {"inputs": origin.inputs, "kept": origin.kept}
    return {
        **vars(origin),
        **{name: _make_relative(Path(folder), home) for name, folder in folders.items() if folder},
        **encode_files(origin),
        "cells": [vars(cell) | encode_files(cell) for cell in origin.cells],
        "earlier_cells": (),
        "earlier_steps": list(map(vars, origin.earlier_steps)),
        "replaced_usage": vars(origin.replaced_usage),
    }


def _decode_origin(fields: dict[str, Any], home: Path) -> Origin:
    def decode_files(holder: dict[str, Any]) -> dict[str, Any]:
        return {"files": {n: FileVersion(**each) for n, each in holder.get("files", {}).items()}}

    cells = (NotebookCell(**cell | decode_files(cell)) for cell in fields.get("cells", ()))
    parts = {
        **{name: str(home / fields[name]) for name in ("inputs", "kept") if fields.get(name)},
        **decode_files(fields),
        "cells": tuple(cells),
        "earlier_cells": (),
        "frames": tuple(fields.get("frames", ())),
        "earlier_steps": tuple(Step(**step) for step in fields.get("earlier_steps", ())),
        "replaced_usage": Usage(**fields.get("replaced_usage", {})),
    }
    return Origin(**(fields | parts))
