"""The steps of runs as rows: for a DataFrame, and for a saved `.jsonl`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from research_assistant.results import Answer
from research_assistant.studies.rows import TRAJECTORY, Rows, merge_row
from research_assistant.studies.runs import Run

_FIELDS = ("thought", "tool", "args", "observation", "failed", "fault", "seconds", "from_code")
STEP_COLUMNS = ("id", "arm", "repeat", "question", "correct", "step", *_FIELDS)


def list_steps(answer: Answer) -> list[dict[str, Any]]:
    """An answer's steps, whole, and numbered from 1 as they are shown."""
    return [
        {"step": number, **{name: getattr(step, name) for name in _FIELDS}, "args": dict(step.args)}
        for number, step in enumerate(answer.steps, 1)
    ]


def make_step_rows(runs: Sequence[Run], marks: Iterable[bool | None]) -> list[dict[str, Any]]:
    """A row for each step of each run, with whether that run was right."""
    return [
        {"id": run.question.id, "arm": run.arm, "repeat": run.repeat}
        | {"question": run.question.text, "correct": correct}
        | step
        for run, correct in zip(runs, marks, strict=True)
        for step in list_steps(run.answer)
    ]


def add_trajectories(rows: Rows, answers: Iterable[Answer], destination: Path) -> Rows:
    """The rows, each with its answer's steps if they go to a `.jsonl` file."""
    if destination.suffix.lower() != ".jsonl":
        return rows
    return [
        merge_row(row, {TRAJECTORY: list_steps(answer) if answer.steps_seen else None})
        for row, answer in zip(rows, answers, strict=True)
    ]
