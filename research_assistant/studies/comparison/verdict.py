"""A comparison's verdict: what its numbers show, in plain English."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from research_assistant.studies.comparison.statistics import ALPHA, estimate_sample_size
from research_assistant.studies.comparison.tally import (
    ArmTally,
    Pair,
    identify_question,
    mean,
    tally_arms,
    tally_pairs,
)
from research_assistant.studies.reading import sum_usage
from research_assistant.studies.scoring.scorers import Score

NOTHING_EXPECTED = "No question has an expected answer, so accuracy is not compared."
_WORTH_FINDING = 0.1
_CLOSE = 0.05
_MANY_ERRORS = 0.1
_DETAILED_WINS = 3
"""More wins than this are summed up, as the table of pairs has the figures of each."""


def write_verdict(arms: Sequence[ArmTally], pairs: Sequence[Pair]) -> list[str]:
    """The verdict's statements, the findings first."""
    if not arms:
        return ["There are no runs to compare."]
    scored = [arm for arm in arms if arm.shares]
    if not scored:
        findings = _describe_unscored(arms, pairs)
    elif tested := [pair for pair in pairs if pair.n]:
        findings = _describe_pairs(scored, tested)
    else:
        findings = _describe_unpaired(scored)
    return [*findings, *_describe_marks(arms), *_list_cautions(arms)]


def _describe_unscored(arms: Sequence[ArmTally], pairs: Sequence[Pair]) -> Iterator[str]:
    yield NOTHING_EXPECTED
    for arm in arms:
        answers = [run.answer for run in arm.runs]
        total = sum_usage(answers).cost
        cost = [] if total is None else [f"${total / len(answers):.2g}"]
        answered = mean(answer.status == "answered" for answer in answers)
        steps = mean(answer.step_count for answer in answers)
        spent = " and ".join(([] if math.isnan(steps) else [f"{steps:.1f} steps"]) + cost)
        yield f"{arm.name} answered {answered:.0%}{spent and f', at {spent} a run'}."
    if shared := [pair.agreement for pair in pairs if not math.isnan(pair.agreement)]:
        yield f"Two arms agreed on {mean(shared):.0%} of answers."


def _describe_unpaired(arms: Sequence[ArmTally]) -> Iterator[str]:
    for arm in arms:
        low, high = arm.sample.make_interval().compute_limits() if arm.sample else arm.interval
        count = len(arm.sample.machine if arm.sample else arm.shares)
        yield (
            f"{arm.name} got {arm.best_estimate:.0%} right on {pluralise(count, 'question')} "
            f"(95% interval {low:.0%} to {high:.0%})."
        )
    yield "There is no other arm on the same questions to compare with."


def _describe_pairs(arms: Sequence[ArmTally], pairs: Sequence[Pair]) -> Iterator[str]:
    ranked = sorted(arms, key=lambda arm: -arm.best_estimate)
    clear = [pair for pair in pairs if pair.p_adjusted < ALPHA]
    if not clear:
        yield "No arm is shown to beat another."
    wins = {
        arm.name: own
        for arm in ranked
        if (own := [pair for pair in clear if _rank_pair(pair)[0] == arm.name])
    }
    if clear[_DETAILED_WINS:]:
        yield from _sum_up_wins(wins)
    else:
        for name, own in wins.items():
            yield f"{name} beats {' and '.join(map(_describe_win, own))}."
    standings = ", ".join(f"{arm.name} {arm.best_estimate:.0%}" for arm in ranked)
    measure = "Corrected accuracy" if all(arm.sample for arm in arms) else "Accuracy"
    yield f"{measure} on {pluralise(max(pair.n for pair in pairs), 'question')}: {standings}."
    uncorrected = [pair for pair in clear if not pair.corrected]
    if caveat := _warn_of_unread({arm.name: arm for arm in ranked}, uncorrected, len(pairs)):
        yield caveat
        return
    # Of the leader's undecided pairs, the widest gap needs the fewest extra questions to settle.
    leader = ranked[0].name
    undecided = [p for p in pairs if p.p_adjusted >= ALPHA and leader in (p.a, p.b)]
    if undecided:
        widest = max(undecided, key=lambda pair: abs(pair.difference))
        if widest.corrected and not all(
            arm.is_all_marked and len(arm.shares) >= widest.n for arm in arms
        ):
            yield (
                f"The gap of {widest.a} over {widest.b} is probably between "
                f"{100 * widest.ci_low:z.0f} and {100 * widest.ci_high:z.0f} points. "
                "More marks, or more questions, would narrow it."
            )
        else:
            yield from _describe_undecided(widest, len(pairs))


