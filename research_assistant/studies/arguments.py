"""Checks a study's arguments before any request, and runs batches and comparisons."""

import secrets
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, get_args

from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder

from research_assistant.agents.output import OutputType
from research_assistant.errors import SettingsError
from research_assistant.events import Listener, Notice, ignore
from research_assistant.library.items import is_readable
from research_assistant.models.choose import name_of
from research_assistant.prompts.loading import read_prompt
from research_assistant.results import Answer, Status
from research_assistant.runtime.arm import ArmSettings, make_judge_settings
from research_assistant.runtime.workers import Plan
from research_assistant.settings import Settings, read_environment
from research_assistant.store.database import Store
from research_assistant.store.private import mark_private
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.arms import make_arms, read_list
from research_assistant.studies.batch import Batch
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.questions.copies import list_hidden_files, make_answer_keys
from research_assistant.studies.questions.reader import (
    find_question_file,
    number_variants,
    read_index,
    read_questions,
)
from research_assistant.studies.questions.row_inputs import add_row_inputs
from research_assistant.studies.reading import add_usage, sum_spending
from research_assistant.studies.runs import Question, Run
from research_assistant.studies.scoring.judges import name_apart
from research_assistant.studies.scoring.scorers import check_scorer
from research_assistant.studies.stored.renaming import Known, follow_renames, sign_arm
from research_assistant.studies.stored.runs import define_runs, show_arms
from research_assistant.studies.stored.scores import define_scorer, save_scores
from research_assistant.studies.stored.settings import encode_environment, encode_settings
from research_assistant.studies.stored.values import encode_index
from research_assistant.studies.study import Study
from research_assistant.tools.python.frames import Frame
from research_assistant.workspace import Workspace, prepare_home, select_matching

_LONGEST_NAME = 200
_FILES_NAMED = 10
_OLD_FORMATS = (".doc", ".ppt")


