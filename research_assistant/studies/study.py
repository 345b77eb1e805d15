"""A study: many questions put to one or more arms under a name, each answer saved as it comes."""

import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from research_assistant import waiting
from research_assistant.agents.output import InvalidValue, OutputType
from research_assistant.agents.sending import NO_REPLY
from research_assistant.agents.styles.registry import AUTO
from research_assistant.deadline import Deadline
from research_assistant.errors import ReplayError, ResearchAssistantError, StyleError
from research_assistant.events import Listener, Notice, Progress
from research_assistant.models.choose import local_spec
from research_assistant.results import Answer
from research_assistant.runtime.arm import ArmSettings
from research_assistant.runtime.cluster import ClusterWorkers
from research_assistant.runtime.workers import Job, Plan, Resolved, Workers
from research_assistant.settings import Settings
from research_assistant.store.database import Store
from research_assistant.store.private import private_files
from research_assistant.store.studies import FixedSettings, StoredStudy
from research_assistant.store.threads import folder_name
from research_assistant.studies.fixed_settings import (
    LIMITS,
    check_unchanged,
    describe_plan,
    has_hit,
    model_entry,
    raised_limits,
    term,
)
from research_assistant.workspace import prepare_home

_FOUND = "database in the workspace"
_LONGEST_FOLDER = 100
_TICK_SECONDS = 0.1
_STAGGER_SECONDS = 0.007
_WIND_DOWN_SECONDS = 10.0


