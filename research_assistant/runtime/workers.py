"""Workers: they answer a study's questions, each in a session of its own, from many threads."""

import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from research_assistant import provenance
from research_assistant.agents.conversation import Conversation
from research_assistant.agents.output import OutputType
from research_assistant.agents.turn import TurnInput
from research_assistant.events import Listener, ignore
from research_assistant.results import Answer, format_now
from research_assistant.runtime.arm import Arm, ArmSettings
from research_assistant.runtime.outside.arm import OutsideArm
from research_assistant.runtime.outside.parts import hash_agent
from research_assistant.runtime.resources import Resources
from research_assistant.runtime.row_inputs import RowInputs
from research_assistant.runtime.session import Session
from research_assistant.settings import read_environment
from research_assistant.tools.base import ToolContext
from research_assistant.tools.python.frames import Frame
from research_assistant.tools.versions import Digests, Versions

_MOST_DATABASES = 32
"""How many of the rows' databases keep their schema in memory. None keeps a connection."""


class Ask(Protocol):
    """Puts one question, in a session of its own, to the job's arm or to another by name."""

    def __call__(self, asked: TurnInput, arm_name: str | None = None) -> Answer: ...


@dataclass(frozen=True, kw_only=True)
class Job:
    """One question for one arm."""

    arm: str
    question: str
    repeat: int = 0
    occurrence: int = 0
    """How often the same question comes earlier in the study."""
    inputs: RowInputs = field(default_factory=RowInputs)
    output: OutputType | None = None
    task: Callable[[Arm, Ask], Answer] | None = None
    """What a worker does in place of just asking, such as choosing passages first."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that workers need to set a study up, as plain values that can be sent to a cluster."""

    kind: str
    """"batch", "compare", "judge", "extract", "report" or "suggest"."""
    name: str
    arms: tuple[ArmSettings, ...]
    environment: Mapping[str, str] = field(repr=False)
    frames: Mapping[str, Frame]
    hidden: frozenset[Path] = frozenset()
    """Files that the tools must not see, as they hold the answers."""
    date: date = field(default_factory=date.today)


@dataclass(frozen=True, kw_only=True)
class Resolved:
    """The model, style and database that an arm got, which are known once its model is open."""

    model: str
    style: str
    slots: int
    embedded: bool
    database: str | None
    """The name of the workspace's database, where none was given and it has only one."""
    uses_tools: bool = True


class Workers:
    """The workers in this process. `ClusterWorkers` has the same methods."""

    def __init__(self, plan: Plan, listener: Listener) -> None:
        self._plan = plan
        self._open_on = lru_cache(_MOST_DATABASES)(self._open_on_database)
        self._resources = Resources(
            listener,
            environment={**read_environment(), **plan.environment},
            hidden=plan.hidden,
            study_date=plan.date,
        )
        self._resources.frames.update(plan.frames)
        with self._resources.close_on_error():
            self._arms = {arm.name: Arm(arm, self._resources) for arm in plan.arms if not arm.agent}
            self._outside = {a.name: OutsideArm(a, self._resources) for a in plan.arms if a.agent}
            settings = plan.arms[0].settings  # A replay reads no input, so it has no versions.
            self._digests = digests = None if settings.replay else Digests(settings.home)
            self._versions = {a.name: self._open_versions(a, digests) for a in plan.arms if digests}

    def resolve(self, name: str) -> Resolved:
        if own := self._outside.get(name):  # One slot, as the agent may not be thread-safe.
            return Resolved(model="", style=own.style, slots=1, embedded=False, database=None)
        arm = self._arms[name]
        unused = arm.settings.replay or not arm.style().uses_tools or not arm.database
        found = {} if unused else self._resources.find_databases(arm.settings)
        return Resolved(
            model=arm.model.name,
            style=arm.style().name,
            slots=arm.model.slots,
            embedded=arm.model.embedded,
            database=next(iter(found)) if len(found) == 1 else None,
            uses_tools=arm.style().uses_tools,
        )

    def answer(self, job: Job, outputs: Path) -> Answer:
        """The job's answer, with the version of each input that it was made from."""
        arm, inputs = self._find_arm(job.arm, job.inputs.database)
        if arm and not arm.style().uses_tools:
            job = replace(job, inputs=replace(job.inputs, files=()))
        if not inputs:
            return self._answer(job, arm, outputs)
        with provenance.track(lambda name: inputs.read(job.inputs.locate(name))) as versions:
            for path in job.inputs.files:
                provenance.note_input("upload", Path(path).name)
            if self._plan.kind == "compare" and arm and arm.style().uses_tools:
                provenance.note_input("outline")
            if self._outside and (not arm or arm.style().uses_tools):
                provenance.note_input("data")  # What an outside agent reads cannot be seen.
            if not arm:
                provenance.note_input("agent", job.arm)
            answer = self._answer(job, arm, outputs)
            for name in inputs.tools.keys() & {step.tool for step in answer.steps}:
                provenance.note_input("tool", name)
        origin = replace(answer.origin, versions=versions)
        return replace(answer, origin=origin, finished_at=answer.finished_at or format_now())

    def read_versions(
        self, arm: str, inputs: Collection[str], database: str = ""
    ) -> dict[str, str]:
        """The versions that an arm's inputs have now. `database` is a row's own."""
        if not (versions := self._find_arm(arm, database)[1]):
            return {}
        versions.expire()
        return {name: versions.read(name) for name in inputs}

    def _find_arm(self, name: str, database: str) -> tuple[Arm | None, Versions | None]:
        if database:
            return self._open_on(name, database)
        return self._arms.get(name), self._versions.get(name)

    def _open_on_database(self, name: str, database: str) -> tuple[Arm, Versions]:
        arm = self._arms[name].with_database(database)
        return arm, self._versions[name].with_database(arm.database)

    def _open_versions(self, given: ArmSettings, digests: Digests) -> Versions:
        resources, settings = self._resources, given.settings
        arm = self._arms.get(given.name)
        database = arm.database if arm else resources.database(settings)
        tools = arm.make_added_tools(ToolContext(workspace=None, outputs=Path())) if arm else []
        agent = "" if arm else hash_agent(given.agent)
        return Versions(resources.workspace(settings), database, tools, digests, agent)

    def _answer(self, job: Job, arm: Arm | None, outputs: Path) -> Answer:
        study = {"kind": self._plan.kind, "study": self._plan.name}
        place = study | {
            "repeat": job.repeat,
            "occurrence": job.occurrence,
            "inputs": job.inputs.key,
        }
        if outside := self._outside.get(job.arm):
            return outside.answer(job.question, job.output, outputs, **place)
        assert arm

        def ask(asked: TurnInput, arm_name: str | None = None) -> Answer:
            session = Session(
                self._arms[arm_name] if arm_name else arm, Conversation(), outputs, **place
            )
            with closing(session):
                return session.answer(replace(asked, listener=ignore))

        if job.task:
            return job.task(arm, ask)
        try:
            return ask(TurnInput(job.question, files=job.inputs.files, output=job.output))
        finally:  # The answer has its own copies of the files.
            shutil.rmtree(arm.get_inputs_folder(outputs), ignore_errors=True)

    def close(self) -> None:
        if self._digests:
            self._digests.save()
        self._resources.close()
