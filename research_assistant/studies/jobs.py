"""A study's units of work, and what it needs from whoever does them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Protocol

from research_assistant.events import Listener
from research_assistant.results import Answer
from research_assistant.settings import Settings
from research_assistant.agents.recording.file import Cue
from research_assistant.tools.python.frames import Frame

OWN = ""
"""The alias of the assistant's own model."""

Job = Cue
"""One run. What finds it in a recording also tells it from the other runs of its study."""


def key_of(job: Job) -> str:
    """Stored with each answer, so it must never change. A question's position is no part of it."""
    parts = [job.model, job.style, job.repeat, job.question, job.occurrence]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How a study's assistants differ from the one that started it."""

    models: Mapping[str, Any]
    """By alias, each as the `model` setting takes it."""
    hidden: frozenset[Path]
    today: date


@dataclass(frozen=True, kw_only=True)
class Resolved:
    """What a model's alias turned out to mean."""

    name: str
    auto_style: str
    slots: int
    embedded: bool


class Team(Protocol):
    """Answers a study's questions, each in a conversation of its own, from many threads."""

    def resolve(self, alias: str) -> Resolved: ...

    def answer(self, job: Job, outputs: Path) -> Answer: ...

    def close(self) -> None: ...


class Factory(Protocol):
    """Makes teams, here or on another machine."""

    @property
    def settings(self) -> Settings: ...

    @property
    def environment(self) -> Mapping[str, str]: ...

    @property
    def frames(self) -> Mapping[str, Frame]: ...

    def team(self, plan: Plan, listener: Listener) -> Team: ...

    def changed(self, **settings: Any) -> Factory: ...

    def for_travel(self) -> Factory:
        """Without the environment's keys, which each machine has for itself."""
