"""Running an open study's jobs: which to ask, on threads, saving each answer as it comes."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from research_assistant import waiting
from research_assistant.agents.limits import get_spent
from research_assistant.agents.output import InvalidValue
from research_assistant.deadline import Deadline
from research_assistant.errors import ReplayError, ResearchAssistantError, SettingsError, StyleError
from research_assistant.events import Notice, Progress
from research_assistant.results import Answer
from research_assistant.runtime.cluster import ClusterWorkers
from research_assistant.runtime.workers import Job, Resolved, Workers
from research_assistant.store.studies import StoredStudy
from research_assistant.store.threads import make_folder_name
from research_assistant.studies.reading import add_usage, is_unfinished
from research_assistant.studies.staleness import describe_inputs, find_changes

if TYPE_CHECKING:
    from research_assistant.studies.study import Study

_LONGEST_FOLDER = 100
_TICK_SECONDS = 0.1
_STAGGER_SECONDS = 0.007
_WIND_DOWN_SECONDS = 10.0


@dataclass
class OpenStudy:
    """A study whose name is locked and whose workers are running."""

    study: Study
    workers: Workers | ClusterWorkers
    stored: StoredStudy
    resolved: Mapping[str, Resolved]
    kept: Mapping[str, Answer]
    """The stored answers that can be reused, by key, the oldest first."""
    answers: dict[str, Answer] = field(default_factory=dict)
    _stale: set[str] = field(default_factory=set)
    _replaced: set[str] = field(default_factory=set)
    """The keys under which the store has a run, whose cost a new one takes over."""

    def define(self, **parts: Any) -> None:
        """Store the study's definition, with the parts that are known only once it is open."""
        self.stored.save_definition({**self.study.definition, **parts})

    def complete(self, jobs: Mapping[str, Job], unit: str = "answers") -> dict[str, Answer]:
        """Each job's answer. Those that are not kept, or are stale, are asked for and saved."""
        study, name = self.study, self.study.plan.name
        kept = {key: _retype(self.kept[key], job) for key, job in jobs.items() if key in self.kept}
        changes = find_changes(jobs, kept, self.workers.read_versions)
        self.answers = kept
        self._discard(changes.stale)
        if kept:
            counts = f"{len(kept):,} answers, and {len(jobs) - len(kept):,} to go"
            note = " Those that it has are not recorded again." if study.settings.record else ""
            study.listener(Notice(f"`{name}` has {counts}.{note}"))
        if changes.unseen:
            unseen = f"Changes cannot be seen in {describe_inputs(changes.unseen)}"
            study.listener(Notice(f"{unseen}. Each answer's `finished_at` says when it was made."))
        if old := sum(answer.origin.versions is None for answer in kept.values()):
            unknown = (
                f"{old:,} of them are from an earlier release, which did not note their inputs"
            )
            study.listener(Notice(f"{unknown}. If those have changed, use another `name`."))
        return self._ask_missing(jobs, unit)

    def ask_on_same_data(self, jobs: Mapping[str, Job]) -> dict[str, Answer]:
        """The answers, after asking again where the data changed between one question's runs."""
        for is_last in (False, True):
            if not (mixed := find_changes(jobs, self.answers, self.workers.read_versions).mixed):
                break
            if is_last:
                raise SettingsError(
                    f"The arms of `{self.study.plan.name}` cannot be compared while there are "
                    f"changes to {describe_inputs(set().union(*mixed.values()))}. The answers are "
                    "saved. Run it again when the data is at rest, or on a copy."
                )
            self._discard(mixed)
            self._ask_missing(jobs, "answers")
        return self.answers

    def _discard(self, stale: Mapping[str, Collection[str]]) -> None:
        """Set stale answers aside. The store keeps each until another takes its place."""
        if stale:
            count, inputs = len(stale), describe_inputs(set().union(*stale.values()))
            how_many = "1 answer is" if count == 1 else f"{count:,} answers are"
            again = f"{how_many} asked again, because of changes to {inputs}"
            self.study.listener(Notice(f"In `{self.study.plan.name}`, {again}."))
        self._stale.update(stale)
        for key in stale:
            del self.answers[key]

    def _ask_missing(self, jobs: Mapping[str, Job], unit: str) -> dict[str, Answer]:
        study, missing = self.study, [pair for pair in jobs.items() if pair[0] not in self.answers]
        self._replaced = self.stored.list_keys() if missing and study.resumes else set()
        slots = min(arm.slots for arm in self.resolved.values())
        report = partial(self._report, len(jobs), unit)
        try:
            _run_all(missing, self._run_job, study.concurrency or slots, report)
        except ReplayError:
            raise
        except ResearchAssistantError as error:
            raise type(error)(f"{error} {self._explain_resuming(len(jobs))}") from None
        except KeyboardInterrupt:
            study.listener(Notice(f"Stopped. {self._explain_resuming(len(jobs))}"))
            raise
        finally:
            report(finished=True)
        return self.answers

    def _run_job(self, key: str, job: Job) -> None:
        study, arm = self.study, self.resolved[job.arm]
        folder = f"{study.plan.kind}-{make_folder_name(self.stored.name)}"
        outputs = study.settings.home / "outputs" / folder / key[:_LONGEST_FOLDER]
        if outputs.exists():  # A retry must not see the files of the attempt that failed.
            shutil.rmtree(outputs, ignore_errors=True)
        failed = Answer(
            question=job.question, text="", status="error", style=arm.style, model=arm.model
        )
        try:
            answer = self.workers.answer(job, outputs)
            answer = answer if study.cluster is None else _retype(answer, job)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            answer = replace(failed, error=cause, usage=get_spent(error))
            if isinstance(error, StyleError) and len(self.resolved) > 1:
                study.listener(Notice(f"Every run of `{arm.style}` will count as wrong. {error}"))
                answer = replace(answer, error=str(error))
            elif isinstance(error, ResearchAssistantError | waiting.Expired):
                if answer.usage.requests:  # It is saved for its cost, and asked again on resume.
                    self._save(key, answer)
                raise
        self.answers[key] = self._save(key, answer)

    def _save(self, key: str, answer: Answer) -> Answer:
        if key in self._replaced:
            answer = _add_cost(answer, self.stored.load_answer(key), is_stale=key in self._stale)
        self.stored.save_answer(key, answer, finished=not is_unfinished(answer))
        return answer

    def _explain_resuming(self, total: int) -> str:
        kept = f"{len(self.answers):,} of {total:,} answers are saved"
        return f"{kept}: run it again with the name `{self.study.plan.name}` to go on."

    def _report(self, total: int, unit: str, finished: bool = False) -> None:
        answers = list(self.answers.values())
        failed = sum(answer.status != "answered" for answer in answers)
        cost = sum(answer.usage.cost or 0 for answer in answers)
        progress = Progress(
            task=self.study.plan.name,
            done=len(answers),
            total=total,
            unit=unit,
            detail=f"{failed:,} failed" + (f", ${cost:,.4f}" if cost else ""),
            finished=finished,
        )
        self.study.listener(progress)


