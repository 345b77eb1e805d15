"""Running questions through arms under one name: the machinery of both `batch` and `compare`."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

from research_assistant.agents.styles import AUTO
from research_assistant.errors import ReplayError, ResearchAssistantError, StyleError
from research_assistant.events import Listener, Notice, Progress
from research_assistant.models.choose import local_spec
from research_assistant.results import Answer
from research_assistant.store.database import Store
from research_assistant.store.private import private_files
from research_assistant.store.studies import StoredStudy, Terms
from research_assistant.store.threads import folder_name
from research_assistant.runtime.cluster import ClusterTeam
from research_assistant.studies.jobs import Factory, Job, Plan, Resolved, Team, key_of
from research_assistant.studies.runner import run_jobs
from research_assistant.studies.fixed_settings import check_unchanged, describe_settings, model_term
from research_assistant.waiting import Expired
from research_assistant.workspace import prepare_home

Arm = tuple[str, str]
"""A model's alias, and a style."""


@dataclass(frozen=True, kw_only=True)
class Study:
    factory: Factory
    listener: Listener
    kind: str
    name: str
    models: Mapping[str, Any]
    """By alias."""
    styles: Sequence[str]
    repeats: int = 1
    hidden: frozenset[Path] = frozenset()
    concurrency: int | None = None
    cluster: Any = None

    def run(self, questions: Sequence[str]) -> dict[tuple[Arm, int], list[Answer]]:
        """For each arm and repeat, the answers in order. Only what is not stored is asked."""
        with closing(Store(prepare_home(self.factory.settings.home))) as store:
            stored = StoredStudy(store, f"{self.name} (replayed)" if self._replays else self.name)
            with stored.locked(), self._begun(store, stored) as (team, resolved):
                columns = self._jobs(questions, resolved)
                # Side by side, the arms meet a server's moods alike. The embedded model would
                # have to read each arm's prompt again and again.
                embedded = any(model.embedded for model in resolved.values())
                groups = columns.values() if embedded else zip(*columns.values(), strict=True)
                jobs = {key_of(job): job for group in groups for job in group}
                work = _Work(
                    self, team, stored, resolved, {} if self._replays else stored.finished(jobs)
                )
                work.complete(jobs)
        return {
            column: [work.answers[key_of(job)] for job in listed]
            for column, listed in columns.items()
        }

    @property
    def _replays(self) -> bool:
        """A replay gives the file's answers, and leaves a live study of its name alone."""
        return self.factory.settings.replay is not None

    @contextmanager
    def _begun(
        self, store: Store, stored: StoredStudy
    ) -> Iterator[tuple[Team, dict[str, Resolved]]]:
        earlier = (None if self._replays else stored.terms()) or Terms(date.today(), {})
        terms = {"kind": self.kind, **describe_settings(self.factory, self.models)}
        check_unchanged(self.name, earlier.settings, terms)
        plan = Plan(
            models={alias: self._pinned(alias, earlier) for alias in self.models},
            hidden=self.hidden | private_files(store),
            today=earlier.date,
        )
        team: Team
        if self.cluster is None:
            team = self.factory.team(plan, self.listener)
        else:
            team = ClusterTeam(self.cluster, self.factory, plan)
        with closing(team):
            resolved = {alias: team.resolve(alias) for alias in self.models}
            if self.kind == "batch" and earlier.settings.get("style") in ("tools", "react"):
                # On the embedded model, what `auto` picks differs between releases.
                was = earlier.settings["style"]
                resolved = {
                    alias: replace(model, auto_style=was) if model.embedded else model
                    for alias, model in resolved.items()
                }
            terms |= {model_term(alias): model.name for alias, model in resolved.items()}
            if self.kind == "batch":
                terms["style"] = _style(self.styles[0], *resolved.values())
            check_unchanged(self.name, earlier.settings, terms)
            stored.begin(Terms(earlier.date, earlier.settings | terms))
            yield team, resolved

    def _pinned(self, alias: str, earlier: Terms) -> Any:
        """A plain "local" keeps meaning the model that it meant when the study began."""
        was, model = earlier.settings.get(model_term(alias), ""), self.models[alias]
        settings = self.factory.changed(model=model).settings
        open_ended = local_spec(settings, self.factory.environment) == ""
        return was if open_ended and was.startswith("local:") and "/" in was else model

    def _jobs(
        self, questions: Sequence[str], resolved: Mapping[str, Resolved]
    ) -> dict[tuple[Arm, int], list[Job]]:
        seen: Counter[str] = Counter()
        occurrences = []
        for question in questions:
            occurrences.append(seen[question])
            seen[question] += 1
        return {
            ((alias, style), repeat): [
                Job(
                    kind=self.kind,
                    study=self.name,
                    model=alias,
                    style=_style(style, model),
                    repeat=repeat,
                    question=question,
                    occurrence=occurrence,
                )
                for question, occurrence in zip(questions, occurrences, strict=True)
            ]
            for alias, model in resolved.items()
            for style in self.styles
            for repeat in range(self.repeats)
        }


