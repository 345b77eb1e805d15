"""The result of a batch: the answers to a set of questions."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from research_assistant.evidence.doubts import count_claims, describe_counts
from research_assistant.results import Answer, Usage
from research_assistant.store.private import mark_private_if_possible
from research_assistant.studies.export import check_destination, save_rows
from research_assistant.studies.reading import is_unfinished, sum_spending
from research_assistant.studies.rows import (
    ANSWER_COLUMNS,
    describe_question,
    list_headings,
    make_answer_columns,
    make_frame,
    make_value_columns,
    merge_row,
)
from research_assistant.studies.runs import Question
from research_assistant.studies.trajectories import add_trajectories

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Batch(Sequence[Answer]):
    """A sequence of `Answer`s in the order of the questions. A slice of it is a `Batch` too."""

    name: str
    """Pass it as `name=` to resume."""
    questions: tuple[Question, ...]
    answers: tuple[Answer, ...]
    """In the same order as `questions`."""
    home: Path
    """The folder where it is stored."""
    source: Path | None = None
    """The question file, if there was one."""
    typed: bool = False
    """Whether `output` was given."""
    labels: pd.Index | None = None
    """Private: the index of the DataFrame or Series that the questions came in."""
    label_columns: tuple[str, ...] = ()
    """Private: the questions' columns that were made of that index."""
    missing: int = 0
    """How many questions of an unfinished study have no answer yet. They are left out."""
    waiting: Mapping[int, Question] = field(default_factory=dict)
    """Private: those questions, by their place among all."""

    @property
    def finished(self) -> bool:
        """Whether every question was asked, and none ended in an error that resuming retries."""
        return not (self.missing or any(map(is_unfinished, self.answers)))

    @property
    def usage(self) -> Usage:
        """The `Usage` of all that was paid for, failed and replaced runs included."""
        return sum_spending(self.answers)

    @overload
    def __getitem__(self, index: int) -> Answer: ...

    @overload
    def __getitem__(self, index: slice) -> Batch: ...

    def __getitem__(self, index: int | slice) -> Answer | Batch:
        if not isinstance(index, slice):
            return self.answers[index]
        questions, answers = self.questions[index], self.answers[index]
        labels = None if self.labels is None else self.labels[index]
        return replace(
            self, questions=questions, answers=answers, labels=labels, missing=0, waiting={}
        )

    def __len__(self) -> int:
        return len(self.answers)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Batch | list | tuple):
            return NotImplemented
        return self.answers == tuple(other)

    def __repr__(self) -> str:
        counts = Counter(answer.status for answer in self.answers).most_common()
        summary = ", ".join(f"{count} {status}" for status, count in counts)
        if self.missing:
            summary = f"unfinished, {len(self)} of {len(self) + self.missing}; {summary}".strip(
                "; "
            )
        if claims := count_claims(self.answers):
            summary += f"; claims: {describe_counts(claims)}"
        return f"<Batch {self.name!r}: {summary or 'empty'}>"

    def _repr_html_(self) -> str:
        from research_assistant.display.studies import render_batch

        return render_batch(self)

    def to_frame(self) -> pd.DataFrame:
        """A DataFrame with a row for each question: its own columns, then the answer's.

        Questions that came in a DataFrame or Series keep their index.
        """
        typed = list_headings(make_value_columns(self.answers, self.typed))
        rows = self._make_rows()
        own = list_headings([question.columns for question in self.questions])
        gappy = [name for name in own if any(row.get(name, "") is None for row in rows)]
        frame = make_frame(rows, [*typed, *set(gappy).difference(ANSWER_COLUMNS)])
        if self.labels is None:
            return frame
        # pandas refuses to group or sort by a name that both a column and the index have.
        twice = set(self.label_columns).difference(ANSWER_COLUMNS, typed)
        return frame.drop(columns=list(twice), errors="ignore").set_axis(self.labels)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the rows of `to_frame` as `.xlsx`, `.csv`, `.parquet` or `.jsonl`; return the path.

        A `.jsonl` file also has each answer's steps, under `trajectory`.
        """
        target = check_destination(path, self.source)
        save_rows(add_trajectories(self._make_rows(), self.answers, target), target)
        if any(question.expected is not None for question in self.questions):
            mark_private_if_possible(self.home, target)
        return target

    def _make_rows(self) -> list[dict[str, Any]]:
        own = [each.columns or describe_question(each) for each in self.questions]
        blank = dict.fromkeys(list_headings(own))
        values = make_value_columns(self.answers, self.typed)
        return [
            merge_row({**blank, **columns}, value | make_answer_columns(answer))
            for columns, value, answer in zip(own, values, self.answers, strict=True)
        ]
