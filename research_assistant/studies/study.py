"""A study: many questions put to one or more arms under a name, each answer saved as it comes."""

import hashlib
import json
import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from research_assistant.agents.output import OutputType
from research_assistant.agents.styles.registry import AUTO
from research_assistant.events import Listener
from research_assistant.library.retractions import make_flagger
from research_assistant.models.choose import find_local_spec
from research_assistant.results import Answer
from research_assistant.runtime.arm import ArmSettings
from research_assistant.runtime.cluster import ClusterWorkers
from research_assistant.runtime.row_inputs import RowInputs
from research_assistant.runtime.workers import Job, Plan, Resolved, Workers
from research_assistant.settings import Settings
from research_assistant.stamps import hash_content
from research_assistant.store.database import Store
from research_assistant.store.private import list_private_files
from research_assistant.store.studies import FixedSettings, StoredStudy
from research_assistant.studies.fixed_settings import (
    LIMITS,
    check_unchanged,
    describe_plan,
    has_hit,
    is_raised,
    name_model,
    name_setting,
)
from research_assistant.studies.reading import is_unfinished
from research_assistant.studies.row_checks import check_usable, make_row_inputs
from research_assistant.studies.running import OpenStudy
from research_assistant.studies.runs import Question
from research_assistant.workspace import prepare_home

_FOUND_DB = "database in the workspace"


