"""Whether corrected accuracies and gaps have honest intervals, with EVOUNA's labels as the person.

python -m benchmarks.corrected DATA [--draws 1000] [--marks 100]

The many draws go straight to the estimator. One draw of each kind goes through `to_mark` and
`mark` too, and must give the same figures.
"""

import argparse
import math
import random
import tempfile
from collections import defaultdict
from functools import cache
from itertools import combinations
from pathlib import Path
from statistics import fmean

from benchmarks.data_sets import records
from research_assistant import Answer
from research_assistant.studies.comparison.comparison import Comparison
from research_assistant.studies.comparison.correction import Observation, Sample
from research_assistant.studies.comparison.statistics import (
    compute_tango_interval,
    compute_wilson_interval,
)
from research_assistant.studies.runs import Question, Run

Values = dict[str, float]
"""A value for each question: 0 or 1 for an arm, and from -1 to 1 for a pair."""


def load(data: Path, part: str, home: Path) -> tuple[Comparison, dict[tuple[str, ...], Values]]:
    rows = [r for r in records(data / "evouna" / "questions.jsonl") if r["id"].startswith(part)]
    runs, people = [], defaultdict(dict)
    for at, row in enumerate(rows):
        gold = tuple(filter(None, row["gold"].split("/")))
        asked = Question(id=row["id"], text=row["question"], expected=gold)
        for each in row["answers"]:
            answer = Answer(question=asked.text, text=each["answer"], status="answered")
            runs.append(
                Run(arm=each["system"], position=at, repeat=0, question=asked, answer=answer)
            )
            people[each["system"],][asked.id] = float(each["correct"])
    return Comparison(name=part, runs=runs, consult=lambda *_: (), home=home), add_gaps(people)


def add_gaps(arms: dict[tuple[str, ...], Values]) -> dict[tuple[str, ...], Values]:
    pairs = combinations(arms, 2)
    return arms | {a + b: {q: arms[a][q] - arms[b][q] for q in arms[a]} for a, b in pairs}


def correct(rule: Values, people: Values, drawn: list[str], is_gap: bool) -> tuple[float, float]:
    observed = {q: Observation(rule[q], *[people[q]] * 3) for q in drawn}
    return Sample(rule, observed, is_gap).make_interval().compute_limits()


@cache
def from_counts(gains: int, losses: int, n: int, is_gap: bool) -> tuple[float, float]:
    return compute_tango_interval(gains, losses, n) if is_gap else compute_wilson_interval(gains, n)


def use_alone(values: Values, drawn: list[str], is_gap: bool) -> tuple[float, float]:
    seen = [values[q] for q in drawn]
    return from_counts(seen.count(1), seen.count(-1), len(seen), is_gap)


def measure_width(intervals: list[tuple[float, float]]) -> float:
    return fmean(high - low for low, high in intervals)


def check_whole_path(whole: Comparison, rule: dict, people: dict, arms: int, marks: int) -> None:
    runs = [run for run in whole.runs if run.arm in whole.arms[:arms]]
    one = Comparison(name=f"{whole.name}{arms}", runs=runs, consult=whole.consult, home=whole.home)
    drawn = one.to_mark(marks)
    for row in drawn.itertuples():
        one.mark(row.id, row.arm, people[row.arm,][row.id])
    shown = {(r.Index,): (r.corrected_low, r.corrected_high) for r in one.summary().itertuples()}
    shown |= {(r.a, r.b): (r.ci_low, r.ci_high) for r in one.pairs().itertuples()}
    for key, limits in shown.items():
        direct = correct(rule[key], people[key], list(set(drawn.id)), len(key) == 2)
        assert math.dist(limits, direct) < 1e-6, (key, limits, direct)


def measure(rule: dict, people: dict, orders: list[list[str]], arms: int, marks: int) -> None:
    """Every arm is marked on the same questions, so one draw serves each choice of two arms."""
    n = marks // arms
    for size, kind in ((1, "accuracies"), (2, "gaps")):
        keys, is_gap = [key for key in people if len(key) == size], size == 2
        covered, ratios, widths = [], [], []
        for key in keys:
            truth = fmean(people[key].values())
            ours = [correct(rule[key], people[key], order[:n], is_gap) for order in orders]
            alone = [use_alone(people[key], order[:n], is_gap) for order in orders]
            covered.append(fmean(low <= truth <= high for low, high in ours))
            widths.append(measure_width(ours))
            ratios.append(widths[-1] / measure_width(alone))
        width, needed = fmean(widths), n
        while width < measure_width(
            [use_alone(people[key], order[:needed], is_gap) for key in keys for order in orders]
        ):
            needed += 1
        print(
            f"  {arms} arms, {kind}: cover {min(covered):.1%} to {max(covered):.1%}; "
            f"{100 * width:.1f} points wide, {min(ratios):.2f} to {max(ratios):.2f} of the marks "
            f"alone, which would need {needed * arms}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--marks", type=int, default=100)
    options = parser.parse_args()
    for part in ("NQ", "TQ"):
        with tempfile.TemporaryDirectory() as home:
            whole, people = load(options.data, part, Path(home))
            scored = defaultdict(dict)
            for run, score in zip(whole.runs, whole.scores, strict=True):
                scored[run.arm,][run.question.id] = float(bool(score.correct))
            rule = add_gaps(scored)
            for arms in (2, 5):
                check_whole_path(whole, rule, people, arms, options.marks)
        ids, misses = list(next(iter(rule.values()))), {1: [], 2: []}
        for key, values in rule.items():
            low, high = use_alone(values, ids, len(key) == 2)
            if not low <= (truth := fmean(people[key].values())) <= high:
                misses[len(key)].append(
                    f"{'-'.join(key)} {fmean(values.values()):.3f} ({truth:.3f})"
                )
        print(f"{part}: the rule's interval misses the truth, in brackets, for", *misses.values())
        orders = [random.Random(seed).sample(ids, len(ids)) for seed in range(options.draws)]
        for arms in (2, 5):
            measure(rule, people, orders, arms, options.marks)


if __name__ == "__main__":
    main()
