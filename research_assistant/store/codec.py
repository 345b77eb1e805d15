"""Answers as JSON. A field that an older release did not write takes its default."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from research_assistant.results import Answer, Source, Step, Usage


def encode(answer: Answer, home: Path) -> str:
    """Artifacts are stored relative to `home`, so that the folder can be moved."""
    artifacts = [
        (path.relative_to(home) if path.is_relative_to(home) else path).as_posix()
        for path in answer.artifacts
    ]
    return json.dumps({**asdict(answer), "artifacts": artifacts}, default=str)


def decode(text: str, home: Path) -> Answer:
    fields = json.loads(text)
    parts = {
        "steps": tuple(Step(**step) for step in fields["steps"]),
        "sources": tuple(decode_source(source) for source in fields["sources"]),
        "artifacts": tuple(home / name for name in fields["artifacts"]),
        "usage": Usage(**fields["usage"]),
    }
    return Answer(**(fields | parts))


def decode_source(fields: dict[str, Any]) -> Source:
    return replace(Source(**fields), authors=tuple(fields.get("authors", ())))