def _add_cost(answer: Answer, earlier: Answer, *, is_stale: bool) -> Answer:
    """The answer, with the cost of the run that it replaces.

    A retry is part of what the answer cost. A run on other data is not, and is counted apart.
    """
    own, apart = [answer.usage], [earlier.origin.replaced_usage]
    (apart if is_stale else own).append(earlier.usage)
    origin = replace(answer.origin, replaced_usage=add_usage(apart))
    return replace(answer, usage=add_usage(own), origin=origin)


def _retype(answer: Answer, job: Job) -> Answer:
    """Read the answer's value as the job's type again, as storing or sending it leaves JSON."""
    if not (job.output and answer.status == "answered"):
        return answer
    try:
        return replace(answer, value=job.output.read(answer.text))
    except InvalidValue as problem:  # The user's class has gained a validator since.
        return replace(answer, status="invalid", value=None, error=f"{problem}.")


def _run_all(
    jobs: Sequence[tuple[str, Job]],
    work: Callable[[str, Job], None],
    concurrency: int,
    tick: Callable[[], None],
) -> None:
    """Run the jobs on threads. An error lets running jobs finish; an interrupt cancels them."""
    pending = iter(jobs)
    deadline = Deadline.current().within()

    def drain() -> None:
        try:
            while not deadline.expired and (job := next(pending, None)):
                work(*job)
        except BaseException as error:
            list(pending)  # Empty the queue, so that no other thread starts a job.
            if not isinstance(error, Exception):
                deadline.cancel()
            raise

    threads: list[Future[None]] = []
    try:
        for _ in range(min(concurrency, len(jobs))):
            threads.append(waiting.start(drain, deadline))
            # Threads that start together reach their CPU-heavy parts together, so stagger them.
            wait(threads[-1:], _STAGGER_SECONDS)
        while wait(threads, _TICK_SECONDS).not_done:
            tick()
    finally:
        deadline.cancel()
        wait(threads, _WIND_DOWN_SECONDS)
    errors = [error for thread in threads if (error := thread.exception())]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, waiting.Expired))
