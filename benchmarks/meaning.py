"""Does a source support a sentence? Word overlap, entailment models and the embedded judge.

python -m benchmarks.meaning DATA [--tuning] [--model NAME] [--judge]

--tuning scores the part on which the model and its thresholds were chosen, not the held-out part.
--judge runs the embedded model on the claims that it has not marked. Every run can be resumed.
"""

import argparse
import hashlib
import json
import random
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.metrics import roc_auc_score

from benchmarks.data_sets import records
from research_assistant import ResearchAssistant, Source
from research_assistant.agents import judge
from research_assistant.deadline import Deadline
from research_assistant.evidence.meaning import judge_statement, write_premise
from research_assistant.evidence.statements import Statement, measure_overlap
from research_assistant.models.embedded.downloads import get_cache_folder
from research_assistant.models.entailment import MODEL, EntailmentModel, load_entailment

MARKS = Path(__file__).with_name("marks_judge.json")
SIZES = {"scifact-claims": (100, 200, 80), "wice": (40, 120, 30), "expertqa": (40, 160, 40)}
"""Of each shuffled set: the judge's claims, the held-out ones (with those), and tuning ones."""


class Claim(NamedTuple):
    id: str
    label: str
    statement: Statement

    @property
    def is_true(self) -> bool:
        return self.label in ("supported", "complete")


def make_claim(row: dict, texts: list[str]) -> Claim:
    sources = tuple(Source(number=1, kind="file", locator="", text=text) for text in texts)
    words = re.sub(r"\s*\[\d+\]", "", row["claim"])
    return Claim(str(row["id"]), row["label"], Statement(0, words, sources))


def read_claims(folder: Path) -> Iterator[Claim]:
    """A set's claims, shuffled. A WiCE claim's source is the sentences of all its chunks."""
    rows = records(folder / "claims.jsonl")
    random.Random(0).shuffle(rows)
    papers = records(folder / "abstracts.jsonl") if "doc" in rows[0] else []
    abstracts = {paper["id"]: " ".join(paper["sentences"]) for paper in papers}
    for row in rows:
        if "doc" in row:
            yield make_claim(row, [abstracts[row["doc"]]])
        elif "chunks" in row:
            sentences = dict.fromkeys(each for chunk in row["chunks"] for each in chunk)
            yield make_claim(row, ["\n\n".join(sentences)])
        else:
            yield make_claim(row, [passage["text"] for passage in row["passages"]])


class CachedModel:
    """An entailment model whose scores are kept on disk."""

    def __init__(self, name: str) -> None:
        self._name, self._path = name, get_cache_folder() / "entailment" / "scores.jsonl"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch()
        self._scores = {row["key"]: row["scores"] for row in records(self._path)}

    def classify(self, premise: str, sentence: str) -> dict[str, float]:
        key = hashlib.sha256(repr((self._name, premise, sentence)).encode()).hexdigest()[:20]
        if key not in self._scores:
            self._scores[key] = load_model(self._name).classify(premise, sentence)
            with self._path.open("a") as file:
                print(json.dumps({"key": key, "scores": self._scores[key]}), file=file)
        return self._scores[key]


@cache
def load_model(name: str) -> EntailmentModel:
    return load_entailment(lambda _: None, name)


def read_marks() -> dict[str, str | None]:
    return json.loads(MARKS.read_text())


def run_judge(sets: dict[str, list[Claim]]) -> None:
    """Mark a claim of each set in turn, so that a run that is stopped has some of each."""
    marks = read_marks()
    samples = (claims[: SIZES[name][0]] for name, claims in sets.items())
    with ResearchAssistant(model="local", offline=True, listener=lambda _: None) as assistant:
        for claim in (c for each in zip_longest(*samples) for c in each if c and c.id not in marks):
            model = assistant.executor.agent.model
            prompt = judge.write_prompt(claim.statement, model)
            marks[claim.id] = judge.read_verdict(*judge.ask_judge(model, [prompt], Deadline()))
            MARKS.write_text(json.dumps(marks, indent=0) + "\n")


