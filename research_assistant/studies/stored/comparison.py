"""A stored comparison."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from research_assistant.store.studies import StoredStudy
from research_assistant.studies.arguments import Judge, StudyRequest, judge_alone
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.comparison.verdict import pluralise
from research_assistant.studies.runs import Run
from research_assistant.studies.scoring.scorers import Score, StoredScores, score_runs
from research_assistant.studies.stored.against import describe_other_data
from research_assistant.studies.stored.released import infer_comparison
from research_assistant.studies.stored.resuming import ask_rest, restore_request
from research_assistant.studies.stored.runs import count_runs, list_keys, load_runs, show_arms
from research_assistant.studies.stored.scores import load_scores, save_scores
from research_assistant.studies.stored.settings import NotStored

RULES = ("default", "exact", "f1")


def load_comparison(stored: StoredStudy) -> Comparison:
    definition = stored.definition
    judge = partial(judge_alone, stored.home, definition.get("name", stored.name))
    if not definition:
        return infer_comparison(stored, judge)
    runs, scorer = load_runs(stored), definition["scorer"]["name"]
    found, judge_usage = load_scores(stored, runs)
    is_rule = definition["scorer"]["built_in"] and scorer in RULES
    rubric, scored = definition["scorer"]["rubric"], list(zip(runs, found, strict=True))
    scores = [score or _score_now(run, scorer, is_rule) for run, score in scored]
    waiting = [run for run, score in scored if not (score or is_rule)]
    unscored = sum(bool(rubric) or run.question.expected is not None for run in waiting)
    caution = (
        f"Accuracy leaves out {pluralise(unscored, 'run')} that its scorer, `{scorer}`, has not "
        "scored: finish the study, or call rescore()."
    )
    return Comparison(
        name=definition["name"],
        runs=runs,
        scorer=StoredScores.make(scores, scorer, unscored, caution if unscored else ""),
        rubric=rubric,
        consult=judge,
        home=stored.home,
        source=definition["source"] and Path(definition["source"]),
        typed=bool(definition["output"]),
        judge_usage=judge_usage,
        arm_settings=show_arms(definition, runs),
        missing=len(list_keys(definition)) - len(runs),
        cautions=tuple(describe_other_data(runs)),
    )


def resume_comparison(request: StudyRequest, stored: StoredStudy) -> Comparison:
    scorer, (done, total) = stored.definition["scorer"], count_runs(stored)
    if not scorer["built_in"]:
        raise NotStored(f"the scorer `{scorer['name']}`")
    if done < total or request.retry:
        ask_rest(request, stored)
    loaded = load_comparison(stored.reopen())
    if scorer["name"] not in RULES:
        request = restore_request(replace(request, retry=None), stored)
        loaded = replace(loaded, consult=Judge(request))
    save_scores(comparison := loaded.rescore(scorer["name"]), stored.name)
    return comparison


def _score_now(run: Run, scorer: str, is_rule: bool) -> Score:
    """A run's score by a rule. A function or a judge is not at hand, so it leaves none."""
    return score_runs([run], scorer, lambda *_: ())[0] if is_rule else Score(value=None)
