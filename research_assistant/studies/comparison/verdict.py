"""A comparison's verdict: what its numbers show, in plain English."""

import math
from collections.abc import Iterator, Mapping, Sequence

from research_assistant.studies.comparison.statistics import ALPHA, questions_needed
from research_assistant.studies.comparison.tally import (
    ArmTally,
    Pair,
    mean,
    tally_arms,
    tally_pairs,
    unit_of,
)
from research_assistant.studies.reading import total_usage
from research_assistant.studies.scoring.scorers import Score

_WORTH_FINDING = 0.1
_CLOSE = 0.05
_MANY_ERRORS = 0.1


def write_verdict(arms: Sequence[ArmTally], pairs: Sequence[Pair]) -> str:
    if not arms:
        return "There are no runs to compare."
    scored = [arm for arm in arms if arm.shares]
    tested = [pair for pair in pairs if pair.n]
    if not scored:
        findings = _unscored(arms, pairs)
    elif not tested:
        findings = _alone(scored)
    else:
        findings = _compared(scored, tested)
    return " ".join([*findings, *_cautions(arms)])


def _unscored(arms: Sequence[ArmTally], pairs: Sequence[Pair]) -> Iterator[str]:
    yield "No question has an expected answer, so accuracy is not compared."
    for arm in arms:
        answers = [run.answer for run in arm.runs]
        total = total_usage(answers).cost
        cost = "" if total is None else f" and ${total / len(answers):.2g}"
        answered = mean(answer.status == "answered" for answer in answers)
        steps = mean(len(answer.steps) for answer in answers)
        yield f"{arm.name} answered {answered:.0%}, at {steps:.1f} steps{cost} a run."
    if pairs:
        yield f"Two arms agreed on {mean(pair.agreement for pair in pairs):.0%} of answers."


def _alone(arms: Sequence[ArmTally]) -> Iterator[str]:
    for arm in arms:
        low, high = arm.interval
        yield (
            f"{arm.name} got {arm.accuracy:.0%} right on {counted(len(arm.shares), 'question')} "
            f"(95% interval {low:.0%} to {high:.0%})."
        )
    yield "There is no other arm on the same questions to compare with."


def _compared(arms: Sequence[ArmTally], pairs: Sequence[Pair]) -> Iterator[str]:
    ranked = sorted(arms, key=lambda arm: -arm.accuracy)
    clear = [pair for pair in pairs if pair.p_adjusted < ALPHA]
    if not clear:
        yield "No arm is shown to beat another."
    for arm in ranked:
        wins = [_win(pair) for pair in clear if _order(pair)[0] == arm.name]
        if wins:
            yield f"{arm.name} beats {' and '.join(wins)}."
    yield from _unread({arm.name: arm for arm in arms}, clear, len(pairs))
    standings = ", ".join(f"{arm.name} {arm.accuracy:.0%}" for arm in ranked)
    yield f"Accuracy on {counted(max(pair.n for pair in pairs), 'question')}: {standings}."
    # Of the leader's open contests, the widest is the one that more questions settle first.
    leader = ranked[0].name
    undecided = [p for p in pairs if p.p_adjusted >= ALPHA and leader in (p.a, p.b)]
    if undecided:
        yield from _undecided(max(undecided, key=lambda pair: abs(pair.difference)), len(pairs))


def _unread(arms: Mapping[str, ArmTally], clear: Sequence[Pair], tests: int) -> Iterator[str]:
    """A caution for each win that would not stand if the answers that were not read are right."""
    for pair in clear:
        winner, loser = (arms[name] for name in _order(pair))
        hopeful = [Score(value=1) if score.unread else score for score in loser.scores]
        (other,) = tally_pairs([winner, *tally_arms(loser.runs, hopeful)])
        stands = other.difference > 0 and min(other.p_value * tests, 1) < ALPHA
        if (unread := sum(score.unread for score in loser.scores)) and not stands:
            yield (
                f"But the gap between {winner.name} and {loser.name} rests on "
                f"{counted(unread, 'answer')} of {loser.name}'s that the rule could not read, and "
                'which may be right in other words: check with rescore("rule+judge").'
            )


def _order(pair: Pair) -> tuple[str, str]:
    return (pair.a, pair.b) if pair.difference >= 0 else (pair.b, pair.a)


def _win(pair: Pair) -> str:
    low, high = (
        (pair.ci_low, pair.ci_high) if pair.difference > 0 else (-pair.ci_high, -pair.ci_low)
    )
    p = "p < 0.001" if pair.p_adjusted < 0.001 else f"p = {pair.p_adjusted:.3f}"
    return (
        f"{_order(pair)[1]} by {_points(pair.difference)} "
        f"(95% interval {100 * low:.0f} to {100 * high:.0f}, adjusted {p})"
    )


def _undecided(pair: Pair, tests: int) -> Iterator[str]:
    both = " and ".join(_order(pair))
    if not pair.mean_square:
        yield f"{both} scored the same on every question."
    widest = max(-pair.ci_low, pair.ci_high)
    if widest <= _CLOSE or (widest <= _WORTH_FINDING and abs(pair.difference) < 0.01):
        yield f"Any real gap between {both} is probably within {_points(widest)}."
        return
    if abs(pair.difference) >= 0.01:
        needed = questions_needed(pair.difference, pair.mean_square, tests)
        gap = f"the gap seen, {_points(pair.difference)}, if it is real"
    else:
        needed = questions_needed(_WORTH_FINDING, max(pair.mean_square, _WORTH_FINDING), tests)
        gap = f"a gap of {_points(_WORTH_FINDING)}"
    yield (
        f"The questions are too few to tell {both} apart: about "
        f"{_rounded_up(max(needed, pair.n + 1)):,} questions would probably show {gap}."
    )


def _cautions(arms: Sequence[ArmTally]) -> Iterator[str]:
    for arm in arms:
        if (errors := arm.losses["server"]) >= _MANY_ERRORS * len(arm.runs):
            yield (
                f"{arm.name} lost {errors} of {counted(len(arm.runs), 'run')} to server errors, "
                "which count as wrong: run the comparison again under the same name to retry them."
            )
    scored = {unit for arm in arms for unit in arm.shares}
    if scored and (left := {unit_of(run) for arm in arms for run in arm.runs} - scored):
        yield f"Accuracy leaves out {counted(len(left), 'question')} with no expected answer."
    if unclear := sum(score.unclear for arm in arms for score in arm.scores):
        yield (
            f"The judge gave no clear verdict on {counted(unclear, 'run')}, counted as wrong: "
            "see the `judge_reply` column."
        )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _points(share: float) -> str:
    points = round(100 * abs(share), 1 if abs(share) < 0.01 else 0)
    return f"{points:g} point{'' if points == 1 else 's'}"


def _rounded_up(number: int) -> int:
    step = max(5, 10 ** (len(str(number)) - 2))
    return math.ceil(number / step) * step
