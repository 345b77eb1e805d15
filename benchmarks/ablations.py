"""Guidance with one aid taken out, to measure what that aid is worth."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from research_assistant.agents.guidance import computing, documents, guide, parts, sources
from research_assistant.runtime.arm import Arm


def _changed(owner: Any, name: str, change: Callable[..., Any]) -> AbstractContextManager[Any]:
    """Pass what a function gives through `change`, with the function's arguments."""
    original = getattr(owner, name)
    return patch.object(owner, name, lambda *args: change(original(*args), *args))


def _as_typed(understood: parts.Understanding, jobs: Any, *_: Any) -> parts.Understanding:
    return parts.Understanding((replace(understood.parts[0], question=jobs.turn.question),))


AIDS: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    "parts": lambda: _changed(parts, "understand", _as_typed),
    "reranker": lambda: patch.object(Arm, "_reranker", lambda _: None),
    "one-paper": lambda: _changed(
        sources.Finder, "_documents", lambda found, *_: [replace(d, meant=()) for d in found]
    ),
    "second-search": lambda: patch.object(documents, "_SEARCHES", 1),
    "next-source": lambda: _changed(sources.Finder, "places", lambda places, *_: places[:1]),
    "values": lambda: patch.object(computing, "_contents", lambda *_: ""),
    "figure-check": lambda: patch("research_assistant.agents.guidance.findings._CHECKED", ()),
    "abstracts": lambda: patch.object(guide.documents, "summarise", documents.find_fact),
}


def without(aid: str) -> AbstractContextManager[Any]:
    if aid not in AIDS:
        raise SystemExit(f"There is no aid `{aid}`. Choose from: {', '.join(AIDS)}.")
    return AIDS[aid]()