@dataclass(frozen=True, kw_only=True)
class Study:
    """What `batch`, `compare`, `extract`, `report` and a judge's marking all run on."""

    plan: Plan
    settings: Settings
    """The assistant's own, which the arms depart from."""
    listener: Listener
    repeats: int = 1
    concurrency: int | None = None
    cluster: Any = None
    output: OutputType | None = None
    retry: Collection[str] = ()
    """The statuses of stored answers that are to be asked for again."""
    terms: Mapping[str, Any] = field(default_factory=dict)
    """More that must stay the same under this name."""

    @property
    def resumes(self) -> bool:
        """A replay starts afresh, but an extraction's questions depend on the cells that it has."""
        return not self.settings.replay or self.plan.kind == "extract"

    @property
    def stored_name(self) -> str:
        """A replay gives the file's answers, and leaves a live study of its name alone."""
        if not (recording := self.settings.replay):
            return self.plan.name
        version = f" from {file_digest(recording)[:8]}" if self.resumes else ""
        return f"{self.plan.name} (replayed{version})"

    def run(self, questions: Sequence[str]) -> dict[tuple[str, int], dict[str, Answer]]:
        """For each arm and repeat, the answers in order, by key. Stored ones are not asked for."""
        with self.open() as sitting:
            columns = self._jobs(questions, sitting.resolved)
            # Arms are interleaved, so that a slow spell of the server affects all equally. But the
            # embedded model would then have to read each arm's prompt again and again.
            embedded = any(arm.embedded for arm in sitting.resolved.values())
            groups = columns.values() if embedded else zip(*columns.values(), strict=True)
            answers = sitting.complete(dict(pair for group in groups for pair in group))
        return {name: {key: answers[key] for key, _ in pairs} for name, pairs in columns.items()}

    @contextmanager
    def open(self) -> Iterator["Sitting"]:
        """Take the name, check that the settings are as they were, and start the workers."""
        name, replays = self.plan.name, self.settings.replay is not None
        with closing(Store(prepare_home(self.settings.home))) as store:
            stored = StoredStudy(store, self.stored_name)
            with stored.locked():
                earlier = (None if replays else stored.fixed()) or FixedSettings(self.plan.date, {})
                schema = self.output and json.dumps(self.output.schema, default=str)
                fixed = describe_plan(self.plan, self.settings) | {"output": schema, **self.terms}
                check_unchanged(name, earlier.settings, fixed)
                with closing(self._workers(earlier, store)) as workers:
                    resolved = {arm.name: workers.resolve(arm.name) for arm in self.plan.arms}
                    fixed |= self._meanings(resolved)
                    check_unchanged(name, earlier.settings, fixed)
                    kept = self._still_good(stored, earlier.settings, fixed) if self.resumes else {}
                    stored.begin(FixedSettings(earlier.date, earlier.settings | fixed))
                    yield Sitting(self, workers, stored, resolved, kept)

    def _meanings(self, resolved: Mapping[str, Resolved]) -> dict[str, Any]:
        """What the settings turned out to mean."""
        fixed = {}
        for arm in self.plan.arms:
            found = resolved[arm.name]
            fixed[model_entry(arm.alias)] = found.model
            fixed |= {term(_FOUND, arm): found.database} if found.database else {}
            fixed |= {"style": found.style} if self.plan.kind == "batch" else {}
        return fixed

    def _still_good(
        self, stored: StoredStudy, earlier: Mapping[str, Any], now: Mapping[str, Any]
    ) -> dict[str, Answer]:
        """The stored answers, less those of an outage, of a limit since raised, or to `retry`."""
        raised, kept = raised_limits(earlier, now), {}
        limits = [
            (_key_prefix(arm), limit, raised[term(limit, arm)])
            for arm in self.plan.arms
            for limit in LIMITS
            if term(limit, arm) in raised
        ]
        for key, answer in list(stored.finished()):
            if any(key.startswith(own) and has_hit(answer, name, was) for own, name, was in limits):
                stored.keep(key, answer, finished=False)  # The old limit is about to be forgotten.
            elif not (answer.status in self.retry or _is_outage(answer)):
                kept[key] = answer
        return kept

    def _jobs(
        self, questions: Sequence[str], resolved: Mapping[str, Resolved]
    ) -> dict[tuple[str, int], list[tuple[str, Job]]]:
        """For each arm and repeat, its jobs, each with the key that its answer is stored under."""
        columns: dict[tuple[str, int], list[tuple[str, Job]]] = {}
        for arm in self.plan.arms:
            new_job, prefix = partial(Job, arm=arm.name, output=self.output), _key_prefix(arm)
            for repeat in range(self.repeats):
                seen: Counter[str] = Counter()
                column = columns[arm.name, repeat] = []
                for text in questions:
                    # Stores hold these keys, so they must never change.
                    key = digest(arm.alias, resolved[arm.name].style, repeat, text, seen[text])
                    job = new_job(question=text, repeat=repeat, occurrence=seen[text])
                    column.append((prefix + key, job))
                    seen[text] += 1
        return columns

    def _workers(self, earlier: FixedSettings, store: Store) -> Workers | ClusterWorkers:
        plan = replace(
            self.plan,
            arms=tuple(self._pinned(arm, earlier.settings) for arm in self.plan.arms),
            hidden=self.plan.hidden | private_files(store),
            date=earlier.date,
        )
        if self.cluster is None:
            return Workers(plan, self.listener)
        return ClusterWorkers(plan, self.cluster, self.listener)

    def _pinned(self, arm: ArmSettings, earlier: Mapping[str, Any]) -> ArmSettings:
        """The workspace's database, "local" and "auto" keep the meaning they had at the start."""
        spec, was = local_spec(arm.settings, self.plan.environment), {}
        model, style = earlier.get(model_entry(arm.alias), ""), earlier.get("style")
        if spec == "" and model.startswith("local:") and "/" in model:
            was["model"] = model
        if spec is not None and arm.settings.style == AUTO and style in ("tools", "react"):
            was["style"] = style
        found = earlier.get(term(_FOUND, arm))
        if found and arm.settings.workspace and not arm.settings.database:
            was["database"] = str(arm.settings.workspace / found)
        return replace(arm, settings=arm.settings.model_copy(update=was), pinned="model" in was)


def digest(*parts: Any) -> str:
    """A key for the store."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    """A digest of a file's content. Empty if it cannot be read: whatever reads it will say why."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def _key_prefix(arm: ArmSettings) -> str:
    return f"{digest(arm.alias)[:8]}-" if arm.is_named else ""


def _is_outage(answer: Answer) -> bool:
    silent = not answer.usage.requests or NO_REPLY in (answer.error or "")
    return answer.status == "timeout" and silent


