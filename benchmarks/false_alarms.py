"""How often equal arms are called different, and how often a real gap is found.

python -m benchmarks.false_alarms [TRIALS]
"""

import random
import sys
from fractions import Fraction
from itertools import combinations

from research_assistant.studies.comparison.statistics import (
    ALPHA,
    adjust_holm,
    compute_paired_p_value,
)


def simulate(rng, questions, arms, repeats, affinity, gap):
    """Each arm's share of right runs for each question.

    Questions differ in difficulty. With chance `affinity`, an arm has a difficulty of its own
    for a question, which all its repeats share. The first arm is better by `gap`.
    """
    shares = [[] for _ in range(arms)]
    for _ in range(questions):
        common = rng.betavariate(0.5, 0.5)
        for arm, row in enumerate(shares):
            chance = rng.betavariate(0.3, 0.3) if rng.random() < affinity else common
            if arm == 0:
                chance += 2 * gap * (1 - chance)
            row.append(Fraction(sum(rng.random() < chance for _ in range(repeats)), repeats))
    return shares


def called_different(trials, questions, arms=2, repeats=1, affinity=0.0, gap=0.0):
    """The share of simulated comparisons in which any two arms are called different."""
    rng = random.Random(0)
    called = 0
    for _ in range(trials):
        shares = simulate(rng, questions, arms, repeats, affinity, gap)
        p_values = [
            compute_paired_p_value([x - y for x, y in zip(a, b, strict=True)])
            for a, b in combinations(shares, 2)
        ]
        called += min(adjust_holm(p_values)) < ALPHA
    return called / trials


def main():
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print("questions arms repeats affinity gap called_different")
    for case in [
        (30, 2, 1, 0.0, 0.0),
        (200, 2, 1, 0.0, 0.0),
        (30, 2, 5, 0.0, 0.0),
        (100, 2, 5, 0.7, 0.0),
        (50, 5, 3, 0.7, 0.0),
        (100, 2, 1, 0.0, 0.2),
        (100, 2, 3, 0.0, 0.2),
    ]:
        print(*case, f"{called_different(trials, *case):.1%}")


if __name__ == "__main__":
    main()