def _sum_up_wins(wins: Mapping[str, Sequence[Pair]]) -> Iterator[str]:
    """A sentence for each group of arms that beat the same others."""
    groups = defaultdict(list)
    for name, own in wins.items():
        groups[tuple(_rank_pair(pair)[1] for pair in own)].append(name)
    for losers, winners in groups.items():
        gaps = sorted(abs(pair.difference) for name in winners for pair in wins[name])
        least, most = _format_points(gaps[0]), _format_points(gaps[-1])
        span = most if least == most else f"{least.partition(' ')[0]} to {most}"
        verb = "each beat" if winners[1:] else "beats"
        yield f"{_join_names(winners)} {verb} {_join_names(losers)} by {span}."


def _join_names(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _warn_of_unread(arms: Mapping[str, ArmTally], clear: Sequence[Pair], tests: int) -> str:
    """One warning for all the wins that would vanish if unreadable answers were right."""
    doubted = []
    for pair in clear:
        winner, loser = (arms[name] for name in _rank_pair(pair))
        hopeful = [Score(value=1) if score.unread else score for score in loser.scores]
        (other,) = tally_pairs([winner, *tally_arms(loser.runs, hopeful)])
        stands = other.difference > 0 and min(other.p_value * tests, 1) < ALPHA
        if loser.unread and not stands:
            doubted.append((winner.name, loser.name))
    if not doubted:
        return ""
    losers = [arm for name, arm in arms.items() if any(name == pair[1] for pair in doubted)]
    counts = " and ".join(f"{pluralise(arm.unread, 'answer')} of {arm.name}'s" for arm in losers)
    one = f"the gap between {' and '.join(doubted[0])} rests"
    gaps = f"{len(doubted)} of these gaps rest" if doubted[1:] else one
    return (
        f"But {gaps} on {counts} that the rule could not read, and which may be right in other "
        'words: check with rescore("rule+judge").'
    )


def _rank_pair(pair: Pair) -> tuple[str, str]:
    return (pair.a, pair.b) if pair.difference >= 0 else (pair.b, pair.a)


def _describe_win(pair: Pair) -> str:
    low, high = pair.ci_low, pair.ci_high
    if pair.difference <= 0:
        low, high = -high, -low
    p = "p < 0.001" if pair.p_adjusted < 0.001 else f"p = {pair.p_adjusted:.3f}"
    return (
        f"{_rank_pair(pair)[1]} by {_format_points(pair.difference)} "
        f"(95% interval {100 * low:.0f} to {100 * high:.0f}, adjusted {p})"
    )


def _describe_undecided(pair: Pair, tests: int) -> Iterator[str]:
    both = " and ".join(_rank_pair(pair))
    if not pair.mean_square:
        yield f"{both} scored the same on every question."
    widest = max(-pair.ci_low, pair.ci_high)
    if widest <= _CLOSE or (widest <= _WORTH_FINDING and abs(pair.difference) < 0.01):
        yield f"Any real gap between {both} is probably within {_format_points(widest)}."
        return
    if abs(pair.difference) >= 0.01:
        needed = estimate_sample_size(pair.difference, pair.mean_square, tests)
        gap = f"the gap seen, {_format_points(pair.difference)}, if it is real"
    else:
        needed = estimate_sample_size(_WORTH_FINDING, max(pair.mean_square, _WORTH_FINDING), tests)
        gap = f"a gap of {_format_points(_WORTH_FINDING)}"
    needed = max(needed, pair.n + 1)
    step = max(5, 10 ** (len(str(needed)) - 2))  # Rounded up to two significant digits.
    yield (
        f"The questions are too few to tell {both} apart: about "
        f"{math.ceil(needed / step) * step:,} questions would probably show {gap}."
    )


def _describe_marks(arms: Sequence[ArmTally]) -> Iterator[str]:
    """What the figures rest on, once a person has marked or drawn any run."""
    scores = [score for arm in arms for score in arm.marked]
    marked = [score for score in scores if score.mark]
    sampled = [score for score in marked if score.sampled]
    used = sampled or marked
    overruled = sum(score.machine.correct not in (None, score.correct) for score in used)
    marks = f"a person's marks on {pluralise(len(used), 'run')}"
    if sampled:
        yield (
            f"These figures are corrected for the scorer's errors, from {marks} drawn at random, "
            f"which overrule the scorer on {overruled:,}."
        )
        if left := [arm.name for arm in arms if not arm.sample]:
            yield f"But those of {', '.join(left)}, and their gaps, are not: see to_mark()."
        if unused := len(marked) - len(sampled):
            yield f"The correction leaves out {pluralise(unused, 'mark')} outside that sample."
    elif marked and all(arm.is_all_marked for arm in arms):
        yield f"These figures rest on {marks}, which overrule the scorer on {overruled:,}."
    elif marked:
        yield (
            f"These figures rest on the scorer, and on {marks}, which overrule it on "
            f"{overruled:,}. Those are no whole random sample, so the scorer's other errors are "
            "not allowed for: see to_mark()."
        )
    if waiting := sum(score.drawn and not score.mark for score in scores):
        yield f"Still to mark: {pluralise(waiting, 'drawn run')}; see the `drawn` column."
    if outdated := sum(bool(score.outdated) for score in scores):
        yield (
            f"Not counted, as the answer has changed since: {pluralise(outdated, 'mark')}; "
            "see the `outdated_mark` column."
        )


def _list_cautions(arms: Sequence[ArmTally]) -> Iterator[str]:
    if losses := [
        f"{arm.name} lost {errors:,} of {pluralise(len(arm.runs), 'run')}"
        for arm in arms
        if (errors := arm.losses["server"]) >= _MANY_ERRORS * len(arm.runs)
    ]:
        yield (
            f"{' and '.join(losses)} to server errors, which count as wrong: run the comparison "
            "again under the same name to retry them."
        )
    if len({bool(run.answer.finished_at) for arm in arms for run in arm.runs}) > 1:
        yield (
            "Some runs are from an earlier release, which did not note their data. If that has "
            "changed since, this verdict does not hold: compare again under a new name."
        )
    scored = {unit for arm in arms for unit in arm.shares}
    open_ = (run for arm in arms for run in arm.runs if run.question.expected is None)
    if scored and (left := set(map(identify_question, open_)) - scored):
        yield f"Accuracy leaves out {pluralise(len(left), 'question')} with no expected answer."
    asked = {run.position: run for arm in arms for run in arm.runs}.values()
    distinct = {identify_question(run): run.question for run in asked}
    if copies := len(asked) - len(distinct):
        yield f"Copies of a question count once: {pluralise(copies, 'row')} added nothing to n."
    if variants := sum(bool(question.variant) for question in distinct.values()):
        yield (
            f"In {pluralise(variants, 'row')}, the question is that of an earlier row whose other "
            "cells differ. Each counts separately, though the model saw only the question's text."
        )
    if unclear := sum(score.unclear for arm in arms for score in arm.scores):
        yield (
            f"The judge gave no clear verdict on {pluralise(unclear, 'run')}, counted as wrong: "
            "see the `judge_reply` column."
        )


def pluralise(number: float, noun: str) -> str:
    if math.isnan(number):
        return f"{noun}s not seen"
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _format_points(share: float) -> str:
    points = round(100 * abs(share), 1 if abs(share) < 0.01 else 0)
    return f"{points:g} point{'' if points == 1 else 's'}"
