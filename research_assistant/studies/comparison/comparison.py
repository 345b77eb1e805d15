"""The result of a comparison: several arms, such as styles or models, on the same questions."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from research_assistant.errors import SettingsError
from research_assistant.results import Answer
from research_assistant.store.private import mark_private
from research_assistant.studies.comparison.tally import (
    CAUSES,
    ArmTally,
    Pair,
    cause_of_loss,
    mean,
    tally_arms,
    tally_pairs,
    unit_of,
)
from research_assistant.studies.comparison.verdict import write_verdict
from research_assistant.studies.export import check_destination, save_rows, write_atomically
from research_assistant.studies.reading import total_usage
from research_assistant.studies.rows import (
    answer_columns,
    basics_of,
    headings_of,
    merged_row,
    plain,
    typed_frame,
    value_columns,
)
from research_assistant.studies.runs import Consult, Run
from research_assistant.studies.scoring.scorers import Score, score_runs

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Row = dict[str, Any]
_PAIR_COLUMNS = [column.name for column in fields(Pair) if column.name != "mean_square"]


@dataclass(frozen=True, kw_only=True, repr=False)
class SideBySide:
    """Every arm's runs of one question."""

    runs: tuple[Run, ...]
    scores: tuple[Score, ...]

    def __repr__(self) -> str:
        return f"<SideBySide {self.runs[0].question.id!r}: {len(self.runs)} runs>"

    def _repr_html_(self) -> str:
        from research_assistant.display.studies import side_by_side_html

        return side_by_side_html(self)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison:
    """The scored runs of a comparison."""

    name: str
    runs: Sequence[Run]
    scorer: Any = None
    consult: Consult
    home: Path
    source: Path | None = None
    """The question file, which `save` will not overwrite."""
    typed: bool = False
    """Whether `output=` was given, so that its rows have the values."""
    scores: tuple[Score, ...] = field(init=False)
    """One for each of `runs`, in the same order."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "runs", tuple(self.runs))
        object.__setattr__(self, "scores", score_runs(self.runs, self.scorer, self.consult))

    @property
    def arms(self) -> tuple[str, ...]:
        return tuple(arm.name for arm in self._arms)

    @property
    def verdict(self) -> str:
        """Who beats whom, or how many questions it would take to tell."""
        return write_verdict(self._arms, self._pairs)

    def summary(self, by: str | None = None) -> pd.DataFrame:
        """For each arm, its accuracy with a 95% interval, and the means of a run.

        `by` names a column of the questions, for a row for each arm and each of its values.
        """
        if by is None:
            return _frame([_summary_row(arm) for arm in self._arms], index="arm")
        known = headings_of([run.question.columns for run in self.runs])
        if by not in known:
            names = ", ".join(map(repr, known)) or "none"
            raise SettingsError(f"The questions have no column {by!r}. They have: {names}.")
        groups = defaultdict(list)
        for run, score in zip(self.runs, self.scores, strict=True):
            value = plain(run.question.columns.get(by))
            groups[run.arm, str(value) if isinstance(value, list | dict) else value].append(
                (run, score)
            )
        rows = [_summary_row(tally_arms(*zip(*g, strict=True))[0]) for g in groups.values()]
        import pandas as pd

        index = pd.MultiIndex.from_tuples(list(groups), names=["arm", by])
        return pd.DataFrame(rows, index=index).drop(columns="arm")

    def pairs(self) -> pd.DataFrame:
        """For each two arms, the accuracy of `a` less that of `b`, with its test."""
        return _frame(self._pair_rows(), columns=_PAIR_COLUMNS)

    def failures(self) -> pd.DataFrame:
        """For each arm, how many runs it lost to each cause."""
        return _frame(self._failure_rows(), index="arm")

    def to_frame(self) -> pd.DataFrame:
        """One row for each run."""
        return typed_frame(self._run_rows(), headings_of(self._values()))

    def side_by_side(self, id: str | int) -> SideBySide:
        """The question with this id: a notebook shows each arm's answer and steps."""
        found = [index for index, run in enumerate(self.runs) if run.question.id == str(id)]
        if not found:
            ids = list(dict.fromkeys(run.question.id for run in self.runs))
            some = ", ".join(map(repr, ids[:5])) + (", …" if ids[5:] else "")
            raise SettingsError(f"No question has the id {id!r}. Pass one of the ids: {some}")
        return SideBySide(
            runs=tuple(self.runs[index] for index in found),
            scores=tuple(self.scores[index] for index in found),
        )

    def plot(self) -> Figure:
        """Accuracy with its intervals, and against cost (or tokens, or time, if not known)."""
        from research_assistant.display.plot import plot_comparison

        return plot_comparison(self)

    def rescore(self, scorer: Any) -> Comparison:
        """The same runs under another scorer. No question is asked again."""
        return replace(self, scorer=scorer)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write an .html report, or the runs as .csv, .jsonl or .xlsx (with the other tables)."""
        destination = check_destination(path, self.source, also=(".html",))
        mark_private(self.home, destination)
        if destination.suffix.lower() == ".html":
            from research_assistant.display.studies import report_html

            write_atomically(destination, report_html(self).encode())
            return destination
        flipped = [
            row | {side: ", ".join(row[side]) for side in ("only_a", "only_b")}
            for row in self._pair_rows()
        ]
        sheets = {
            "summary": [_summary_row(arm) for arm in self._arms],
            "pairs": flipped,
            "failures": self._failure_rows(),
        }
        save_rows(self._run_rows(), destination, more_sheets=sheets)
        return destination

    def __repr__(self) -> str:
        return f"<Comparison {self.name!r}: {', '.join(self.arms)}; {len(self.runs)} runs>"

    def __str__(self) -> str:
        return self.verdict

    def _repr_html_(self) -> str:
        from research_assistant.display.studies import comparison_html

        return comparison_html(self)

    @cached_property
    def _arms(self) -> tuple[ArmTally, ...]:
        return tally_arms(self.runs, self.scores)

    @cached_property
    def _pairs(self) -> tuple[Pair, ...]:
        return tally_pairs(self._arms)

    def _pair_rows(self) -> list[Row]:
        return [
            {column: row[column] for column in _PAIR_COLUMNS}
            | {"only_a": list(row["only_a"]), "only_b": list(row["only_b"])}
            for row in map(asdict, self._pairs)
        ]

    def _failure_rows(self) -> list[Row]:
        return [
            {"arm": arm.name} | {cause: arm.losses[cause] for cause in CAUSES} for arm in self._arms
        ]

    def _run_rows(self) -> list[Row]:
        judged = any(score.judge_reply is not None for score in self.scores)
        parts = zip(self.runs, self.scores, self._values(), strict=True)
        return [_run_row(run, score, values, judged) for run, score, values in parts]

    def _values(self) -> list[Row]:
        answers = [run.answer for run in self.runs]
        return value_columns(answers) if self.typed else [{}] * len(answers)


def share_supported(answers: Iterable[Answer]) -> float:
    """The share of all these answers' claims that are supported; NaN when there are none."""
    return mean(check.supported for answer in answers for check in answer.checks)


