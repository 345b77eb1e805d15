"""Setting one comparison against another, on the questions that they share."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from research_assistant.errors import SettingsError
from research_assistant.models.choose import name_of
from research_assistant.store.marks import Marks
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.comparison.framing import list_ids
from research_assistant.studies.comparison.tally import identify_question
from research_assistant.studies.comparison.verdict import pluralise
from research_assistant.studies.questions.grid import find_role
from research_assistant.studies.reading import add_usage
from research_assistant.studies.runs import Question, Run
from research_assistant.studies.scoring.default import list_acceptable
from research_assistant.studies.scoring.scorers import StoredScores
from research_assistant.studies.staleness import describe_inputs
from research_assistant.studies.stored.scores import describe_scorer
from research_assistant.tools.versions import UNKNOWN

_DATA = ("file", "files", "upload", "search", "table", "schema")
Unit = tuple[str, ...]
"""What a question is known by in any study."""


def set_against(first: Comparison, second: Any) -> Comparison:
    """Both studies' runs of the questions that they share, under the first one's ids."""
    if not isinstance(second, Comparison):
        raise SettingsError(
            f"`against` takes a comparison, not a {type(second).__name__}. Open one with "
            "`research_assistant.load(name)`."
        )
    studies = {first.name: first, second.name + "#2" * (second.name == first.name): second}
    new, old = units = _identify_questions(first, second)
    if not (shared := set(new.values()) & set(old.values())):
        raise SettingsError(
            f"`{first.name}` and `{second.name}` have runs of no question in common, so they "
            "cannot be paired. Questions are matched by their text: run both on the same ones."
        )
    places = {new[run.position]: run for run in reversed(first.runs)}
    runs, scores = [], []
    for (name, study), own in zip(studies.items(), units, strict=True):
        for run, score in zip(study.runs, study.machine_scores, strict=True):
            if (unit := own[run.position]) in shared:
                place = run if own is new else places[unit]
                asked = replace(run.question, id=place.question.id, variant=place.question.variant)
                marks = run.marks or Marks(study.home, study.name)
                moved = replace(run, position=place.position, question=asked, marks=marks)
                runs.append(replace(moved, arm=f"{name}/{run.arm}"))
                scores.append(score)
    settings = {f"{n}/{a}": s for n, each in studies.items() for a, s in each.arm_settings.items()}
    return Comparison(
        name=" against ".join(studies),
        runs=runs,
        scorer=_join_scores(scores, studies),
        consult=first.consult,
        home=first.home,
        source=first.source,
        typed=first.typed or second.typed,
        judge_usage=add_usage([first.judge_usage, second.judge_usage]),
        arm_settings={run.arm: settings[run.arm] for run in runs if run.arm in settings},
        missing=first.missing + second.missing,
        cautions=(*_list_differences(studies, units, runs), *describe_other_data(runs)),
        matched=_match_arms(studies, {run.arm for run in runs}),
    )


def _identify_questions(*studies: Comparison) -> list[dict[int, Unit]]:
    """For each study, by position: the question's text, with its cells if that is not enough."""
    asked = [{run.position: run.question for run in study.runs} for study in studies]
    varied = {_get_text(each) for own in asked for each in own.values() if each.variant}

    def identify(question: Question) -> Unit:
        others = (h for h in sorted(question.columns) if find_role(h) not in ("id", "question"))
        cells = (f"{heading}={question.columns[heading]}" for heading in others)
        return (text := _get_text(question)), question.inputs, *(cells if text in varied else ())

    return [{at: identify(question) for at, question in own.items()} for own in asked]


def _get_text(question: Question) -> str:
    return " ".join(question.text.split())


def _join_scores(scores: Sequence[Any], studies: Mapping[str, Comparison]) -> StoredScores:
    scorers = {name: _name_scorer(study) for name, study in studies.items()}
    said = [
        f"Of {name}: {caution}"
        for name, study in studies.items()
        if (caution := getattr(study.scorer, "caution", ""))
    ]
    if len(set(scorers.values())) > 1:
        each = "; ".join(f"{name}: {scorer}" for name, scorer in scorers.items())
        said.append(
            f"The scorers differ ({each}), which may explain a gap: rescore() gives both one."
        )
    unscored = sum(getattr(study.scorer, "unscored", 0) for study in studies.values())
    name = " and ".join(dict.fromkeys(scorers.values()))
    return StoredScores.make(scores, name, unscored, " ".join(said))


def _name_scorer(study: Comparison) -> str:
    judge = "" if study.judge is None else f" by {name_of(study.judge)}"
    rubric = f" with the rubric {study.rubric!r}" if study.rubric else ""
    return describe_scorer(study.scorer) + judge + rubric


def _match_arms(studies: Mapping[str, Comparison], present: set[str]) -> tuple[Any, ...]:
    """The arms that have one name in both studies or, if none has, every pair across them."""
    (new, first), (old, second) = studies.items()
    pairs = [
        (a, b)
        for a, b in product(first.arms, second.arms)
        if {f"{new}/{a}", f"{old}/{b}"} <= present
    ]
    return tuple(
        (f"{new}/{a}", f"{old}/{b}") for a, b in [p for p in pairs if p[0] == p[1]] or pairs
    )


def _list_differences(
    studies: Mapping[str, Comparison], units: Sequence[Mapping[int, Unit]], runs: Sequence[Run]
) -> Iterator[str]:
    shared = set(units[0].values()) & set(units[1].values())
    for name, own in zip(studies, units, strict=True):
        if left := len(set(own.values()) - shared):
            yield f"Left out: {pluralise(left, 'question')} that only {name} has."
    expected, ids = defaultdict(set), dict[str, str]()
    for run in runs:
        want = run.question.expected
        options = map(str, () if want is None else list_acceptable(want))
        expected[unit := identify_question(run)].add(
            frozenset(o.removesuffix(".0") for o in options)
        )
        ids.setdefault(unit, run.question.id)
    if changed := [ids[unit] for unit, kinds in expected.items() if len(kinds) > 1]:
        yield (
            f"The expected answers differ on {pluralise(len(changed), 'question')} "
            f"({list_ids(changed)}). Each run is scored against its own study's, so a change there "
            "may not be the arm's."
        )
    repeats = {name: 1 + max(run.repeat for run in each.runs) for name, each in studies.items()}
    if len(set(repeats.values())) > 1:
        each = "; ".join(f"{name}: {count}" for name, count in repeats.items())
        yield f"The repeats differ ({each}): a question counts once, by its share of right runs."


def describe_other_data(runs: Sequence[Run]) -> Iterator[str]:
    """A caution, if the runs of one question read different versions of a file or a table."""
    seen = defaultdict(set)
    for run in runs:
        origin = run.answer.origin
        for name, version in (origin.versions or {}).items():
            if name.partition(" ")[0] in _DATA and version != UNKNOWN:
                seen[identify_question(run), name].add(version)
    if changed := [place for place, versions in seen.items() if len(versions) > 1]:
        count = pluralise(len({question for question, _ in changed}), "question")
        inputs = describe_inputs({name for _, name in changed})
        yield f"On {count}, the runs read different data ({inputs}), which may explain a gap."
