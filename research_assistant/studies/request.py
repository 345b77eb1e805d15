"""From the arguments of `batch` and `compare`, checked before any request, to their results."""

import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from research_assistant.agents.styles import BUILT_IN, check_style
from research_assistant.errors import SettingsError
from research_assistant.events import Listener, Notice
from research_assistant.models.choose import name_of
from research_assistant.results import Answer
from research_assistant.store.private import mark_private
from research_assistant.studies.batch import Batch
from research_assistant.studies.comparison import Comparison
from research_assistant.studies.jobs import OWN, Factory
from research_assistant.studies.questions import read_questions, source_of
from research_assistant.studies.scoring import check_scorer
from research_assistant.studies.study import Study
from research_assistant.studies.values import Question, Run
from research_assistant.workspace import Workspace

_LONGEST_NAME = 200


@dataclass(frozen=True, kw_only=True)
class Launch:
    """What `batch` and `compare` both take."""

    factory: Factory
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
        settings = self.factory.settings
        questions, source = self._read(given)
        study = self._study(
            "batch", models={OWN: settings.model}, styles=[settings.style], hidden=_set(source)
        )
        (answers,) = study.run([question.text for question in questions]).values()
        return Batch(
            name=study.name,
            questions=questions,
            answers=tuple(answers),
            home=settings.home,
            source=source,
        )

    def compare(
        self, given: Any, styles: Any, models: Any, repeats: int, scorer: Any
    ) -> Comparison:
        settings = self.factory.settings
        styles = BUILT_IN if styles is None else _styles(styles)
        aliased = {OWN: settings.model} if models is None else _aliased(_listed("models", models))
        _check_count("repeats", repeats)
        check_scorer(scorer)
        questions, source = self._read(given)
        hidden = _set(source) | _notebooks(settings.workspace, settings.home)
        study = self._study(
            "compare", models=aliased, styles=styles, repeats=repeats, hidden=hidden
        )
        columns = study.run([question.text for question in questions])
        runs = [
            Run(
                arm=f"{alias}/{style}" if len(aliased) > 1 else style,
                position=position,
                repeat=repeat,
                question=questions[position],
                answer=answer,
            )
            for ((alias, style), repeat), answers in columns.items()
            for position, answer in enumerate(answers)
        ]
        return Comparison(
            name=study.name,
            runs=runs,
            scorer=scorer,
            consult=_Judging(self.factory, self.listener, study.name, self.concurrency),
            home=settings.home,
            source=source,
        )

    def _read(self, given: Any) -> tuple[tuple[Question, ...], Path | None]:
        questions, source = read_questions(given, self.column), source_of(given)
        if source and any(question.expected is not None for question in questions):
            mark_private(self.factory.settings.home, source)
        return questions, source

    def _study(self, kind: str, **design: Any) -> Study:
        name = self.name or f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        if self.name is None:
            self.listener(Notice(f"Saving under the name `{name}`. Pass it as `name` to resume."))
        return Study(
            factory=self.factory,
            listener=self.listener,
            kind=kind,
            name=name,
            concurrency=self.concurrency,
            cluster=self.cluster,
            **design,
        )


@dataclass(frozen=True)
class _Judging:
    """A judge's rulings are a study too, so they are saved, resumed and recorded."""

    factory: Factory
    listener: Listener
    name: str
    concurrency: int | None

    def __call__(self, prompts: Sequence[str], model: Any) -> Sequence[Answer]:
        models = {OWN: self.factory.settings.model} if model is None else _aliased([model])
        changes: dict[str, Any] = {"instructions": "", "prompt": None, "verify": "off"}
        if self.factory.settings.temperature:  # Left unset, it is 0 only where that is advised.
            changes["temperature"] = 0
        if model is not None:  # These two describe the assistant's own model.
            changes |= {"model_options": {}, "context_tokens": None}
        study = Study(
            factory=self.factory.changed(**changes),
            listener=self.listener,
            kind="judge",
            name=f"{self.name}, judged by {next(iter(models)) or 'its own model'}",
            models=models,
            styles=["direct"],
            concurrency=self.concurrency,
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
    """The notebook that runs a comparison holds its questions, and often the answers."""
    if root is None:
        return frozenset()
    names = Workspace(root, frozenset({home})).files()
    return frozenset((root / name).resolve() for name in names if name.lower().endswith(".ipynb"))
