"""The result of a comparison: several arms, such as styles or models, on the same questions."""

from __future__ import annotations

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from research_assistant.errors import SettingsError
from research_assistant.results import Answer, Usage
from research_assistant.store.marks import Marks
from research_assistant.store.private import mark_private_if_possible
from research_assistant.studies import edits
from research_assistant.studies.comparison.conditions import describe_period, list_arm_settings
from research_assistant.studies.comparison.framing import (
    CHANGE_COLUMNS,
    frame_verdict,
    list_changes,
)
from research_assistant.studies.comparison.marking import (
    Marking,
    digest_answer,
    make_mark,
    name_run,
)
from research_assistant.studies.comparison.rows import (
    Row,
    count_judged,
    count_losses,
    get_cost,
    make_run_row,
    summarise_arm,
)
from research_assistant.studies.comparison.tally import (
    ArmTally,
    MarkedScore,
    Pair,
    tally_arm,
)
from research_assistant.studies.comparison.typed_marks import (
    HEADINGS,
    RowReader,
    make_mark_columns,
    make_stamps,
)
from research_assistant.studies.comparison.verdict import write_verdict
from research_assistant.studies.export import check_destination, save_rows
from research_assistant.studies.reading import is_embedded, is_unfinished, sum_spending
from research_assistant.studies.rows import (
    describe_question,
    list_headings,
    make_frame,
    make_value_columns,
    to_plain,
)
from research_assistant.studies.runs import Consult, Run
from research_assistant.studies.scoring.scorers import (
    Score,
    check_scorer,
    get_original,
    score_runs,
    uses_judge,
)
from research_assistant.studies.trajectories import STEP_COLUMNS, add_trajectories, make_step_rows
from research_assistant.studies.writing import write_atomically

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_PAIR_COLUMNS = [column.name for column in fields(Pair) if column.name != "mean_square"]
_CORRECTED_PAIR_COLUMNS = ("corrected", "uncorrected")
_RUN_NAMES = ["id", "arm", "repeat"]


