"""Assistants for a study: one conversation for each question, over shared resources."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from research_assistant.agents.conversation import Conversation
from research_assistant.agents.styles import AUTO, find_style
from research_assistant.events import Listener, ignore
from research_assistant.resources import Resources
from research_assistant.results import Answer
from research_assistant.session import Session
from research_assistant.settings import Settings, read_environment
from research_assistant.studies.jobs import Job, Plan, Resolved
from research_assistant.tools.python.frames import Frame

_NAMES_THE_MODEL = re.compile(
    r"MODEL_NAME|OPENAI_BASE_URL|(AZURE_)?OPENAI_(ENDPOINT|API_VERSION|\w*DEPLOYMENT_NAME)"
)


@dataclass(frozen=True)
class AssistantFactory:
    """Holds only values, so that it can be pickled."""

    settings: Settings
    environment: Mapping[str, str] = field(repr=False)
    frames: Mapping[str, Frame]

    def team(self, plan: Plan, listener: Listener) -> "LocalTeam":
        return LocalTeam(self, plan, listener)

    def changed(self, **settings: Any) -> Self:
        return replace(self, settings=self.settings.model_copy(update=settings))

    def for_travel(self) -> Self:
        shared = {k: v for k, v in self.environment.items() if _NAMES_THE_MODEL.fullmatch(k)}
        # The plan names the models.
        return replace(self.changed(model=None), environment=shared)


class LocalTeam:
    def __init__(self, factory: AssistantFactory, plan: Plan, listener: Listener) -> None:
        self._resources = Resources(
            factory.settings,
            listener,
            environment={**read_environment(), **factory.environment},
            hidden=plan.hidden,
            today=plan.today,
        )
        self._resources.frames.update(factory.frames)
        self._engines = {
            alias: self._resources.engine(model, alias=alias, shared=True)
            for alias, model in plan.models.items()
        }

    def resolve(self, alias: str) -> Resolved:
        model = self._engines[alias].model
        return Resolved(
            name=model.name,
            auto_style=find_style(AUTO, model).name,
            slots=model.slots,
            embedded=model.embedded,
        )

    def answer(self, job: Job, outputs: Path) -> Answer:
        session = Session(self._resources, self._engines[job.model], Conversation(), outputs, job)
        with closing(session):
            return session.executor(job.style).answer(job.question, ignore)

    def close(self) -> None:
        self._resources.close()
