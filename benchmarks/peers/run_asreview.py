"""Runs asreview's default model and buscarpy's test in their own environment.

python run_asreview.py < TASK.json > RESULT.json
"""

import json
import sys

import numpy as np
import pandas as pd


def screen(path: str, starts: list[list[int]], batch: int) -> list[list[int]]:
    """The whole order of reading from each start, by the steps of `asreview.Simulate.review`."""
    from asreview import ActiveLearningCycle
    from asreview.models.models import get_ai_config

    review = pd.read_csv(path).fillna("")
    labels = review.included.to_numpy()
    cycle = ActiveLearningCycle.from_meta(get_ai_config()["value"])
    cycle.classifier.set_params(random_state=0)
    rows = cycle.transform(review)
    for order in starts:
        while len(unread := np.setdiff1d(np.arange(len(labels)), order)):
            cycle.fit(rows[order], labels[order])
            order += unread[cycle.rank(rows[unread])[:batch]].tolist()
    return starts


def compute_p_values(cases: list[tuple[list[bool], int, float]]) -> list[float]:
    from buscarpy import calculate_h0

    return [float(calculate_h0(*case)) for case in cases]


if __name__ == "__main__":
    task = json.load(sys.stdin)
    json.dump({"screen": screen, "test": compute_p_values}[task.pop("job")](**task), sys.stdout)
