"""How a table was pooled, stored with it so that a report can pool its present cells again."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from research_assistant.store.marks import Mark
from research_assistant.studies.edits import make_digest
from research_assistant.studies.extraction.table import Extraction

_POOLING = "pooling"


def encode_pooling(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """`pool`'s arguments as plain JSON."""
    text = json.dumps(arguments, default=lambda v: list(v) if isinstance(v, Collection) else str(v))
    return dict(json.loads(text))


def save_pooling(table: Extraction, arguments: Mapping[str, Any], cells: Sequence[str]) -> None:
    """Store `pool`'s arguments, in place of those of any earlier pooling of one of these cells."""
    said = {"arguments": encode_pooling(arguments), "cells": list(cells)}
    new = Mark(item=(_POOLING, make_digest(json.dumps(said["arguments"]))), value=said)
    earlier = [mark for mark in _load(table) if set(mark.value["cells"]) & set(cells)]
    if [mark.value for mark in earlier] != [said]:
        table.marks.remove(*(mark.item for mark in earlier))
        table.marks.add(new)


def load_poolings(table: Extraction) -> list[dict[str, Any]]:
    """The arguments of each stored pooling whose columns the table still has."""
    stored = [mark.value["arguments"] for mark in _load(table)]
    names = set(table.to_frame().columns if stored else ())
    return [
        each
        for each in stored
        if names.issuperset(
            n for k in ("events", "mean", "sd", "n", "where") for n in each.get(k, ())
        )
    ]


def remove_pooling(table: Extraction, arguments: Mapping[str, Any]) -> None:
    """Leave a stored pooling out of later reports."""
    table.marks.remove(*(m.item for m in _load(table) if m.value["arguments"] == arguments))


def _load(table: Extraction) -> list[Mark]:
    return [mark for item, mark in table.marks.load().items() if item[0] == _POOLING]
