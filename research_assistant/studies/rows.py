"""Results as rows of plain values, for a DataFrame or a file."""

import datetime
import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from research_assistant.evidence.doubts import count_claims, list_claims, list_doubts
from research_assistant.results import Answer, State, format_page, format_retraction
from research_assistant.studies.runs import Question

if TYPE_CHECKING:
    import pandas as pd

Rows = Sequence[Mapping[Any, Any]]
RENAMED = "_original"
"""The suffix for a user's heading that is also the name of a result column."""
TRAJECTORY = "trajectory"
"""The last key of a row in a saved `.jsonl`, which has its steps."""
RUN_COLUMNS = (
    *("arm", "repeat", "correct", "score", "failure", "judge_reply", "judge_unclear"),
    *("your_mark", "your_note", "marked_by", "marked_at", "scorer_correct"),
    *("outdated_mark", "outdated_note", "drawn", "mark_key"),
)
"""What a comparison's rows have besides `ANSWER_COLUMNS`."""


def make_answer_columns(answer: Answer) -> dict[str, Any]:
    """What a saved row says about one answer."""
    usage, claims = answer.usage, count_claims([answer])
    cited = [
        (f"[{source.number}] " if source.number else "")
        + source.locator
        + format_page(source)
        + format_retraction(source)
        for source in answer.sources
    ]
    return {
        "answer": answer.text,
        "status": answer.status,
        "error": answer.error,
        "sources": "\n".join(cited),
        "supported": claims["supported"] / claims.total() if claims else None,
        "unsupported": _list_claims(answer, "flagged"),
        "not_checked": _list_claims(answer, "not checked"),
        "check_notes": "\n".join(list_doubts(answer)),
        "steps": answer.step_count,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "tokens": usage.tokens,
        "cost": usage.cost,
        "seconds": round(answer.seconds, 3),
        "style": answer.style,
        "model": answer.model,
        "finished_at": answer.finished_at,
    }


def _list_claims(answer: Answer, state: State) -> str:
    return "\n".join(" ".join(c.text.split()) for c in list_claims(answer) if c.state == state)


def make_value_columns(answers: Sequence[Answer], typed: bool) -> list[dict[str, Any]]:
    """For each answer, if they are `typed`, its `value` and a column for each of its fields."""
    if not typed:
        return [{}] * len(answers)
    values = [to_fields(answer.value) for answer in answers]
    fields = list_headings([value for value in values if isinstance(value, dict)])
    taken = {"value", "id", "question", "expected", *RUN_COLUMNS, *ANSWER_COLUMNS}
    names = {field: f"value.{field}" if field in taken else str(field) for field in fields}
    return [
        {"value": value}
        | {name: value.get(key) if isinstance(value, dict) else None for key, name in names.items()}
        for value in values
    ]


def to_fields(value: Any) -> Any:
    """A typed value with each model or dataclass as a dict, and each enum as its value."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, list):
        return list(map(to_fields, value))
    if isinstance(value, BaseModel) or (is_dataclass(value) and not isinstance(value, type)):
        return {name: to_fields(item) for name, item in vars(value).items()}
    return value


def make_frame(rows: Rows, typed: Collection[str]) -> "pd.DataFrame":
    """The rows as a DataFrame. Whole numbers in `typed` columns stay whole beside missing ones."""
    import pandas as pd

    frame = pd.DataFrame(rows)
    for name in typed:
        values = [row[name] for row in rows]
        kinds = {type(value) for value in values} - {type(None)}
        if kinds in ({int}, {bool}):
            with suppress(OverflowError, TypeError):
                frame[name] = pd.array(values, "Int64" if kinds == {int} else "boolean")
    return frame


ANSWER_COLUMNS = tuple(make_answer_columns(Answer(question="", text="", status="answered")))


def is_saved_extraction(headings: Sequence[str]) -> bool:
    """Whether these are the headings of an extraction that `save` wrote."""
    return {"file", "status", "unsupported"} <= set(headings)


def merge_row(own: Mapping[Any, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    """The user's columns, then the results'. Where both have a name, the user's is renamed."""
    row = {}
    for heading, value in own.items():
        name = heading
        while name in ours or (name != heading and (name in own or name in row)):
            name += RENAMED
        row[name] = value
    return {**row, **ours}


def list_headings(rows: Collection[Mapping[Any, Any]]) -> list[Any]:
    """Every heading, in the order in which they first appear."""
    return list(dict.fromkeys(heading for row in rows for heading in row))


def to_native(value: Any) -> Any:
    """Python's own type for one of NumPy's, and None for every kind of missing value."""
    if isinstance(value, str):
        return str(value)
    kind = type(value)
    if kind.__module__ == "numpy":
        if kind.__name__ in ("datetime64", "timedelta64"):
            return None if str(value) == "NaT" else str(value)
        # Going through its text keeps a 32-bit 0.1 from becoming 0.10000000149.
        value = float(str(value)) if kind.__name__.startswith("float") else value.tolist()
    if kind.__name__ in ("NAType", "NaTType") or (isinstance(value, float) and math.isnan(value)):
        return None
    return value


def to_plain(value: Any) -> Any:
    """The value as strict JSON can hold it."""
    value = to_native(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, Mapping):
        return {str(key): to_plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(to_plain, value), key=str)
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def describe_question(question: Question) -> dict[str, Any]:
    """A question's id, text and expected answer, under the standard headings."""
    return {"id": question.id, "question": question.text, "expected": question.expected}
