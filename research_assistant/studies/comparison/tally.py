"""Scored runs, added up for each arm and each pair of arms, with the causes of lost ones."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import combinations

from research_assistant.results import Answer
from research_assistant.store.marks import Mark
from research_assistant.studies.comparison.correction import Observation, Sample, estimate_gap
from research_assistant.studies.comparison.statistics import (
    adjust_holm,
    compute_paired_interval,
    compute_paired_p_value,
    compute_wilson_interval,
)
from research_assistant.studies.runs import Run
from research_assistant.studies.scoring.scorers import Score
from research_assistant.studies.scoring.tokens import normalise, strip_citations, tokenise

CAUSES = ("format", "arguments", "tool_error", "loop", "limit", "server", "wrong_answer")


@dataclass(frozen=True, kw_only=True)
class MarkedScore(Score):
    """The score of a run that a person marked, or that was drawn for them to mark."""

    machine: Score
    mark: Mark | None = None
    """The person's mark, which gives `value`."""
    outdated: Mark | None = None
    """A mark on an answer that has since changed. It is not counted."""
    drawn: bool = False
    sampled: bool = False
    """Whether it is in the random sample that the corrected figures rest on."""

    def describe_mark(self) -> str:
        """The person's mark in words, with who, when and why. Empty if there is none."""
        if not (mark := self.mark or self.outdated):
            return ""
        words = {True: "right", False: "wrong"}
        said = f"{words[mark.value]}, by {mark.person or 'a person'} on {mark.made_at[:10]}"
        said += f": {mark.note}" if mark.note else ""
        if self.outdated:
            return f"{said} (not counted, as the answer has changed since)"
        scorer = self.machine.correct
        return said if scorer is None else f"{said} (the scorer said {words[scorer]})"


@dataclass(frozen=True, kw_only=True)
class ArmTally:
    """One arm's runs and their totals. Copies of a question count as one."""

    name: str
    runs: tuple[Run, ...]
    scores: tuple[Score, ...]
    shares: Mapping[str, Fraction]
    """For each question with an expected answer, the share of its runs that were right."""
    score: float
    losses: Counter[str]

    @property
    def accuracy(self) -> float:
        return mean(self.shares.values())

    @property
    def interval(self) -> tuple[float, float]:
        return compute_wilson_interval(float(sum(self.shares.values())), len(self.shares))

    @property
    def unread(self) -> int:
        """How many of its runs count as wrong because the rule could not read them."""
        return sum(score.unread for score in self.scores)

    @property
    def marked(self) -> list[MarkedScore]:
        return [score for score in self.scores if isinstance(score, MarkedScore)]

    @property
    def is_all_marked(self) -> bool:
        """Whether no figure of this arm rests on the scorer."""
        return sum(s.value is not None for s in self.scores) == sum(
            bool(s.mark) for s in self.marked
        )

    @cached_property
    def sample(self) -> Sample | None:
        """What corrects its accuracy, once a person has marked a random sample of its runs."""
        if not any(score.sampled for score in self.marked):
            return None
        machine, seen = defaultdict(list), defaultdict(list)
        for run, score in zip(self.runs, self.scores, strict=True):
            unit = identify_question(run)
            right = (score.machine if isinstance(score, MarkedScore) else score).correct
            machine[unit].append(right)
            if isinstance(score, MarkedScore) and score.sampled:
                person = float(bool(score.correct))
                limits = (person, person) if score.mark else (0, 1)
                seen[unit].append((bool(right), person, *limits))
        scored = {unit: mean(r for r in own if r is not None) for unit, own in machine.items()}
        shares = {unit: share for unit, share in scored.items() if not math.isnan(share)}
        return Sample(
            shares or dict.fromkeys(machine, 0.0),
            {unit: Observation(*map(mean, zip(*own, strict=True))) for unit, own in seen.items()},
        )

    @property
    def best_estimate(self) -> float:
        return self.sample.estimate if self.sample else self.accuracy


@dataclass(frozen=True, kw_only=True)
class Pair:
    """The difference between two arms, on the questions that both were asked."""

    a: str
    b: str
    n: int
    difference: float
    ci_low: float
    ci_high: float
    p_value: float
    p_adjusted: float = math.nan
    only_a: tuple[str, ...]
    only_b: tuple[str, ...]
    agreement: float
    mean_square: float
    """The mean squared difference on a question. Without repeats, the share where they differ."""
    corrected: bool = False
    """Whether the difference and its test allow for the scorer's errors."""
    uncorrected: float


def mean(values: Iterable[float | Fraction]) -> float:
    numbers = [float(value) for value in values]
    return math.fsum(numbers) / len(numbers) if numbers else math.nan


def identify_question(run: Run) -> str:
    """What copies of a question share: its text, evenly spaced, its inputs and its other cells."""
    inputs = run.question.inputs and f"/{run.question.inputs}"
    return f"{run.question.variant}{inputs} {' '.join(run.question.text.split())}"


