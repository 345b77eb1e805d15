"""The arguments of `batch` and `compare`: checked before any request, then run as a study."""

import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from research_assistant.agents.styles import COMPARED, check_style
from research_assistant.errors import SettingsError
from research_assistant.events import Listener, Notice
from research_assistant.models.choose import name_of
from research_assistant.results import Answer
from research_assistant.runtime.arm import ArmSettings
from research_assistant.runtime.workers import Plan
from research_assistant.settings import Settings
from research_assistant.store.private import mark_private
from research_assistant.studies.batch import Batch
from research_assistant.studies.comparison import Comparison
from research_assistant.studies.questions import read_questions, source_of
from research_assistant.studies.scoring import check_scorer
from research_assistant.studies.study import Study
from research_assistant.studies.values import Question, Run
from research_assistant.tools.python.frames import Frame
from research_assistant.workspace import Workspace

_LONGEST_NAME = 200


@dataclass(frozen=True, kw_only=True)
class StudyRequest:
    """An assistant's settings, and the arguments that `batch` and `compare` both take."""

    settings: Settings
    environment: Mapping[str, str] = field(repr=False)
    frames: Mapping[str, Frame]
    listener: Listener
    name: str | None
    concurrency: int | None
    column: str | None
    cluster: Any

    def __post_init__(self) -> None:
        if self.concurrency is not None:
            _check_count("concurrency", self.concurrency)
        name = self.name
        if name is not None and not (isinstance(name, str) and 0 < len(name) <= _LONGEST_NAME):
            raise SettingsError(f"`name` must be a text of 1 to {_LONGEST_NAME} characters.")

    def batch(self, given: Any) -> Batch:
        settings = self.settings
        questions, source = self._read(given)
        study = self.study("batch", [ArmSettings("", settings)], hidden=_set(source))
        (answers,) = study.run([question.text for question in questions]).values()
        return Batch(
            name=study.plan.name,
            questions=questions,
            answers=tuple(answers),
            home=settings.home,
            source=source,
        )

    def compare(
        self, given: Any, styles: Any, models: Any, repeats: int, scorer: Any
    ) -> Comparison:
        settings = self.settings
        styles = COMPARED if styles is None else _styles(styles)
        aliased = {"": settings.model} if models is None else _aliased(_listed("models", models))
        _check_count("repeats", repeats)
        check_scorer(scorer)
        questions, source = self._read(given)
        hidden = _set(source) | _notebooks(settings.workspace, settings.home)
        arms = [
            ArmSettings(
                f"{alias}/{style}" if len(aliased) > 1 else style,
                settings.model_copy(update={"model": model, "style": style}),
                alias,
            )
            for alias, model in aliased.items()
            for style in styles
        ]
        study = self.study("compare", arms, hidden, repeats)
        columns = study.run([question.text for question in questions])
        runs = [
            Run(
                arm=arm,
                position=position,
                repeat=repeat,
                question=questions[position],
                answer=answer,
            )
            for (arm, repeat), answers in columns.items()
            for position, answer in enumerate(answers)
        ]
        return Comparison(
            name=study.plan.name,
            runs=runs,
            scorer=scorer,
            consult=_Judging(replace(self, name=study.plan.name, cluster=None)),
            home=settings.home,
            source=source,
        )

    def _read(self, given: Any) -> tuple[tuple[Question, ...], Path | None]:
        questions, source = read_questions(given, self.column), source_of(given)
        if source and any(question.expected is not None for question in questions):
            mark_private(self.settings.home, source)
        return questions, source

    def study(
        self,
        kind: str,
        arms: Sequence[ArmSettings],
        hidden: frozenset[Path] = frozenset(),
        repeats: int = 1,
        suffix: str = "",
    ) -> Study:
        """A study of these arms, under the name asked for or a new one."""
        name = self.name or f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        if self.name is None:
            self.listener(Notice(f"Saving under the name `{name}`. Pass it as `name` to resume."))
        plan = Plan(
            kind=kind,
            name=name + suffix,
            arms=tuple(arms),
            environment=self.environment,
            frames=self.frames,
            hidden=hidden,
        )
        return Study(
            plan=plan,
            settings=self.settings,
            listener=self.listener,
            repeats=repeats,
            concurrency=self.concurrency,
            cluster=self.cluster,
        )


@dataclass(frozen=True)
class _Judging:
    """Puts a judge's prompts to a model as a study, so they are saved, resumed and recorded."""

    request: StudyRequest

    def __call__(self, prompts: Sequence[str], model: Any) -> Sequence[Answer]:
        settings, alias = self.request.settings, "" if model is None else name_of(model)
        changes: dict[str, Any] = {"instructions": "", "prompt": None, "verify": "off"}
        if settings.temperature:  # Left unset, it is 0 only where that is advised.
            changes["temperature"] = 0
        if model is not None:  # These two describe the assistant's own model.
            changes |= {"model": model, "model_options": {}, "context_tokens": None}
        settings = settings.model_copy(update=changes | {"style": "direct"})
        study = replace(self.request, settings=settings).study(
            "judge",
            [ArmSettings("judge", settings, alias)],
            suffix=f", judged by {alias or 'its own model'}",
        )
        (answers,) = study.run(prompts).values()
        return answers

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled comparison must not carry the keys."""
        return partial, (_no_judge,)


def _no_judge(prompts: Sequence[str], model: Any) -> Sequence[Answer]:
    raise SettingsError("A copy of a comparison has no model. Run `compare` under its name again.")


def _check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
        raise SettingsError(f"`{name}` must be a whole number, 1 or more, not {value!r}.")


def _listed(name: str, given: Any) -> list[Any]:
    if isinstance(given, str):
        given = [part.strip() for part in given.split(",")]
    # A chat model can be iterated, like any pydantic model.
    items = list(given) if isinstance(given, Iterable) and not hasattr(given, "invoke") else [given]
    if not items:
        raise SettingsError(f"`{name}` is empty. Give at least one, or leave it out.")
    for place, item in enumerate(items):
        if isinstance(item, str) and item in items[:place]:
            raise SettingsError(f"`{name}` has `{item}` twice. To run it again, use `repeats`.")
    return items


def _styles(given: Any) -> list[str]:
    styles = _listed("styles", given)
    for style in styles:
        check_style(style)
    return styles


def _aliased(models: Sequence[Any]) -> dict[str, Any]:
    aliased: dict[str, Any] = {}
    for number, model in enumerate(models, 1):
        name = name_of(model)
        aliased[f"{name}#{number}" if name in aliased else name] = model
    return aliased


def _set(path: Path | None) -> frozenset[Path]:
    return frozenset({path} if path else ())


def _notebooks(root: Path | None, home: Path) -> frozenset[Path]:
    """The workspace's notebooks. The one that runs a comparison often holds its answers."""
    if root is None:
        return frozenset()
    names = Workspace(root, frozenset({home})).files()
    return frozenset((root / name).resolve() for name in names if name.lower().endswith(".ipynb"))