@dataclass(frozen=True, kw_only=True, repr=False)
class SideBySide:
    """The runs of one question. A notebook, or `print`, shows each arm's steps and answer."""

    runs: tuple[Run, ...]
    scores: tuple[Score, ...]
    """In the same order as `runs`."""

    def __repr__(self) -> str:
        return f"<SideBySide {self.runs[0].question.id!r}: {len(self.runs)} runs>"

    def __str__(self) -> str:
        from research_assistant.display.side_by_side import write_side_by_side

        return write_side_by_side(self)

    def _repr_html_(self) -> str:
        from research_assistant.display.studies import render_side_by_side

        return render_side_by_side(self)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison:
    """The scored runs of several arms on the same questions. Its `str` is the verdict.

    An arm is one of the things compared: a style on a model, or any named settings.
    """

    name: str
    """Pass it as `name=` to resume."""
    runs: Sequence[Run]
    scorer: Any = None
    """The scorer, as you passed it."""
    rubric: str = ""
    """What the judge was told counts as right."""
    judge: Any = None
    """The judge that `rescore` was given, if any."""
    consult: Consult
    """Private: puts a judge's prompts to its model."""
    home: Path
    """The folder where it is stored."""
    source: Path | None = None
    """The question file, if there was one."""
    typed: bool = False
    """Whether `output` was given."""
    judge_usage: Usage = field(default_factory=Usage)
    """The `Usage` of the judge that gave the scores, if one did."""
    arm_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For each arm, its model, its style and the settings that were given, with no key."""
    missing: int = 0
    """How many runs of an unfinished study are still to be made."""
    cautions: tuple[str, ...] = ()
    """Private: what the verdict is to say of where the runs came from."""
    matched: tuple[tuple[str, str], ...] = ()
    """Private: after `against`, each of the first study's arms with its match in the other."""
    machine_scores: tuple[Score, ...] = field(init=False)
    """The scorer's `Score` for each of `runs`, whatever a person has marked."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "runs", tuple(self.runs))
        scores = score_runs(self.runs, self.scorer, self._ask_judge, self.rubric)
        object.__setattr__(self, "machine_scores", scores)

    def _ask_judge(self, prompts: Sequence[str], model: Any) -> Sequence[Answer]:
        replies = self.consult(prompts, self.judge if model is None else model)
        usage = sum_spending(replies)
        usage = replace(usage, cost=usage.cost or 0.0) if any(map(is_embedded, replies)) else usage
        object.__setattr__(self, "judge_usage", usage)
        return replies

    @property
    def scores(self) -> tuple[Score, ...]:
        """A `Score` for each of `runs`, in the same order. A person's mark outranks the scorer."""
        return self.marking.scores

    @property
    def usage(self) -> Usage:
        """The `Usage` of all that was paid for: the judge, and failed and replaced runs, too."""
        return sum_spending((run.answer for run in self.runs), self.judge_usage)

    @property
    def finished(self) -> bool:
        """Whether every run is made and scored, with no error that resuming would retry."""
        is_behind = self.missing or getattr(self.scorer, "unscored", 0)
        return not (is_behind or any(is_unfinished(run.answer) for run in self.runs))

    @property
    def period(self) -> str:
        """When the runs were made, from the first to the last, in words."""
        return describe_period(self.runs)

    @property
    def arms(self) -> tuple[str, ...]:
        """The arms' names."""
        return tuple(dict.fromkeys(run.arm for run in self.runs))

    @property
    def verdict(self) -> str:
        """A paragraph on which arm beats which, or how many questions it would take to tell."""
        return " ".join(self.statements)

    @property
    def statements(self) -> list[str]:
        """Private: the verdict's parts, each of which can be translated alone."""
        return frame_verdict(self, self._arms, write_verdict(self._arms, self._pairs))

    def summary(self, by: str | None = None) -> pd.DataFrame:
        """A DataFrame with a row for each arm: accuracy with its 95% interval, cost and time.

        With `by`, a column of the questions, there is a row for each arm and each value.
        """
        if by is None:
            return _to_frame(self._summarise(self._arms), index="arm")
        known = list_headings([run.question.columns for run in self.runs])
        if by not in known:
            names = ", ".join(map(repr, known)) or "none"
            raise SettingsError(f"The questions have no column {by!r}. They have: {names}.")
        groups = defaultdict(list)
        for run, score in zip(self.runs, self.scores, strict=True):
            value = to_plain(run.question.columns.get(by))
            label = str(value) if isinstance(value, list | dict) else value
            groups[run.arm, label].append((run, score))
        rows = self._summarise(tally_arm(arm, scored) for (arm, _), scored in groups.items())
        import pandas as pd

        index = pd.MultiIndex.from_tuples(list(groups), names=["arm", by])
        return pd.DataFrame(rows, index=index).drop(columns="arm")

    def pairs(self) -> pd.DataFrame:
        """A DataFrame with a row for each pair of arms: the difference and its test."""
        return _to_frame(self._make_pair_rows(list), columns=self._list_pair_columns())

    def failures(self) -> pd.DataFrame:
        """A DataFrame with a row for each arm: the runs that it lost to each cause."""
        return _to_frame(list(map(count_losses, self._arms)), index="arm")

    def to_frame(self) -> pd.DataFrame:
        """A DataFrame with a row for each run."""
        return make_frame(self._make_run_rows(), list_headings(self._values))

    def steps(self) -> pd.DataFrame:
        """A DataFrame with a row for each step of each run: its thought, call and result."""
        rows = make_step_rows(self.runs, (score.correct for score in self.scores))
        return _to_frame(rows, columns=list(STEP_COLUMNS))

    def side_by_side(self, id: str | int) -> SideBySide:
        """A `SideBySide` of the question with this id."""
        scored = zip(self.runs, self.scores, strict=True)
        found = [(run, score) for run, score in scored if run.question.id == str(id)]
        if not found:
            ids = list(dict.fromkeys(run.question.id for run in self.runs))
            some = ", ".join(map(repr, ids[:5])) + (", …" if ids[5:] else "")
            raise SettingsError(f"No question has the id {id!r}. Pass one of the ids: {some}")
        runs, scores = zip(*found, strict=True)
        return SideBySide(runs=runs, scores=scores)

    def plot(self) -> Figure:
        """A matplotlib `Figure`: accuracy with its intervals, and against cost, tokens or time."""
        from research_assistant.display.plot import plot_comparison

        return plot_comparison(self)

    def mark(
        self, id: str | int, arm: str, correct: bool, *, repeat: int = 0, note: str = ""
    ) -> None:
        """Store your own mark on a run. It outranks the scorer for as long as the answer stands."""
        run = self._find_run(id, arm, repeat)
        try:
            value = edits.read_yes_no(correct)
        except ValueError:
            raise SettingsError(
                f"`correct` cannot be {correct!r}. Pass True or False; `unmark` takes a mark back."
            ) from None
        self._find_marks(run).add(make_mark(run, value, str(to_plain(note) or "")))

    def unmark(self, id: str | int, arm: str, *, repeat: int = 0) -> None:
        """Take your mark on a run back, so that the scorer's counts again."""
        run = self._find_run(id, arm, repeat)
        self._find_marks(run).remove(name_run(run))

    def to_mark(self, n: int) -> pd.DataFrame:
        """A DataFrame of `n` more runs, drawn at random, or of all that are left.

        Once you have marked them, the summary, the pairs and the verdict allow for the scorer's
        errors. Marks on runs of your own choosing cannot do that.
        """
        if type(count := to_plain(n)) is not int or count < 0:
            raise SettingsError(
                f"`n` cannot be {n!r}. Pass how many runs you will mark, such as 50."
            )
        rows = [
            describe_question(run.question)
            | {"arm": run.arm, "repeat": run.repeat, "answer": run.answer.text}
            for run in self.marking.draw(count)
        ]
        return _to_frame(rows, columns=[*_RUN_NAMES, "question", "expected", "answer"])

    def apply_edits(self, path: str | os.PathLike[str]) -> pd.DataFrame:
        """Store the marks typed into a saved `.xlsx` or `.csv`, under `your_mark` or `correct`.

        Returns a DataFrame of them, with each one's `outcome`. A run that was marked since the
        file was saved keeps that mark. If any row cannot be read, nothing is stored.
        """
        runs = {(self._find_marks(run), name_run(run)): run for run in self.runs}
        outcomes = edits.apply_edits(path, HEADINGS, RowReader(self.marking, self._find_run))
        rows = []
        for row, edit, outcome in outcomes:
            run = runs[edit.marks, edit.mark.item]
            if outcome == edits.APPLIED and edit.mark.judged != digest_answer(run):
                outcome = "kept, not counted: the answer has changed"
            if outcome not in (edits.APPLIED, edits.UNCHANGED):
                logging.getLogger(__name__).warning("The mark in row %d is %s.", row, outcome)
            rows.append([row, run.question.id, run.arm, run.repeat, edit.mark.value, outcome])
        return _to_frame(rows, columns=["row", *_RUN_NAMES, "correct", "outcome"])

    def against(self, other: Comparison) -> Comparison:
        """A `Comparison` of both studies' arms, named `study/arm`, on the questions they share.

        Each run keeps its own study's score and marks. The verdict, and `changes()`, say what got
        better and worse from `other` to this one.
        """
        from research_assistant.studies.stored.against import set_against

        return set_against(self, other)

    def changes(self) -> pd.DataFrame:
        """After `against`, a DataFrame of the questions on which an arm got better or worse."""
        if not self.matched:
            raise SettingsError("`changes` needs two studies: call `against(other).changes()`.")
        return _to_frame(list_changes(self._arms, self.matched), columns=list(CHANGE_COLUMNS))

    def rescore(
        self, scorer: Any = ..., *, judge: Any = None, rubric: str | None = None
    ) -> Comparison:
        """A new `Comparison` of the same runs, scored another way. No question is asked again.

        `judge` is a chat model or its name. A judge keeps the `rubric` unless you give another.
        """
        if scorer is ...:
            if judge is None and rubric is None:
                raise SettingsError("`rescore` needs a `scorer`, a `judge` or a `rubric`.")
            was = get_original(self.scorer)
            scorer = was if uses_judge(was) and (judge is None or isinstance(was, str)) else "judge"
            judge = self.judge if judge is None else judge
        if rubric is None:
            rubric = self.rubric if uses_judge(scorer) else ""
        check_scorer(scorer, rubric, judge)
        return replace(self, scorer=scorer, judge=judge, rubric=rubric, judge_usage=Usage())

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a report, a table for a paper or the runs, and return the path.

        A report is `.html`, and a table `.tex` or `.md`. The runs are `.xlsx`, `.csv`, `.parquet`,
        or `.jsonl`, which has their steps too.
        """
        destination = check_destination(path, self.source, also=(".html", ".tex", ".md"))
        is_report = destination.suffix.lower() == ".html"
        if is_report:
            from research_assistant.display.studies import render_report

            write_atomically(destination, render_report(self).encode())
        elif (suffix := destination.suffix.lower()) in (".tex", ".md"):
            from research_assistant.display.latex_table import write_latex
            from research_assistant.display.paper_table import build_table, write_markdown

            write = write_latex if suffix == ".tex" else write_markdown
            write_atomically(destination, write(build_table(self)).encode())
        else:
            sheets = {
                "summary": self._summarise(self._arms),
                "pairs": self._make_pair_rows(", ".join),
                "failures": list(map(count_losses, self._arms)),
                "settings": list_arm_settings(self.runs, self.arm_settings),
            }
            answers = (run.answer for run in self.runs)
            to_type_in = destination.suffix.lower() in (".xlsx", ".csv")
            rows = add_trajectories(self._make_run_rows(to_type_in), answers, destination)
            save_rows(rows, destination, more_sheets=sheets)
        # A later run of these questions knows a table of their answers by sight, but no report.
        if is_report or any(run.question.expected is not None for run in self.runs):
            mark_private_if_possible(self.home, destination)
        return destination

    def __repr__(self) -> str:
        total = f" of {len(self.runs) + self.missing}" if self.missing else ""
        return f"<Comparison {self.name!r}: {', '.join(self.arms)}; {len(self.runs)}{total} runs>"

    def __str__(self) -> str:
        return self.verdict

    def _repr_html_(self) -> str:
        from research_assistant.display.studies import render_comparison

        return render_comparison(self)

    @property
    def marking(self) -> Marking:
        """Private: the marks as the store has them now, as another process may add some."""
        stored = {marks: marks.load() for marks in self._sources}
        if "_last" not in vars(self) or vars(self)["_last"].stored != stored:
            own = Marks(self.home, self.name)
            vars(self)["_last"] = Marking(self.runs, self.machine_scores, own, stored)
        marking: Marking = vars(self)["_last"]
        return marking

    @cached_property
    def _sources(self) -> set[Marks]:
        return set(map(self._find_marks, self.runs))

    @property
    def _arms(self) -> tuple[ArmTally, ...]:
        return self.marking.arms

    @property
    def _pairs(self) -> tuple[Pair, ...]:
        return self.marking.pairs

    def _find_marks(self, run: Run) -> Marks:
        return run.marks or Marks(self.home, self.name)

    def _find_run(self, id: str | int, arm: str, repeat: Any) -> Run:
        found = list(self.runs)
        tests: list[tuple[str, Any, Callable[[Run], Any]]] = [
            ("arm", str(arm), lambda run: run.arm),
            ("id", str(id), lambda run: run.question.id),
            ("repeat", repeat, lambda run: run.repeat),
        ]
        for name, wanted, get in tests:
            known = list(dict.fromkeys(map(get, found)))
            if not (found := [run for run in found if get(run) == wanted]):
                some = ", ".join(map(repr, known[:8])) + (", …" if known[8:] else "")
                raise SettingsError(f"No run has the {name} {wanted!r}. Use one of: {some}")
        if found[1:]:
            raise SettingsError(f"Several questions have the id {id!r}. Give each its own.")
        return found[0]

    def _list_pair_columns(self) -> list[str]:
        unused = () if any(arm.sample for arm in self._arms) else _CORRECTED_PAIR_COLUMNS
        return [column for column in _PAIR_COLUMNS if column not in unused]

    def _summarise(self, arms: Iterable[ArmTally]) -> list[Row]:
        """A row for each arm. One verdict may serve several runs, so they share its cost evenly."""
        cost = get_cost(self.judge_usage) if self.judge_usage.requests else 0
        each = cost / (count_judged(self.machine_scores) or 1)
        judged = ((arm, count_judged(arm.scores)) for arm in arms)
        corrected = any(arm.sample for arm in self._arms)
        return [summarise_arm(arm, count and count * each, corrected) for arm, count in judged]

    def _make_pair_rows(self, format_ids: Callable[[Sequence[str]], Any]) -> list[Row]:
        columns = self._list_pair_columns()
        return [
            {column: row[column] for column in columns}
            | {"only_a": format_ids(row["only_a"]), "only_b": format_ids(row["only_b"])}
            for row in map(asdict, self._pairs)
        ]

    def _make_run_rows(self, to_type_in: bool = False) -> list[Row]:
        judged = any(score.judge_reply is not None for score in self.machine_scores)
        marking = self.marking
        marks = list(map(make_mark_columns, marking.scores))
        if not any(isinstance(score, MarkedScore) for score in marking.scores):
            marks = [dict.fromkeys(["your_mark", "your_note"] * to_type_in) for _ in marks]
        if to_type_in:
            for row, stamp in zip(marks, make_stamps(marking), strict=True):
                row[edits.STAMP] = stamp
        parts = zip(self.runs, marking.scores, self._values, marks, strict=True)
        return [make_run_row(*each, judged) for each in parts]

    @cached_property
    def _values(self) -> list[Row]:
        return make_value_columns([run.answer for run in self.runs], self.typed)


def _to_frame(rows: list[Any], index: str = "", columns: list[str] | None = None) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame(rows, columns=columns)
    return frame.set_index(index) if index and rows else frame