@dataclass
class Sitting:
    """One run of a study, from what is stored to the last answer."""

    study: Study
    workers: Workers | ClusterWorkers
    stored: StoredStudy
    resolved: Mapping[str, Resolved]
    kept: Mapping[str, Answer]
    """The stored answers that still count, by their keys, the oldest first."""
    answers: dict[str, Answer] = field(default_factory=dict)
    _uncounted: list[Answer] = field(default_factory=list)

    def complete(self, jobs: Mapping[str, Job], unit: str = "answers") -> dict[str, Answer]:
        """Each job's answer. Those that are not kept are asked for, and saved as they come."""
        study, kept = self.study, self.kept
        self.answers = {key: _typed(kept[key], job) for key, job in jobs.items() if key in kept}
        missing = [pair for pair in jobs.items() if pair[0] not in self.answers]
        if self.answers:
            self._announce(len(missing))
        slots = min(arm.slots for arm in self.resolved.values())
        report = self._reporter(len(jobs), unit)
        try:
            _run_all(missing, self._do, study.concurrency or slots, lambda: report(False))
        except ReplayError:
            raise
        except ResearchAssistantError as error:
            raise type(error)(f"{error} {self._how_to_go_on(len(jobs))}") from None
        except KeyboardInterrupt:
            study.listener(Notice(f"Stopped. {self._how_to_go_on(len(jobs))}"))
            raise
        finally:
            report(True)
        return self.answers

    def _do(self, key: str, job: Job) -> None:
        study, arm = self.study, self.resolved[job.arm]
        folder = f"{study.plan.kind}-{folder_name(self.stored.name)}"
        outputs = study.settings.home / "outputs" / folder / key[:_LONGEST_FOLDER]
        if outputs.exists():  # An attempt that failed must not help the next.
            shutil.rmtree(outputs, ignore_errors=True)
        try:
            answer = self.workers.answer(job, outputs)
            answer = answer if study.cluster is None else _typed(answer, job)
        except StyleError as error:
            if len(self.resolved) == 1:
                raise
            study.listener(Notice(f"Every run of `{arm.style}` will count as wrong. {error}"))
            answer = _failure(job, arm, str(error))
        except (ResearchAssistantError, waiting.Expired):
            raise
        except Exception as error:
            answer = _failure(job, arm, f"{type(error).__name__}: {error}")
        self.stored.keep(key, answer)
        self.answers[key] = answer
        self._uncounted.append(answer)

    def _announce(self, missing: int) -> None:
        name = self.study.plan.name
        text = f"`{name}` has {len(self.answers):,} answers, and {missing:,} to go."
        if self.study.settings.record:
            text += " Those that it has are not recorded again."
        self.study.listener(Notice(text))

    def _how_to_go_on(self, total: int) -> str:
        kept = f"{len(self.answers):,} of {total:,} answers are saved"
        return f"{kept}: run it again with the name `{self.study.plan.name}` to go on."

    def _reporter(self, total: int, unit: str) -> Callable[[bool], None]:
        self._uncounted = list(self.answers.values())
        failed, cost = 0, 0.0

        def report(finished: bool) -> None:
            nonlocal failed, cost
            while self._uncounted:
                answer = self._uncounted.pop()
                failed += answer.status != "answered"
                cost += answer.usage.cost or 0
            self.study.listener(
                Progress(
                    task=self.study.plan.name,
                    done=len(self.answers),
                    total=total,
                    unit=unit,
                    detail=f"{failed:,} failed" + (f", ${cost:,.4f}" if cost else ""),
                    finished=finished,
                )
            )

        return report


def _typed(answer: Answer, job: Job) -> Answer:
    """The answer with its value as the job's own type, after it has been stored or sent."""
    if not (job.output and answer.status == "answered"):
        return answer
    try:
        return replace(answer, value=job.output.read(answer.text))
    except InvalidValue as problem:  # The class has a validator that it did not have then.
        return replace(answer, status="invalid", value=None, error=f"{problem}.")


def _failure(job: Job, arm: Resolved, error: str) -> Answer:
    return Answer(
        question=job.question,
        text="",
        status="error",
        error=error,
        style=arm.style,
        model=arm.model,
    )


def _run_all(
    jobs: Sequence[tuple[str, Job]],
    work: Callable[[str, Job], None],
    concurrency: int,
    tick: Callable[[], None],
) -> None:
    """Do the jobs on threads. After an error none starts, but only an interrupt cancels any."""
    pending = iter(jobs)
    deadline = Deadline.current().within()

    def drain() -> None:
        try:
            while not deadline.expired and (job := next(pending, None)):
                work(*job)
        except BaseException as error:
            list(pending)
            if not isinstance(error, Exception):
                deadline.cancel()
            raise

    threads: list[Future[None]] = []
    try:
        for _ in range(min(concurrency, len(jobs))):
            threads.append(waiting.start(drain, deadline))
            # Started all at once, they would stay in step, and want the processor together.
            wait(threads[-1:], _STAGGER_SECONDS)
        while wait(threads, _TICK_SECONDS).not_done:
            tick()
    finally:
        deadline.cancel()
        wait(threads, _WIND_DOWN_SECONDS)
    errors = [error for thread in threads if (error := thread.exception())]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, waiting.Expired))
