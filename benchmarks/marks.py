"""How each run of the accuracy benchmark went, in a form that holds none of the data's text."""

import csv
import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Self

import pandas as pd

from benchmarks.data_sets import Case
from research_assistant import Answer, Comparison
from research_assistant.studies.comparison.tally import cause_of_loss
from research_assistant.studies.scoring import is_right
from research_assistant.studies.values import Question, Run

RIGHT = "right"


@dataclass(frozen=True)
class Mark:
    arm: str
    data_set: str
    question: str
    """A digest of its text."""
    outcome: str
    """`RIGHT`, or why the run was lost."""
    tokens: int
    seconds: float
    read: str = ""
    """Filled in by whoever reads the answer: "right" or "wrong", whatever the scorer said."""

    @classmethod
    def of(cls, arm: str, case: Case, answer: Answer) -> Self:
        cause = cause_of_loss(answer, is_right(answer.text, case.expected, case.question))
        tokens = answer.usage.input_tokens + answer.usage.output_tokens
        return cls(
            arm, case.data_set, digest(case), cause or RIGHT, tokens, round(answer.seconds, 1)
        )


def digest(case: Case) -> str:
    return hashlib.sha256(case.question.encode()).hexdigest()[:10]


def read_marks(path: Path) -> list[Mark]:
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [Mark(**r | {"tokens": int(r["tokens"]), "seconds": float(r["seconds"])}) for r in rows]


def add_mark(path: Path, mark: Mark) -> None:
    with path.open("a", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [each.name for each in fields(Mark)], lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerow(asdict(mark))


def compared(marks: Sequence[Mark]) -> Comparison:
    """The marks as a comparison, in which a right run answers 1 and any other answers 0."""
    questions = list(dict.fromkeys(mark.question for mark in marks))
    runs = [
        Run(
            arm=mark.arm,
            position=questions.index(mark.question),
            repeat=0,
            question=Question(id=mark.question, text=mark.question, expected=1),
            answer=Answer(
                question=mark.question, text=f"{mark.outcome == RIGHT:d}", status="answered"
            ),
        )
        for mark in marks
    ]
    return Comparison(name="accuracy", runs=runs, consult=lambda *_: (), home=Path())


def report(marks: Sequence[Mark]) -> str:
    comparison, frame = compared(marks), pd.DataFrame(marks)
    right = pd.crosstab(frame.arm, frame.data_set, frame.outcome == RIGHT, aggfunc="sum")
    table = comparison.summary()[["n", "accuracy", "ci_low", "ci_high"]].join(right)
    table["tokens"] = frame.groupby("arm").tokens.mean().round()
    table["read right"] = (frame.read == RIGHT).groupby(frame.arm).sum()
    table["median s"] = frame.groupby("arm").seconds.median()
    parts = [
        table,
        pd.crosstab(frame.arm, frame.outcome),
        comparison.pairs().loc[:, :"p_adjusted"],
    ]
    return "\n\n".join([*(part.round(3).to_string() for part in parts), comparison.verdict])
