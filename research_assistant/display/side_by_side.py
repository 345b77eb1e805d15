"""The runs of one question as plain text, whole, and safe to print in a terminal."""

import textwrap
from collections.abc import Iterator

from research_assistant.display.answer import format_arguments
from research_assistant.display.escaping import make_printable
from research_assistant.studies.comparison.comparison import SideBySide
from research_assistant.studies.comparison.tally import MarkedScore, cause_of_loss
from research_assistant.studies.runs import Run
from research_assistant.studies.scoring.default import list_acceptable
from research_assistant.studies.scoring.scorers import Score


def write_side_by_side(shown: SideBySide) -> str:
    """The question, then each run's mark, thoughts, calls, results and answer."""
    question = shown.runs[0].question
    lines = [_label(f"Question {question.id}", question.text)]
    if question.expected is not None:
        lines.append(_label("Expected", " or ".join(map(str, list_acceptable(question.expected)))))
    repeated = any(run.repeat for run in shown.runs)
    for run, score in zip(shown.runs, shown.scores, strict=True):
        name = " ".join(run.arm.split()) + f", repeat {run.repeat}" * repeated
        lines += ["", f"== {name}: {_describe_mark(run, score)} ==", *_write_run(run, score)]
    return make_printable("\n".join(lines))


def _describe_mark(run: Run, score: Score) -> str:
    mark = {True: "right", False: "wrong", None: "not scored"}[score.correct]
    cause = cause_of_loss(run.answer, score.correct)
    return f"{mark} ({cause.replace('_', ' ')})" if cause and cause != "wrong_answer" else mark


def _write_run(run: Run, score: Score) -> Iterator[str]:
    answer = run.answer
    if not answer.steps_seen:
        yield "Its steps could not be seen."
    for number, step in enumerate(answer.steps, 1):
        yield f"Step {number}" + ", called by the code that follows" * step.from_code
        if step.thought:
            yield _label("Thought", step.thought, 1)
        yield _label("Call", step.tool, 1)
        yield from (_label(name, text, 2) for name, text in format_arguments(step).items())
        yield _label("Failed" if step.failed else "Result", step.observation, 1)
    if answer.text:
        yield _label("Answer", answer.text)
    if answer.status != "answered":
        yield _label(f"Not answered ({answer.status})", answer.error or "")
    if score.judge_reply is not None:
        yield _label("Judge", score.judge_reply)
    if isinstance(score, MarkedScore) and (said := score.describe_mark()):
        yield _label("Mark", said)


def _label(label: str, text: str, depth: int = 0) -> str:
    """A labelled text. Its later lines are indented, so that none can pass for a label of ours."""
    first, *rest = make_printable(f"{label}: {text}").rstrip().splitlines()
    return textwrap.indent("\n".join([first, *(f"  | {line}" for line in rest)]), "  " * depth)
