"""A comparison as the store keeps it, so that it can be opened without its file or its scorer."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from research_assistant.errors import StoreError
from research_assistant.results import Answer
from research_assistant.store.database import Store
from research_assistant.store.studies import StoredStudy, list_studies
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.runs import Question, Run
from research_assistant.studies.scoring.scorers import KeptScores, Score


def keep_comparison(comparison: Comparison, name: str, keys: Sequence[str]) -> None:
    """`keys` are those of its runs in the store."""
    questions = {
        run.position: [run.question.id, run.question.text, run.question.expected]
        for run in comparison.runs
    }
    runs = [
        [key, run.arm, run.position, run.repeat, vars(score)]
        for key, run, score in zip(keys, comparison.runs, comparison.scores, strict=True)
    ]
    layout = {"questions": questions, "runs": runs, "typed": comparison.typed}
    with closing(Store(comparison.home)) as store:
        StoredStudy(store, name).keep_layout(layout)


def comparison_names(home: Path) -> list[str]:
    with closing(Store(home)) as store:
        return [study["name"] for study in list_studies(store, "compare") if study["finished"]]


def open_comparison(home: Path, name: str) -> Comparison:
    """A comparison with the marks that it had. One that never finished, or is older, has none."""
    with closing(Store(home)) as store:
        stored = StoredStudy(store, name)
        layout, answers = stored.layout(), dict(stored.finished(or_failed=True))
    if not answers:
        raise StoreError(f"There is no comparison `{name}` in `{home}`.")
    if layout is None:
        return Comparison(name=name, runs=_unmarked(answers.values()), consult=_nobody, home=home)
    questions = {
        int(position): Question(id=id_, text=text, expected=_as_expected(expected))
        for position, (id_, text, expected) in layout["questions"].items()
    }
    runs = [
        Run(arm=arm, position=at, repeat=repeat, question=questions[at], answer=answers[key])
        for key, arm, at, repeat, _ in layout["runs"]
    ]
    marks = KeptScores(Score(**run[-1]) for run in layout["runs"])
    return Comparison(
        name=name, runs=runs, scorer=marks, consult=_nobody, home=home, typed=layout["typed"]
    )


def _unmarked(answers: Iterable[Answer]) -> list[Run]:
    """Runs whose arms are known only by their model and style."""
    positions: dict[str, int] = {}
    repeats: Counter[tuple[str, int]] = Counter()
    runs = []
    for answer in answers:
        arm = f"{answer.model}/{answer.style}"
        at = positions.setdefault(answer.question, len(positions))
        asked = Question(id=str(at + 1), text=answer.question)
        runs.append(
            Run(arm=arm, position=at, repeat=repeats[arm, at], question=asked, answer=answer)
        )
        repeats[arm, at] += 1
    return runs


def _as_expected(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _nobody(prompts: Sequence[str], model: Any) -> Sequence[Answer]:
    return ()
