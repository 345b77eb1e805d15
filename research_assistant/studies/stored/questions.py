"""A study's questions as JSON, with the user's own columns."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from typing import Any

from research_assistant.redaction import redact_all
from research_assistant.studies.runs import Question
from research_assistant.studies.stored.values import decode_value, encode_value


def encode_questions(questions: Iterable[Question], secrets: Collection[str]) -> list[Any]:
    """The questions. One that had a key in it says that it is `masked`."""
    rows = []
    for question in questions:
        row = {each.name: encode_value(getattr(question, each.name)) for each in fields(question)}
        safe = redact_all(row, list(secrets))
        is_masked = any(safe[name] != row[name] for name in row if name != "columns")
        rows.append(safe | {"masked": True} if is_masked else safe)
    return rows


def decode_questions(rows: Iterable[Mapping[str, Any]]) -> tuple[Question, ...]:
    return tuple(
        Question(**{name: decode_value(part) for name, part in row.items() if name != "masked"})
        for row in rows
    )