def score_claims(claims: list[Claim], model: CachedModel) -> dict[str, np.ndarray]:
    overlap, entailment = [], []
    for _, _, each in claims:
        overlap.append(measure_overlap(each.words, "\n\n".join(s.text for s in each.cited)))
        scores = model.classify(write_premise(each.words, each.cited), each.words)
        entailment.append(scores.get("entailment", 0))
    return {"overlap": np.array(overlap), "entailment": np.array(entailment)}


def measure_accuracy(said: np.ndarray, truth: np.ndarray) -> float:
    """Balanced accuracy."""
    return (said[truth].mean() + (~said[~truth]).mean()) / 2


def print_accuracy(said: dict[str, np.ndarray], truth: np.ndarray) -> None:
    """Each one's balanced accuracy, and the entailment model's lead, with bootstrap intervals."""
    draw = np.random.default_rng(0).choice
    sides = [np.flatnonzero(truth == side) for side in (True, False)]
    draws = [np.concatenate([draw(side, len(side)) for side in sides]) for _ in range(2000)]
    drawn = {
        n: np.array([measure_accuracy(s[d], truth[d]) for d in draws]) for n, s in said.items()
    }
    for name, each in said.items():
        low, high = np.percentile(drawn[name], [2.5, 97.5])
        least, most = np.percentile(drawn["entailment"] - drawn[name], [2.5, 97.5])
        print(
            f"  {name}, on {len(truth)}: {measure_accuracy(each, truth):.1%} ({low:.0%} to "
            f"{high:.0%}); entailment leads by {least:.0%} to {most:.0%}"
        )


def print_verdicts(name: str, verdicts: list[tuple[str, str | None]]) -> None:
    totals = Counter(label for label, _ in verdicts)
    for (label, verdict), count in sorted(Counter(verdicts).items(), key=str):
        low, high = stats.binomtest(count, totals[label]).proportion_ci(method="wilson")
        print(
            f"  {name}: {count} of {totals[label]} {label} are {verdict} ({low:.1%} to {high:.1%})"
        )


def report(claims: list[Claim], tuning: list[Claim], model: CachedModel) -> None:
    """Each score's threshold for yes or no is its best one on the tuning claims."""
    truth, known = (np.array([claim.is_true for claim in part]) for part in (claims, tuning))
    scores, said, marks = score_claims(claims, model), {}, read_marks()
    for name, tuned in score_claims(tuning, model).items():
        least = max(sorted(tuned), key=lambda least: measure_accuracy(tuned >= least, known))
        said[name] = scores[name] >= least
        print(f"  {name}: area under the ROC curve {roc_auc_score(truth, scores[name]):.2f}")
    print_accuracy(said, truth)
    findings = (judge_statement(c.statement, c.statement.cited, model.classify) for c in claims)
    print_verdicts(
        "entailment", [(c.label, f.verdict) for c, f in zip(claims, findings, strict=True)]
    )
    marked = [n for n, claim in enumerate(claims) if claim.id in marks]
    if len(set(truth[marked])) == 2:
        judged = {"judge": np.array([marks[claims[n].id] == "found" for n in marked])}
        print_accuracy({name: each[marked] for name, each in said.items()} | judged, truth[marked])
        print_verdicts("judge", [(claims[n].label, marks[claims[n].id]) for n in marked])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--judge", action="store_true")
    options = parser.parse_args()
    sets = {name: list(read_claims(options.data / name)) for name in SIZES}
    if options.judge:
        run_judge(sets)
    for name, (_, held, tuned) in SIZES.items():
        print(name, flush=True)
        tuning = sets[name][held : held + tuned]
        report(tuning if options.tuning else sets[name][:held], tuning, CachedModel(options.model))


if __name__ == "__main__":
    main()