@dataclass(frozen=True, kw_only=True)
class StudyRequest:
    """An assistant's settings, and the arguments that every kind of study takes."""

    settings: Settings
    environment: Mapping[str, str] = field(repr=False)
    frames: Mapping[str, Frame]
    listener: Listener
    name: str | None
    concurrency: int | None
    column: str | None = None
    template: str | None = None
    cluster: Any = None
    output: OutputType | None = None
    retry: Any = None

    def __post_init__(self) -> None:
        if self.concurrency is not None:
            check_count("concurrency", self.concurrency)
        name = self.name
        if name is not None and not (isinstance(name, str) and 0 < len(name) <= _LONGEST_NAME):
            raise SettingsError(f"`name` must be a text of 1 to {_LONGEST_NAME} characters.")
        object.__setattr__(self, "retry", read_list("retry", self.retry) if self.retry else [])
        for status in self.retry:
            if status not in get_args(Status):
                known = ", ".join(get_args(Status))
                raise SettingsError(f"`retry` has {status!r}, which is no status. Use: {known}.")

    def batch(self, raw_questions: Any) -> Batch:
        questions, source, urls = self._read_questions(raw_questions)
        labels, label_columns = read_index(raw_questions, questions)
        arms = [ArmSettings("", self.settings)]
        definition = define_runs(questions, source, arms, self.output, self.environment) | {
            "labels": None if labels is None else encode_index(labels),
            "label_columns": label_columns,
        }
        study, columns = self.ask_questions("batch", questions, source, arms, 1, definition, urls)
        (answers,) = columns.values()
        return Batch(
            name=study.plan.name,
            questions=questions,
            answers=tuple(answers.values()),
            home=self.settings.home,
            source=source,
            typed=self.output is not None,
            labels=labels,
            label_columns=label_columns,
        )

    def compare(
        self,
        raw_questions: Any,
        styles: Any,
        models: Any,
        repeats: int,
        scorer: Any,
        arms: Any,
        rubric: str = "",
    ) -> Comparison:
        settings = self.settings
        arms = make_arms(settings, styles, models, arms)
        check_count("repeats", repeats)
        scorer = "judge" if rubric and scorer is None else scorer
        check_scorer(scorer, rubric)
        questions, source, urls = self._read_questions(raw_questions)
        arms, known = self._follow_renames(arms)
        definition = define_runs(questions, source, arms, self.output, self.environment)
        definition |= {"scorer": define_scorer(scorer, rubric), "known_arms": known}
        study, columns = self.ask_questions(
            "compare", questions, source, arms, repeats, definition, urls
        )
        runs = [
            Run(arm=arm, position=at, repeat=repeat, question=questions[at], answer=answer, key=key)
            for (arm, repeat), answers in columns.items()
            for at, (key, answer) in enumerate(answers.items())
        ]
        judge_request = replace(self, name=study.plan.name, cluster=None, output=None, retry=None)
        comparison = Comparison(
            name=study.plan.name,
            runs=runs,
            scorer=scorer,
            rubric=rubric,
            consult=Judge(judge_request),
            typed=self.output is not None,
            home=settings.home,
            source=source,
            arm_settings=show_arms(definition, runs),
        )
        save_scores(comparison, study.stored_name)
        return comparison

    def ask_questions(
        self,
        kind: str,
        questions: Sequence[Question],
        source: Path | None,
        arms: Sequence[ArmSettings],
        repeats: int,
        definition: Mapping[str, Any],
        urls: Mapping[str, str] | None = None,
    ) -> tuple[Study, dict[tuple[str, int], dict[str, Answer]]]:
        """Run a batch or a comparison. Gives the study, and the answers by arm and repeat."""
        hidden = self._find_answers(questions, source, arms)
        if kind == "compare":
            hidden |= frozenset(_find_notebooks(arms, self.settings.home))
        study = self.make_study(kind, arms, hidden, repeats)
        study = replace(study, definition={**definition, **study.definition})
        return study, study.run(questions, urls)

    def _follow_renames(self, arms: Sequence[ArmSettings]) -> tuple[list[ArmSettings], Known]:
        """The arms, with the stored runs of any that is only renamed, and all the study has had."""
        with closing(Store(prepare_home(self.settings.home))) as store:
            known = StoredStudy(store, self.name or "").definition.get("known_arms", {})
        sign = partial(
            sign_arm, base=self.settings, environment=self.environment, frames=self.frames
        )
        return follow_renames(arms, sign, known, self.listener)

    def find_documents(
        self, patterns: Sequence[str] | None, feature: str
    ) -> tuple[Path, list[str]]:
        """The workspace, and the names of the files that match the patterns, or of all files."""
        root, home = self.settings.workspace, self.settings.home
        if root is None:
            raise SettingsError(f"`{feature}` reads a workspace. Pass `workspace=` a folder.")
        private = list_hidden_files(home, root)
        hidden = frozenset(filter(None, [home, self.settings.retractions, *private]))
        names = list(Workspace(root, hidden).files())
        if patterns is None:
            return root, names
        chosen: dict[str, None] = {}
        known = set(names)
        for pattern in patterns:
            found = [pattern] if pattern in known else select_matching(names, pattern, root)
            found = list(filter(is_document, found)) or found[:1] * (len(found) == 1)
            if not found and (kept := select_matching(_name_files(private, root), pattern, root)):
                raise SettingsError(
                    f"`files` has `{pattern}`, but `{kept[0]}` holds expected answers or recorded "
                    "runs, so it is hidden from studies. Copy what you need to another file."
                )
            if not found:
                raise SettingsError(f"`files` has `{pattern}`, which names no document in {root}.")
            chosen |= dict.fromkeys(found)
        return root, list(chosen)

    def make_reader(
        self, prompt: str, name: str = "", examples: Sequence[BaseMessage] = (), **changes: Any
    ) -> ArmSettings:
        """An arm with no tools, which answers from the passages in its question."""
        system = SystemMessage(read_prompt(prompt))
        scratchpad = MessagesPlaceholder("agent_scratchpad", optional=True)
        template = ChatPromptTemplate([system, *examples, ("human", "{input}"), scratchpad])
        bare = {"style": "direct", "prompt": template, "verify": "off", "tools": (), "mcp": None}
        return ArmSettings(name, self.settings.model_copy(update=bare | changes))

    def _read_questions(
        self, raw_questions: Any
    ) -> tuple[tuple[Question, ...], Path | None, dict[str, str]]:
        """The questions, their file, and the URLs of their databases that have passwords."""
        questions = read_questions(raw_questions, self.column, bool(self.output), self.template)
        source = find_question_file(raw_questions)
        folders = [*filter(None, [source and source.parent, self.settings.workspace]), Path.cwd()]
        questions, urls = add_row_inputs(questions, folders, self.listener)
        questions = number_variants(questions)
        if source and any(question.expected is not None for question in questions):
            mark_private(self.settings.home, source)
        if variant := next((question for question in questions if question.variant), None):
            self.listener(
                Notice(
                    f"Several rows ask {variant.text[:80]!r}, and differ in their other cells. "
                    "Each is a question of its own, but the model sees only that text: write into "
                    "it, as with `template`, whatever the model needs from the row."
                )
            )
        return questions, source, urls

    def _find_answers(
        self, questions: Sequence[Question], source: Path | None, arms: Sequence[ArmSettings]
    ) -> frozenset[Path]:
        """The question file, and the workspaces' other files that would give the answers away."""
        home, hidden = self.settings.home, {source} if source else set()
        roots = filter(None, {arm.settings.workspace for arm in arms if not arm.settings.replay})
        for root in roots:
            workspace = Workspace(root, frozenset({home, *hidden, *list_hidden_files(home, root)}))
            keys = make_answer_keys(questions, self.column and str(self.column), self.template)
            names = (name for key in keys for name in key.find_copies(workspace))
            copies = {(root / name).resolve() for name in names}
            self._report_hidden(copies, root, "answers to these questions")
            hidden |= copies
        return frozenset(hidden)

    def _report_hidden(self, paths: Collection[Path], root: Path, content: str) -> None:
        if names := [f"`{name}`" for name in _name_files(paths, root)]:
            more = f" and {len(names) - _FILES_NAMED:,} more" if names[_FILES_NAMED:] else ""
            shown = ", ".join(names[:_FILES_NAMED]) + more
            self.listener(Notice(f"Hidden from the tools, for holding {content}: {shown}."))

    def choose_name(self, kind: str) -> str:
        """The name that was asked for, or else a new one, of which the listener is told."""
        name = self.name or f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        if self.name is None:
            self.listener(Notice(f"Saving under the name `{name}`. Pass it as `name` to resume."))
        return name

    def make_study(
        self,
        kind: str,
        arms: Sequence[ArmSettings],
        hidden: frozenset[Path] = frozenset(),
        repeats: int = 1,
        suffix: str = "",
    ) -> Study:
        """A study of these arms, under the name asked for or a new one."""
        name = self.choose_name(kind)
        if kind == "report" and (root := self.settings.workspace):
            private = list_hidden_files(self.settings.home, root)
            self._report_hidden(private, root, "expected answers or recorded runs")
        plan = Plan(
            kind=kind,
            name=name + suffix,
            arms=tuple(arms),
            environment=self.environment,
            frames=self.frames,
            hidden=hidden,
        )
        definition = {
            "kind": kind,
            "name": plan.name,
            "settings": encode_settings(self.settings, self.environment),
            "environment": encode_environment(self.settings, self.environment),
            "frames": {name: frame.digest for name, frame in self.frames.items()},
            "column": None if self.column is None else str(self.column),
            "template": self.template,
        }
        return Study(
            plan=plan,
            settings=self.settings,
            listener=self.listener,
            repeats=repeats,
            concurrency=self.concurrency,
            cluster=self.cluster,
            output=self.output,
            retry=self.retry,
            definition={} if kind == "judge" else definition,
        )


