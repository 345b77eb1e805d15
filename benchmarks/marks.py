"""How each run of a benchmark went, in a form that holds none of the data's text."""

import csv
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import pandas as pd

from research_assistant import Answer, Comparison
from research_assistant.agents.language import CHINESE, ENGLISH
from research_assistant.studies.runs import Question, Run

RIGHT, OPENLY_WRONG, SILENTLY_WRONG = "right", "openly wrong", "silently wrong"

_ADMISSION = re.compile(
    r"(?:\bnot|n['’]t|cannot|unable to)(?: \w+){0,3} (?:f[io]u?nd|mention|report|state|say|provid"
    r"|specif|contain|includ|availab|know|determin|answer|give|hold|exist|have|present|list)"
    r"|\bno (?:\w+ ){0,2}(?:information|data|mention|papers?|columns?|records?|stud|match|such)"
    r"|没有(?:找到|提[到及供]|报告|相关|包含|给出|说明|关于|记录)|未(?:找到|提[到及供]|报告|能|给出)"
    r"|找不到|无法|不包含|不存在",
    re.IGNORECASE,
)
_DOUBTS = [
    sentence.partition("{}")[0]
    for language in (ENGLISH, CHINESE)
    for sentence in (language.unconfirmed, language.unknown_names)
]


def admits(answer: Answer) -> bool:
    """Whether the text says that the answer is not known."""
    return bool(_ADMISSION.search(answer.text))


@dataclass(frozen=True)
class Mark:
    arm: str
    kind: str
    question: str
    """Its id."""
    outcome: str
    """A wrong run is open if it failed, admitted as much, said that it may be wrong, or
    had a claim flagged."""
    tokens: int
    seconds: float


def mark_of(arm: str, kind: str, question: str, answer: Answer, right: bool) -> Mark:
    flagged = answer.status != "answered" or any(check.flagged for check in answer.checks)
    flagged |= any(doubt in answer.text for doubt in _DOUBTS)
    outcome = RIGHT if right else OPENLY_WRONG if flagged or admits(answer) else SILENTLY_WRONG
    tokens = answer.usage.input_tokens + answer.usage.output_tokens
    return Mark(arm, kind, question, outcome, tokens, round(answer.seconds, 1))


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
    table = comparison.summary()[["n", "accuracy", "ci_low", "ci_high"]]
    table = table.join(pd.crosstab(frame.arm, frame.outcome))
    table["tokens"] = frame.groupby("arm").tokens.mean().round()
    table["median s"] = frame.groupby("arm").seconds.median()
    by_kind = pd.crosstab(frame.kind, frame.arm, frame.outcome == RIGHT, aggfunc="sum")
    by_kind.insert(0, "of", frame.groupby("kind").question.nunique())
    return "\n\n".join([table.round(3).to_string(), by_kind.to_string(), comparison.verdict])