def _run_row(run: Run, score: Score, values: Row, judged: bool) -> Row:
    question = run.question
    ours = {
        "arm": run.arm,
        "repeat": run.repeat,
        # The user's own column of that name already says it.
        **{
            name: value
            for name, value in basics_of(question).items()
            if name not in question.columns
        },
        "correct": score.correct,
        "score": score.value,
        "failure": cause_of_loss(run.answer, score.correct),
    }
    if judged:
        ours |= {"judge_reply": score.judge_reply, "judge_unclear": score.unclear}
    return merged_row(question.columns, ours | values | answer_columns(run.answer))


def _summary_row(arm: ArmTally) -> Row:
    answers = [run.answer for run in arm.runs]
    usages = [answer.usage for answer in answers]
    cost = total_usage(answers).cost
    total = math.nan if cost is None else cost
    low, high = arm.interval
    return {
        "arm": arm.name,
        "n": len(arm.shares) or len({unit_of(run) for run in arm.runs}),
        "accuracy": arm.accuracy,
        "ci_low": low,
        "ci_high": high,
        "score": arm.score,
        "runs": len(answers),
        "answered": mean(answer.status == "answered" for answer in answers),
        "supported": share_supported(answers),
        "steps": mean(len(answer.steps) for answer in answers),
        "repairs": mean(answer.repairs for answer in answers),
        "tokens": mean(usage.input_tokens + usage.output_tokens for usage in usages),
        "cost": total / len(answers),
        "total_cost": total,
        "seconds": mean(answer.seconds for answer in answers),
    }


def _frame(rows: list[Row], index: str = "", columns: list[str] | None = None) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame(rows, columns=columns)
    return frame.set_index(index) if index and rows else frame
