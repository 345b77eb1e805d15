"""Answers as JSON. A field that an older release did not write takes its default."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from research_assistant.results import Answer, Check, Origin, Source, Step, Usage
from research_assistant.store.typed_values import as_json, describe_classes, restore_value


def encode(answer: Answer, home: Path) -> str:
    """An answer as JSON. Artifacts are relative to `home`, so that the folder can be moved."""
    artifacts = [
        (path.relative_to(home) if path.is_relative_to(home) else path).as_posix()
        for path in answer.artifacts
    ]
    origin = answer.origin
    parts = {
        "steps": list(map(vars, answer.steps)),
        "sources": list(map(vars, answer.sources)),
        "checks": [vars(c) | {"source": c.source and c.source.number} for c in answer.checks],
        "artifacts": artifacts,
        "value": as_json(answer.value),
        "value_classes": describe_classes(answer.value),
        "usage": vars(answer.usage),
        "origin": vars(origin)
        | {
            "earlier_steps": list(map(vars, origin.earlier_steps)),
            "replaced_usage": vars(origin.replaced_usage),
        },
    }
    return json.dumps(vars(answer) | parts, default=str)


def decode(text: str, home: Path) -> Answer:
    fields = json.loads(text)
    sources = tuple(decode_source(source) for source in fields["sources"])
    numbered = {source.number: source for source in sources}
    checks = (check | {"source": numbered.get(check["source"])} for check in fields["checks"])
    origin = fields.get("origin", {})
    origin["frames"] = tuple(origin.get("frames", ()))
    origin["earlier_steps"] = tuple(Step(**step) for step in origin.get("earlier_steps", ()))
    origin["replaced_usage"] = Usage(**origin.get("replaced_usage", {}))
    parts = {
        "checks": tuple(Check(**check) for check in checks),
        "steps": tuple(Step(**step) for step in fields["steps"]),
        "sources": sources,
        "value": restore_value(fields.get("value"), fields.pop("value_classes", None)),
        "artifacts": tuple(home / name for name in fields["artifacts"]),
        "usage": Usage(**fields["usage"]),
        "origin": Origin(**origin),
    }
    return Answer(**(fields | parts))


def decode_source(fields: dict[str, Any]) -> Source:
    return replace(Source(**fields), authors=tuple(fields.get("authors", ())))
