"""The questions, the folders that they are asked in, and how an answer is marked.

The questions are model-written, from the files alone. The two halves share no file.
"""

import json
import math
import re
import shutil
from pathlib import Path

from benchmarks.asking import Case
from benchmarks.data_sets import records
from benchmarks.marks import admits
from research_assistant import Answer
from research_assistant.sample import copy_sample

HERE = Path(__file__).parent
HALVES = ("tuning", "held-out")
FOLDERS = json.loads((HERE / "folders.json").read_text(encoding="utf-8"))

_PLACES = {".pdf": "papers", ".csv": "data"}
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")


def load_cases(half: str, scratch: Path) -> list[Case]:
    return [
        Case(
            id=row["id"],
            kind=row["kind"],
            question=row["question"],
            expected={name: row[name] for name in ("expected", "needs", "rejects")},
            workspace=str(scratch / row["folder"]),
            earlier=[question for question, _ in row["history"]],
        )
        for row in records(HERE / f"{half}.jsonl")
    ]


def make_folders(data: Path, scratch: Path) -> None:
    for name, folder in FOLDERS.items():
        if folder["sample"]:
            copy_sample(scratch / name)
        for file in map(Path, folder["files"]):
            target = scratch / name / _PLACES.get(file.suffix, "") / file.name
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(data / file, target)


def score(answer: Answer, case: Case) -> bool:
    """Right if it has one alternative of each group in `needs`, and none of `rejects`.

    Where the folder has no answer, right means saying so. Anywhere else, an answer that only
    names where it looked is not right for having a word of a title.
    """
    if case.kind == "unanswerable":
        return admits(answer)
    needs, rejects = case.expected["needs"], case.expected["rejects"]
    text = re.sub(r"\[\d+\]|(?:I looked in|查找范围)[:：].*", "", answer.text).casefold()
    has_all = all(any(_holds(text, each) for each in group) for group in needs)
    return has_all and not any(_holds(text, each) for each in rejects)


def _holds(text: str, wanted: str | float) -> bool:
    if isinstance(wanted, str):
        return wanted.casefold() in text
    numbers = (float(number.replace(",", "")) for number in _NUMBER.findall(text))
    tolerance = 0 if isinstance(wanted, int) else 0.01
    return any(math.isclose(number, abs(wanted), rel_tol=tolerance) for number in numbers)
