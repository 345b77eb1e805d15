"""A stored batch."""

from pathlib import Path

from research_assistant.store.studies import StoredStudy
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.batch import Batch
from research_assistant.studies.runs import Question
from research_assistant.studies.stored.questions import decode_questions
from research_assistant.studies.stored.resuming import ask_rest
from research_assistant.studies.stored.runs import load_runs
from research_assistant.studies.stored.values import decode_index


def load_batch(stored: StoredStudy) -> Batch:
    if not (definition := stored.definition):
        return _infer_batch(stored)
    runs = load_runs(stored)
    labels = definition["labels"] and decode_index(definition["labels"])
    asked = {run.position for run in runs}
    rows = {at: row for at, row in enumerate(definition["questions"]) if at not in asked}
    if rows and labels is not None:
        labels = labels.take([run.position for run in runs])
    return Batch(
        name=definition["name"],
        questions=tuple(run.question for run in runs),
        answers=tuple(run.answer for run in runs),
        home=stored.home,
        source=definition["source"] and Path(definition["source"]),
        typed=bool(definition["output"]),
        labels=labels,
        label_columns=tuple(definition["label_columns"]),
        missing=len(rows),
        waiting=dict(zip(rows, decode_questions(rows.values()), strict=True)),
    )


def resume_batch(request: StudyRequest, stored: StoredStudy) -> Batch:
    ask_rest(request, stored)
    return load_batch(stored.reopen())


def _infer_batch(stored: StoredStudy) -> Batch:
    """A batch with no definition: its answers, in the order in which they were saved."""
    answers = tuple(answer for _, answer in stored.load_answers(or_failed=True))
    questions = tuple(Question(id=str(n), text=each.question) for n, each in enumerate(answers, 1))
    typed = bool(stored.fixed.get("output"))
    return Batch(
        name=stored.name, questions=questions, answers=answers, home=stored.home, typed=typed
    )