@dataclass(frozen=True, kw_only=True)
class Study:
    """Runs the jobs of `batch`, `compare`, `extract`, `report` or a judge, and resumes them."""

    plan: Plan
    settings: Settings
    """The assistant's settings. Each arm has its own variation of them."""
    listener: Listener
    repeats: int = 1
    concurrency: int | None = None
    cluster: Any = None
    output: OutputType | None = None
    retry: Collection[str] = ()
    """The statuses of stored answers that are to be asked for again."""
    extra_settings: Mapping[str, Any] = field(default_factory=dict)
    """Other values that must not change when it resumes, such as a report's topic."""
    definition: Mapping[str, Any] = field(default_factory=dict)
    """What opening or resuming it needs, as JSON. It is stored before the first question."""

    @property
    def resumes(self) -> bool:
        """Whether stored answers are reused. A replay reuses them only in an extraction.

        An extraction asks only for the missing cells, so its recorded questions depend on them.
        """
        return not self.settings.replay or self.plan.kind == "extract"

    @property
    def stored_name(self) -> str:
        """Its name in the store. A replay gets its own, so that it leaves a live study alone."""
        if not (recording := self.settings.replay):
            return self.plan.name
        version = f" from {hash_file(recording)[:8]}" if self.resumes else ""
        return f"{self.plan.name} (replayed{version})"

    def run(
        self, questions: Sequence[Question | str], urls: Mapping[str, str] | None = None
    ) -> dict[tuple[str, int], dict[str, Answer]]:
        """For each arm and repeat, the answers in order, by key. Stored answers are reused.

        `urls` has the whole URL of each row's database that has a password.
        """
        asked = [Question(id="", text=q) if isinstance(q, str) else q for q in questions]
        rows = list(zip(asked, make_row_inputs(asked, self.plan, urls or {}), strict=True))
        with self.open() as opened:
            check_usable(rows, opened.workers, opened.resolved, self.listener)
            columns = self._make_jobs(rows, opened.resolved)
            if self.definition:
                keys = {
                    arm: [[key for key, _ in columns[arm, n]] for n in range(self.repeats)]
                    for arm in opened.resolved
                }
                opened.define(keys=self.definition.get("keys", {}) | keys)
            # Arms take turns, so that a slow period of the server affects all equally. On the
            # embedded model they run one after another, as each switch loses the cached prompt.
            embedded = any(arm.embedded for arm in opened.resolved.values())
            groups = columns.values() if embedded else zip(*columns.values(), strict=True)
            jobs = dict(pair for group in groups for pair in group)
            answers = opened.complete(jobs)
            if len(columns) > 1:
                answers = opened.ask_on_same_data(jobs)
        return {name: {key: answers[key] for key, _ in pairs} for name, pairs in columns.items()}

    @contextmanager
    def open(self) -> Iterator[OpenStudy]:
        """Lock the name, check that the settings have not changed, and start the workers."""
        with ExitStack() as stack:
            store = stack.enter_context(closing(Store(prepare_home(self.settings.home))))
            stored = StoredStudy(store, self.stored_name, make_flagger(self.settings.retractions))
            stack.enter_context(stored.lock())
            earlier = None if self.settings.replay else stored.load_settings()
            earlier = earlier or FixedSettings(self.plan.date, {})
            fixed = describe_plan(self.plan, self.settings) | dict(self.extra_settings)
            fixed["output"] = self.output and json.dumps(self.output.schema, default=str)
            check_unchanged(self.plan.name, earlier.settings, fixed)
            workers = stack.enter_context(closing(self._start_workers(earlier, store)))
            resolved = {arm.name: workers.resolve(arm.name) for arm in self.plan.arms}
            fixed |= self._describe_resolved(resolved)
            check_unchanged(self.plan.name, earlier.settings, fixed)
            kept = self._load_reusable(stored, earlier.settings, fixed) if self.resumes else {}
            stored.begin(FixedSettings(earlier.date, earlier.settings | fixed))
            yield OpenStudy(self, workers, stored, resolved, kept)

    def _describe_resolved(self, resolved: Mapping[str, Resolved]) -> dict[str, Any]:
        """The model, style and database that each arm got, as settings to store."""
        fixed = {}
        for arm in self.plan.arms:
            found = resolved[arm.name]
            fixed[name_model(arm.alias)] = found.model
            fixed |= {name_setting(_FOUND_DB, arm): found.database} if found.database else {}
            fixed |= {"style": found.style} if self.plan.kind == "batch" else {}
        return fixed

    def _load_reusable(
        self, stored: StoredStudy, earlier: Mapping[str, Any], now: Mapping[str, Any]
    ) -> dict[str, Answer]:
        """The stored answers, except those that met an outage or a raised limit, or to `retry`."""
        limits = [
            (_make_key_prefix(arm), limit, earlier[key])
            for arm in self.plan.arms
            for limit in LIMITS
            if (key := name_setting(limit, arm)) in earlier.keys() & now.keys()
            and is_raised(key, earlier[key], now[key])
        ]
        kept = {}
        for key, answer in list(stored.load_answers()):
            if any(key.startswith(own) and has_hit(answer, name, was) for own, name, was in limits):
                # Marked now, because the store is about to lose the old limit that shows it.
                stored.save_answer(key, answer, finished=False)
            elif not (answer.status in self.retry or is_unfinished(answer)):
                kept[key] = answer
        return kept

    def _make_jobs(
        self, rows: Sequence[tuple[Question, RowInputs]], resolved: Mapping[str, Resolved]
    ) -> dict[tuple[str, int], list[tuple[str, Job]]]:
        """For each arm and repeat, its jobs, each with the key that its answer is stored under."""
        columns: dict[tuple[str, int], list[tuple[str, Job]]] = {}
        for arm in self.plan.arms:
            new_job, prefix = partial(Job, arm=arm.name, output=self.output), _make_key_prefix(arm)
            for repeat in range(self.repeats):
                seen: Counter[tuple[str, ...]] = Counter()
                column = columns[arm.name, repeat] = []
                for question, inputs in rows:
                    asked = (question.text, inputs.key) if inputs.key else (question.text,)
                    # Stores hold these keys, so they must never change.
                    key = make_key(arm.alias, resolved[arm.name].style, repeat, *asked, seen[asked])
                    job = new_job(
                        question=question.text, inputs=inputs, repeat=repeat, occurrence=seen[asked]
                    )
                    column.append((prefix + key, job))
                    seen[asked] += 1
        return columns

    def _start_workers(self, earlier: FixedSettings, store: Store) -> Workers | ClusterWorkers:
        plan = replace(
            self.plan,
            arms=tuple(self._pin_choices(arm, earlier.settings) for arm in self.plan.arms),
            hidden=self.plan.hidden | list_private_files(store) | _find_running_program(),
            date=earlier.date,
        )
        if self.cluster is None:
            return Workers(plan, self.listener)
        return ClusterWorkers(plan, self.cluster, self.listener)

    def _pin_choices(self, arm: ArmSettings, earlier: Mapping[str, Any]) -> ArmSettings:
        """The arm with the database, "local" model and "auto" style that the first run chose."""
        spec, was = find_local_spec(arm.settings, self.plan.environment), {}
        model, style = earlier.get(name_model(arm.alias), ""), earlier.get("style")
        if spec == "" and model.startswith("local:") and "/" in model:
            was["model"] = model
        if spec is not None and arm.settings.style == AUTO and style in ("tools", "react"):
            was["style"] = style
        found = earlier.get(name_setting(_FOUND_DB, arm))
        if found and arm.settings.workspace and not arm.settings.database:
            was["database"] = str(arm.settings.workspace / found)
        return replace(arm, settings=arm.settings.model_copy(update=was), pinned="model" in was)


def make_key(*parts: Any) -> str:
    """A short, stable hash of the parts, for use as a key in the store."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


def hash_file(path: Path) -> str:
    """A hash of a file's content. Empty if it is unreadable, which its reader will report."""
    try:
        return hash_content(path)
    except OSError:
        return ""


def _find_running_program() -> set[Path]:
    """The script or notebook that runs the study. It holds the questions, and is saved often."""
    main = vars(sys.modules["__main__"])
    names = [main.get(name) for name in ("__file__", "__session__", "__vsc_ipynb_file__")]
    return {Path(name).resolve() for name in names if isinstance(name, str) and name}


def _make_key_prefix(arm: ArmSettings) -> str:
    return f"{make_key(arm.alias)[:8]}-" if arm.is_named else ""
