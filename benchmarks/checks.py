"""The checks on natural sentences and cells, their false alarms on real answers, and their time.

python -m benchmarks.checks DATA [--entailment]
"""

import argparse
import re
import time
from collections import Counter
from pathlib import Path

from benchmarks.data_sets import records
from benchmarks.sentences import read_sentences, sense
from research_assistant import Answer, Source
from research_assistant.evidence.checks import check_answer
from research_assistant.models.entailment import load_entailment


def print_states(counts: Counter) -> None:
    for key in sorted({key for key, _ in counts}):
        print(
            *key, {state: counts[key, state] for state in ("supported", "not checked", "flagged")}
        )


def sentences(data: Path, entailment: bool) -> None:
    counts, folder = Counter(), Path(sense.__file__).parent
    classify = load_entailment(print).classify if entailment else None
    for name in ("held-out",) if entailment else ("held-out", "tuning"):
        for item, state, _ in sense.run_checks(data, folder / f"{name}.jsonl", classify):
            counts[(name, item["type"], item["label"]), state] += 1
    for half, label, answer in read_sentences(data / "papers"):
        kind = label if label in ("true", "meaning") else "false figure, quotation or reference"
        counts[("plain", half, kind), sense.find_state(answer)[0]] += 1
    print_states(counts)


def scaling() -> None:
    """The time for ten times the answer, in which no two sentences are alike."""
    lines = [f"Pain fell by {n}.5% with drug{n} and rose by {n}.25% on placebo." for n in range(40)]
    source, seconds = Source(number=1, kind="file", locator="a", text=" ".join(lines)), []
    for size in (20, 200, 2000):
        text = " ".join(f"In ward{size}x{n}, {lines[n % 40][:-1]} [1]." for n in range(size))
        start = time.process_time()
        check_answer(Answer(question="", text=text, status="answered", sources=(source,)))
        seconds.append(time.process_time() - start)
    print(f"2,000 sentences: {seconds[2]:.1f} s, {seconds[2] / seconds[1]:.1f} times that of 200")


def false_alarms(path: Path) -> None:
    """Of the sentences that experts found fully supported, those that are flagged."""
    rows, alarms, checked = [row for row in records(path) if row["label"] == "complete"], 0, 0
    for row in rows:
        marks = (re.match(r"\[(\d+)\] ?(.*)", each["source"]) for each in row["passages"])
        texts: dict[tuple[int, str], str] = {}
        for mark, passage in zip(marks, row["passages"], strict=True):
            key = int(mark[1]), mark[2]
            texts[key] = f"{texts.get(key, '')}\n{passage['text']}"
        sources = tuple(
            Source(number=n, kind="page", locator=url, text=text)
            for (n, url), text in texts.items()
        )
        asked = {"question": row["question"], "text": row["claim"], "status": "answered"}
        own = [c for c in check_answer(Answer(**asked, sources=sources)) if c.kind != "citation"]
        checked += bool(own)
        alarms += any(check.flagged for check in own)
    print(f"ExpertQA: {alarms} of {len(rows)} flagged; {checked} have a figure, quotation or link")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--entailment", action="store_true")
    options = parser.parse_args()
    sentences(options.data, options.entailment)
    scaling()
    false_alarms(options.data / "expertqa" / "claims.jsonl")


if __name__ == "__main__":
    main()
