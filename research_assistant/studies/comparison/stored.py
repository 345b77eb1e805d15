"""A comparison as the store keeps it, so that it can be opened without its file or its scorer."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from research_assistant.errors import StoreError
from research_assistant.results import Answer, Usage
from research_assistant.store.database import Store
from research_assistant.store.studies import StoredStudy, list_studies
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.runs import Question, Run
from research_assistant.studies.scoring.scorers import Score, StoredScores


def save_comparison(comparison: Comparison, name: str, keys: Sequence[str]) -> None:
    """Store a comparison's questions and scores. `keys` are its runs' keys in the store."""
    questions = {
        run.position: [run.question.id, run.question.text, run.question.expected]
        for run in comparison.runs
    }
    runs = [
        [key, run.arm, run.position, run.repeat, vars(score)]
        for key, run, score in zip(keys, comparison.runs, comparison.machine_scores, strict=True)
    ]
    layout = {
        "questions": questions,
        "variants": {r.position: r.question.variant for r in comparison.runs if r.question.variant},
        "inputs": {r.position: r.question.inputs for r in comparison.runs if r.question.inputs},
        "runs": runs,
        "rubric": comparison.rubric,
        "typed": comparison.typed,
        "judge_usage": vars(comparison.judge_usage),
    }
    with closing(Store(comparison.home)) as store:
        StoredStudy(store, name).save_layout(layout)


def comparison_names(home: Path) -> list[str]:
    with closing(Store(home)) as store:
        return [study["name"] for study in list_studies(store, "compare") if study["finished"]]


def open_comparison(home: Path, name: str) -> Comparison:
    """Load a comparison with its stored scores. An unfinished or old one has none."""
    with closing(Store(home)) as store:
        stored = StoredStudy(store, name)
        layout, answers = stored.load_layout(), dict(stored.load_answers(or_failed=True))
    if not answers:
        raise StoreError(f"There is no comparison `{name}` in `{home}`.")
    consult = partial(_ask_judge, home, name)
    if layout is None:
        return Comparison(name=name, runs=_infer_runs(answers), consult=consult, home=home)
    questions = {
        int(at): Question(
            id=id_,
            text=text,
            expected=tuple(want) if type(want) is list else want,
            inputs=layout.get("inputs", {}).get(at, ""),
            variant=layout.get("variants", {}).get(at, 0),
        )
        for at, (id_, text, want) in layout["questions"].items()
    }
    runs = [
        Run(
            arm=arm,
            position=at,
            repeat=repeat,
            question=questions[at],
            answer=answers[key],
            key=key,
        )
        for key, arm, at, repeat, _ in layout["runs"]
    ]
    scores = StoredScores(Score(**run[-1]) for run in layout["runs"])
    return Comparison(
        name=name,
        runs=runs,
        scorer=scores,
        rubric=layout.get("rubric", ""),
        consult=consult,
        home=home,
        typed=layout["typed"],
        judge_usage=Usage(**layout.get("judge_usage", {})),
    )


def _infer_runs(answers: Mapping[str, Answer]) -> list[Run]:
    """Runs for answers with no stored layout, whose arms are named by model and style."""
    positions: dict[str, int] = {}
    repeats: defaultdict[tuple[str, int], count[int]] = defaultdict(count)
    runs = []
    for key, answer in answers.items():
        arm = f"{answer.model}/{answer.style}"
        at = positions.setdefault(answer.question, len(positions))
        asked = Question(id=str(at + 1), text=answer.question)
        repeat = next(repeats[arm, at])
        runs.append(
            Run(arm=arm, position=at, repeat=repeat, question=asked, answer=answer, key=key)
        )
    return runs


def _ask_judge(home: Path, name: str, prompts: Sequence[str], model: Any) -> Sequence[Answer]:
    from research_assistant.studies.arguments import judge_alone  # It imports this module.

    return judge_alone(home, name, prompts, model)