@dataclass(frozen=True)
class Judge:
    """Puts a judge's prompts to a model as a study, so they are saved, resumed and recorded."""

    request: StudyRequest

    def __call__(self, prompts: Sequence[str], model: Any) -> Sequence[Answer]:
        settings = self.request.settings
        settings = make_judge_settings(
            settings.model_copy(update={} if model is None else {"judge": model})
        )
        alias = name_of(settings.judge) if settings.has_judge_model else ""
        changes: dict[str, Any] = dict.fromkeys(("prompt", "judge", "mcp"))
        changes |= {"style": "direct", "instructions": "", "verify": "off"}
        if settings.temperature:  # If it is unset, each model keeps its own advised default.
            changes["temperature"] = 0
        settings = settings.model_copy(update=changes)
        request = replace(self.request, settings=settings)
        suffix = f", judged by {alias or 'its own model'}"
        study = request.make_study("judge", [ArmSettings("judge", settings, alias)], suffix=suffix)
        study = name_apart(study, settings.model)
        (answers,) = study.run(prompts).values()
        # Its verdicts on answers that have since been replaced were paid for too.
        with closing(Store(settings.home)) as store:
            stored = StoredStudy(store, study.stored_name).load_answers(or_failed=True)
            unused = sum_spending(answer for key, answer in stored if key not in answers)
        first, *others = answers.values()
        origin = replace(
            first.origin, replaced_usage=add_usage([first.origin.replaced_usage, unused])
        )
        return [replace(first, origin=origin), *others]

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as a judge with no model, so that a pickled comparison holds no API key."""
        return partial, (judge_alone, self.request.settings.home, self.request.name)


def judge_alone(home: Path, name: str, prompts: Sequence[str], model: Any) -> Sequence[Answer]:
    """Put a judge's prompts to a model for a comparison that has no assistant behind it."""
    if model is None or model == "self":
        raise SettingsError(
            "A loaded or copied comparison has no model. Give it one, as in "
            '`rescore("judge", judge=model)`: a chat model, or its name.'
        )
    request = StudyRequest(
        settings=Settings.load(home=home, model=model),
        environment=read_environment(),
        frames={},
        listener=ignore,
        name=name,
        concurrency=None,
    )
    return Judge(request)(prompts, model)


def is_document(name: str) -> bool:
    """Whether a file is a document. One in an old format is, so that its reader reports it."""
    return is_readable(name) or (name.lower().endswith(_OLD_FORMATS) and "~$" not in name)


def _name_files(paths: Collection[Path], root: Path) -> list[str]:
    return sorted(path.relative_to(root).as_posix() for path in paths)


def check_count(name: str, value: Any) -> None:
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < 1:
        raise SettingsError(f"`{name}` must be a whole number, 1 or more, not {value!r}.")


def _find_notebooks(arms: Sequence[ArmSettings], home: Path) -> Iterator[Path]:
    """The workspaces' notebooks. The one that runs a comparison often has the expected answers."""
    for root in filter(None, {arm.settings.workspace for arm in arms}):
        names = Workspace(root, frozenset({home})).files()
        yield from ((root / name).resolve() for name in names if name.lower().endswith(".ipynb"))
