"""The order of screening and the stopping test, on eight reviews, beside asreview and buscarpy.

python -m benchmarks.screening DATA [--results DIR] [--peer PYTHON] [--seeds 10]

Each order of reading is saved as it ends, and ours are made again when the ranker's code changes.
"""

import argparse
import hashlib
import json
import math
import random
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd

from research_assistant.review import ranking
from research_assistant.review.ranking import Ranker
from research_assistant.review.stopping import SIGNIFICANCE, compute_p_value

PEER = Path(__file__).parent / "peers" / "run_asreview.py"
RECALL, BATCH = 0.95, 10
TUNING = ("ADHD", "Estrogens", "Kitchenham_2010", "UrinaryIncontinence")
_TRIAL = "Controlled trial in patients"
CRITERIA = {
    "ADHD": ["Drug treatment of attention deficit hyperactivity disorder (ADHD)", _TRIAL],
    "Estrogens": ["Estrogen treatment for menopause", _TRIAL],
    "Kitchenham_2010": ["Systematic literature review", "Software engineering"],
    "UrinaryIncontinence": ["Drug treatment of urinary incontinence", _TRIAL],
    "Antihistamines": ["Antihistamine treatment of allergy", _TRIAL],
    "Bannach-Brown_2019": ["Animal model of depression", "Experiment in living animals"],
    "NSAIDS": ["Treatment with non-steroidal anti-inflammatory drugs (NSAIDs)", _TRIAL],
    "Triptans": ["Triptan treatment of migraine", _TRIAL],
}
"""Model-written, from each review's topic alone."""


def ask_peer(python: Path, **task: object) -> list:
    done = subprocess.run(
        [python, "-P", PEER], input=json.dumps(task), text=True, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout)


def draw_start(labels: list[bool], seed: int) -> list[int]:
    """One included record and one excluded, without which asreview cannot learn."""
    rng = random.Random(seed)
    return [rng.choice([at for at, got in enumerate(labels) if got == want]) for want in (1, 0)]


def screen(ranker: Ranker, labels: list[bool], start: list[int]) -> list[int]:
    marks = {place: labels[place] for place in start}
    while len(marks) < len(labels):
        marks |= {place: labels[place] for place in ranker.rank(marks)[:BATCH]}
    return list(marks)


def score(read: list[bool]) -> dict[str, float]:
    """The stopping test is asked after every batch, and obeyed the first time that it says so."""
    total, found = len(read), np.cumsum(read)
    needed = int(np.searchsorted(found, math.ceil(RECALL * found[-1]))) + 1
    looks = range(BATCH, total, BATCH)
    stop = next(
        (n for n in looks if compute_p_value(read[:n], total, RECALL) < SIGNIFICANCE), total
    )
    return {
        "wss": RECALL - needed / total,
        "saved": 1 - stop / total,
        "kept": stop >= needed,
        "recall": found[stop - 1] / found[-1],
    }


def simulate(path: Path, results: Path, peer: Path, seeds: int) -> list[dict]:
    name, review = path.name.removesuffix(".csv.gz"), pd.read_csv(path).fillna("")
    texts, labels = list(review.title + "\n" + review.abstract), list(map(bool, review.included))
    starts = [draw_start(labels, seed) for seed in range(seeds)]
    version = hashlib.sha256(Path(ranking.__file__).read_bytes()).hexdigest()[:8]
    arms = {
        "asreview": (None, starts),
        "no criteria": ([], starts),
        "criteria": (CRITERIA[name], starts),
        "criteria, no start": (CRITERIA[name], [[]]),
    }
    runs = []
    for arm, (criteria, wanted) in arms.items():
        saved = results / f"{name}.{arm}{'' if criteria is None else f'.{version}'}.json"
        orders = json.loads(saved.read_text()) if saved.exists() else []
        if left := wanted[len(orders) :]:
            if criteria is None:
                orders += ask_peer(peer, job="screen", path=str(path), starts=left, batch=BATCH)
            else:
                ranker = Ranker(texts, criteria)
                orders += [screen(ranker, labels, start) for start in left]
            saved.with_suffix(".part").write_text(json.dumps(orders))
            saved.with_suffix(".part").replace(saved)
        side = "tuning" if name in TUNING else "held out"
        for order in orders[: len(wanted)]:
            read = [labels[place] for place in order]
            runs.append({"side": side, "review": name, "arm": arm, "read": read, **score(read)})
    return runs


def compare_tests(reads: list[list[bool]], peer: Path) -> None:
    """buscarpy gives NaN where too few are unread to miss the target, and we give 0."""
    rng = random.Random(0)
    cases = [
        (read[: rng.randrange(1, len(read))], len(read), rng.choice([0.8, 0.9, 0.95, 1]))
        for read in rng.choices(reads, k=200)
    ]
    theirs = np.nan_to_num(ask_peer(peer, job="test", cases=cases))
    gap = np.abs(theirs - [compute_p_value(*case) for case in cases]).max()
    print(f"p-values differ from buscarpy's by at most {gap:.1e}, in {len(cases)} cases")


def time_ranking(paths: list[Path]) -> None:
    """On the reviews' records, repeated to make 10,000, with 3,000 marks."""
    records = pd.concat(map(pd.read_csv, paths)).fillna("").sample(frac=1, random_state=0)
    records = pd.concat([records, records]).head(10_000)
    started = time.process_time()
    ranker = Ranker(list(records.title + "\n" + records.abstract), [_TRIAL])
    built = time.process_time()
    ranker.rank(dict(enumerate(map(bool, records.included[:3000]))))
    ranked = time.process_time()
    print(f"10,000 records: {built - started:.1f} CPU s to read, {ranked - built:.2f} after a mark")


def main() -> None:
    from benchmarks.peers import install

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--results", type=Path, default=Path("build/benchmarks/screening"))
    parser.add_argument("--peer", type=Path, help="a Python with the peers (default: a new one)")
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    options.results.mkdir(parents=True, exist_ok=True)
    peer = options.peer or install(options.results / "peers")
    paths = [options.data / "screening" / f"{name}.csv.gz" for name in CRITERIA]
    runs = pd.DataFrame(
        run for path in paths for run in simulate(path, options.results, peer, options.seeds)
    )
    for index in (["side", "review"], "side"):
        print(runs.pivot_table("wss", index, "arm").round(3).to_string())
    whole = runs.groupby("arm").agg(
        runs=("kept", "size"),
        kept=("kept", "sum"),
        least_recall=("recall", "min"),
        saved=("saved", "mean"),
        wss=("wss", "mean"),
    )
    print(whole.round(3).to_string())
    compare_tests(list(runs.read), peer)
    time_ranking(paths)


if __name__ == "__main__":
    main()