def _style(name: str, model: Resolved) -> str:
    return model.auto_style if name == AUTO else name


@dataclass
class _Work:
    """One sitting of a study."""

    study: Study
    team: Team
    stored: StoredStudy
    resolved: Mapping[str, Resolved]
    answers: dict[str, Answer]
    _uncounted: list[Answer] = field(default_factory=list)

    def complete(self, jobs: Mapping[str, Job]) -> None:
        study, missing = self.study, [j for key, j in jobs.items() if key not in self.answers]
        if self.answers:
            self._announce(len(missing))
        slots = min(model.slots for model in self.resolved.values())
        report = self._reporter(len(jobs))
        try:
            run_jobs(missing, self._do, study.concurrency or slots, lambda: report(False))
        except ReplayError:
            raise
        except ResearchAssistantError as error:
            raise type(error)(f"{error} {self._how_to_go_on(len(jobs))}") from None
        except KeyboardInterrupt:
            study.listener(Notice(f"Stopped. {self._how_to_go_on(len(jobs))}"))
            raise
        finally:
            report(True)

    def _announce(self, missing: int) -> None:
        text = f"`{self.study.name}` has {len(self.answers):,} answers, and {missing:,} to go."
        if self.study.factory.settings.record:
            text += " Those that it has are not recorded again."
        self.study.listener(Notice(text))

    def _how_to_go_on(self, total: int) -> str:
        kept = f"{len(self.answers):,} of {total:,} answers are saved"
        return f"{kept}: run it again with the name `{self.study.name}` to go on."

    def _do(self, job: Job) -> None:
        key = key_of(job)
        home = self.study.factory.settings.home
        outputs = home / "outputs" / f"{job.kind}-{folder_name(self.stored.name)}" / key
        if outputs.exists():  # An attempt that failed must not help the next.
            shutil.rmtree(outputs, ignore_errors=True)
        try:
            answer = self.team.answer(job, outputs)
        except StyleError as error:
            if len(self.study.styles) * len(self.resolved) == 1:
                raise
            self.study.listener(Notice(f"Every run of `{job.style}` will count as wrong. {error}"))
            answer = self._failure(job, str(error))
        except (ResearchAssistantError, Expired):
            raise
        except Exception as error:
            answer = self._failure(job, f"{type(error).__name__}: {error}")
        self.stored.keep(key, answer)
        self.answers[key] = answer
        self._uncounted.append(answer)

    def _failure(self, job: Job, error: str) -> Answer:
        model = self.resolved[job.model].name
        return Answer(
            question=job.question,
            text="",
            status="error",
            error=error,
            style=job.style,
            model=model,
        )

    def _reporter(self, total: int) -> Callable[[bool], None]:
        self._uncounted += self.answers.values()
        failed, cost = 0, 0.0

        def report(finished: bool) -> None:
            nonlocal failed, cost
            while self._uncounted:
                answer = self._uncounted.pop()
                failed += answer.status != "answered"
                cost += answer.usage.cost or 0
            self.study.listener(
                Progress(
                    task=self.study.name,
                    done=len(self.answers),
                    total=total,
                    unit="answers",
                    detail=f"{failed:,} failed" + (f", ${cost:,.4f}" if cost else ""),
                    finished=finished,
                )
            )

        return report
