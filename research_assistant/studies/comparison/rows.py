"""The rows of a comparison's tables: one for a run, and one for an arm."""

import math
from collections.abc import Iterable
from typing import Any

from research_assistant.evidence.doubts import STATES, count_claims
from research_assistant.results import Usage
from research_assistant.studies.comparison.tally import (
    CAUSES,
    ArmTally,
    cause_of_loss,
    identify_question,
    mean,
)
from research_assistant.studies.reading import sum_spending, sum_usage
from research_assistant.studies.rows import (
    describe_question,
    make_answer_columns,
    merge_row,
)
from research_assistant.studies.runs import Run
from research_assistant.studies.scoring.scorers import (
    Score,
)

Row = dict[str, Any]


def make_run_row(run: Run, score: Score, values: Row, marks: Row, judged: bool) -> Row:
    question = run.question
    basics = describe_question(question)
    ours = {
        "arm": run.arm,
        "repeat": run.repeat,
        **{name: value for name, value in basics.items() if name not in question.columns},
        "correct": score.correct,
        "score": score.value,
        "failure": cause_of_loss(run.answer, score.correct),
    }
    if judged:
        ours |= {"judge_reply": score.judge_reply, "judge_unclear": score.unclear}
    # The cells to type in come straight after the answer that they judge.
    beside = {"answer": None} | {name: marks[name] for name in list(marks)[:2]}
    return merge_row(
        question.columns, ours | values | beside | make_answer_columns(run.answer) | marks
    )


def count_losses(arm: ArmTally) -> Row:
    return {"arm": arm.name} | {cause: arm.losses[cause] for cause in CAUSES}


def count_judged(scores: Iterable[Score]) -> int:
    return sum(score.judge_reply is not None for score in scores)


def get_cost(usage: Usage) -> float:
    return math.nan if usage.cost is None else usage.cost


def summarise_arm(arm: ArmTally, judge_cost: float, corrected: bool) -> Row:
    answers = [run.answer for run in arm.runs]
    low, high = arm.interval
    claims = count_claims(answers)
    return {
        "arm": arm.name,
        "n": len(arm.shares) or len({identify_question(run) for run in arm.runs}),
        "accuracy": arm.accuracy,
        "ci_low": low,
        "ci_high": high,
        **(_correct_accuracy(arm) if corrected else {}),
        "score": arm.score,
        "runs": len(answers),
        "answered": mean(answer.status == "answered" for answer in answers),
        **{
            state.replace(" ", "_"): claims[state] / claims.total() if claims else math.nan
            for state in STATES
        },
        "steps": mean(answer.step_count for answer in answers),
        "repairs": mean(answer.repairs for answer in answers),
        "tokens": sum_usage(answers).tokens / len(answers),
        "cost": get_cost(sum_usage(answers)) / len(answers),
        "total_cost": get_cost(sum_spending(answers)) + judge_cost,
        "seconds": mean(answer.seconds for answer in answers),
    }


def _correct_accuracy(arm: ArmTally) -> Row:
    sample = arm.sample
    figures = (
        (sample.estimate, *sample.make_interval().compute_limits()) if sample else [math.nan] * 3
    )
    return dict(zip(("corrected", "corrected_low", "corrected_high"), figures, strict=True))
