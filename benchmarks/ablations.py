"""Guidance with one aid taken out, to measure what that aid is worth."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from research_assistant.agents.guidance import (
    attempts,
    computing,
    documents,
    findings,
    guide,
    outlines,
    parts,
    sources,
)


def _changed(owner: Any, name: str, change: Callable[..., Any]) -> AbstractContextManager[Any]:
    """Pass what a function gives through `change`, with the function's arguments."""
    original = getattr(owner, name)
    return patch.object(owner, name, lambda *args: change(original(*args), *args))


def _as_typed(understood: parts.Understanding, jobs: Any, *_: Any) -> parts.Understanding:
    return parts.Understanding((replace(understood.parts[0], question=jobs.question),))


def _one_way(jobs: Any, way: attempts.Way, *_: Any) -> Any:
    return attempts.work_out(jobs, way)


AIDS: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    "parts": lambda: _changed(parts, "understand", _as_typed),
    "one-paper": lambda: _changed(
        sources.Finder, "_find_documents", lambda found, *_: [replace(d, meant=()) for d in found]
    ),
    "second-search": lambda: patch.object(documents, "_SEARCHES", 1),
    "next-source": lambda: _changed(sources.Finder, "places", lambda places, *_: places[:1]),
    "values": lambda: patch.object(outlines, "_write_contents", lambda *_: ""),
    "figure-check": lambda: patch.multiple(findings, _CHECKED=(), _ACRONYM=re.compile("(?!)")),
    "second-query": lambda: patch.object(computing, "work_out", _one_way),
    "abstracts": lambda: patch.object(guide.documents, "summarise", documents.find_fact),
}


def without(aid: str) -> AbstractContextManager[Any]:
    if aid not in AIDS:
        raise SystemExit(f"There is no aid `{aid}`. Choose from: {', '.join(AIDS)}.")
    return AIDS[aid]()