def tally_arms(runs: Sequence[Run], scores: Sequence[Score]) -> tuple[ArmTally, ...]:
    grouped = defaultdict(list)
    for run, score in zip(runs, scores, strict=True):
        grouped[run.arm].append((run, score))
    return tuple(tally_arm(name, scored) for name, scored in grouped.items())


def tally_arm(name: str, scored: list[tuple[Run, Score]]) -> ArmTally:
    units = defaultdict(list)
    for run, score in scored:
        if score.value is not None:
            units[identify_question(run)].append(score)
    causes = (cause_of_loss(run.answer, score.correct) for run, score in scored)
    return ArmTally(
        name=name,
        runs=tuple(run for run, _ in scored),
        scores=tuple(score for _, score in scored),
        shares={
            unit: Fraction(sum(bool(mark.correct) for mark in marks), len(marks))
            for unit, marks in units.items()
        },
        score=mean(mean(mark.value or 0 for mark in marks) for marks in units.values()),
        losses=Counter(filter(None, causes)),
    )


def tally_pairs(arms: Sequence[ArmTally]) -> tuple[Pair, ...]:
    if len(arms) < 2:
        return ()
    gists = {
        arm.name: {
            (run.position, run.repeat): _summarise_run(run, score)
            for run, score in zip(arm.runs, arm.scores, strict=True)
        }
        for arm in arms
    }
    pairs = []
    for a, b in combinations(arms, 2):
        first, second = gists[a.name], gists[b.name]
        agreement = mean(bool(gist & second[key]) for key, gist in first.items() if key in second)
        pairs.append(_tally_pair(a, b, agreement))
    adjusted = adjust_holm([pair.p_value for pair in pairs])
    return tuple(replace(pair, p_adjusted=p) for pair, p in zip(pairs, adjusted, strict=True))


def _tally_pair(a: ArmTally, b: ArmTally, agreement: float) -> Pair:
    gaps = {unit: share - b.shares[unit] for unit, share in a.shares.items() if unit in b.shares}
    differences = list(gaps.values())
    ids = {identify_question(run): run.question.id for run in reversed(a.runs)}
    low, high = compute_paired_interval(differences)
    difference = float(sum(differences) / len(gaps)) if gaps else math.nan
    pair = Pair(
        a=a.name,
        b=b.name,
        n=len(gaps),
        difference=difference,
        uncorrected=difference,
        ci_low=low,
        ci_high=high,
        p_value=compute_paired_p_value(differences) if gaps else math.nan,
        only_a=tuple(ids[unit] for unit, gap in gaps.items() if gap > 0),
        only_b=tuple(ids[unit] for unit, gap in gaps.items() if gap < 0),
        agreement=agreement,
        mean_square=mean(float(gap) ** 2 for gap in differences),
    )
    if not (a.sample and b.sample and (n := len(a.sample.machine.keys() & b.sample.machine))):
        return pair
    if n == pair.n and a.is_all_marked and b.is_all_marked:
        return replace(pair, corrected=True)
    difference, low, high, p = estimate_gap(a.sample, b.sample)
    return replace(
        pair, n=n, difference=difference, ci_low=low, ci_high=high, p_value=p, corrected=True
    )


def _summarise_run(run: Run, score: Score) -> set[object]:
    """Several summaries of what a run said. Two runs agree if they have any one in common."""
    if run.answer.status != "answered":
        return set()
    text, question = strip_citations(run.answer.text), run.question.text
    words = normalise(text)
    new_words = frozenset(words) - {*normalise(question), "is", "was", "it", "answer", "是"}
    new_numbers = _find_numbers(text) - _find_numbers(question)
    gist: set[object] = {words, new_words or words, new_numbers or words}
    if opening := re.match(r"\W*(yes|no)\W*?(?:[,.!]|$)", text.lower()):
        gist.add(opening[1])
    if score.correct:
        gist.add(True)
    return gist


def _find_numbers(text: str) -> frozenset[object]:
    return frozenset(token.numeral.value for token in tokenise(text) if token.numeral)


def cause_of_loss(answer: Answer, correct: bool | None) -> str | None:
    """Why a run was lost, as one of `CAUSES`; None if it was right, or cannot be marked."""
    if correct or (answer.status == "answered" and correct is None):
        return None
    if answer.status == "error":
        return "server"
    if answer.status == "invalid":
        return "format"
    if answer.status not in ("answered", "step_limit"):
        return "limit"
    # Only a fault in the last step is blamed, unless faults used up most of the step limit.
    steps = [step for step in answer.steps if step.fault != "evidence"]
    fault = steps[-1].fault if steps else None
    faults = Counter(step.fault for step in steps if step.fault)
    if not fault and answer.status == "step_limit" and 2 * faults.total() > len(steps):
        fault = faults.most_common(1)[0][0]
    if fault:
        return "tool_error" if fault == "tool" else fault
    return "wrong_answer" if answer.status == "answered" else "limit"
