"""A comparison's scores in the store, as a function or a judge cannot give them again for free."""

import inspect
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from research_assistant.results import Usage
from research_assistant.store.database import Store
from research_assistant.store.studies import StoredStudy
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.runs import Run
from research_assistant.studies.scoring.scorers import Score, StoredScores
from research_assistant.studies.stored.settings import describe_object
from research_assistant.studies.study import make_key
from research_assistant.tools.code_version import hash_code


def describe_scorer(scorer: Any) -> str:
    """A built-in scorer's name, or what tells one of the user's from another."""
    if isinstance(scorer, StoredScores):
        return scorer.scorer
    if isinstance(scorer, str | None):
        return scorer or "default"
    code = f" ({hash_code(scorer)[:6]})" if inspect.isfunction(scorer) else ""
    return f"{describe_object(scorer)}{code}"


def define_scorer(scorer: Any, rubric: str) -> dict[str, Any]:
    built_in = isinstance(scorer, str | None)
    return {"name": describe_scorer(scorer), "built_in": built_in, "rubric": rubric}


def save_scores(comparison: Comparison, name: str) -> None:
    scored = zip(comparison.runs, comparison.machine_scores, strict=True)
    saved = {
        "scorer": define_scorer(comparison.scorer, comparison.rubric),
        "scores": {_identify(run): vars(score) for run, score in scored},
        "judge_usage": vars(comparison.judge_usage),
    }
    with closing(Store(comparison.home)) as store:
        StoredStudy(store, name).save_scores(saved)


def load_scores(stored: StoredStudy, runs: Sequence[Run]) -> tuple[list[Score | None], Usage]:
    """Each run's score, where the present scorer gave it one, and what its judge used."""
    saved = stored.load_scores()
    if not saved or saved["scorer"] != stored.definition["scorer"]:
        return [None] * len(runs), Usage()
    found = (saved["scores"].get(_identify(run)) for run in runs)
    return [each and Score(**each) for each in found], Usage(**saved["judge_usage"])


def _identify(run: Run) -> str:
    """What a score is of. It does not pass to a later answer, or to another expected one."""
    answer = run.answer
    said = answer.text, answer.status, answer.finished_at
    return make_key(run.key, *said, str(run.question.expected))
