"""The checks on natural sentences, and their false alarms on real answers.

python -m benchmarks.checks DATA [--show]

--show lists the mistakes on the tuning half.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

from benchmarks.data_sets import records
from benchmarks.sentences import read_sentences
from research_assistant import Answer, Source
from research_assistant.evidence.checks import check_answer


def flagged(answer: Answer) -> list[str]:
    return [check.text for check in check_answer(answer) if not check.supported]


def sentences(papers: Path, show: bool) -> None:
    totals, flags = Counter(), Counter()
    for half, label, answer in read_sentences(papers):
        kind = label if label in ("true", "meaning") else "false figure, quotation or reference"
        totals[half, kind] += 1
        flags[half, kind] += bool(doubts := flagged(answer))
        if show and half == "tuning" and label != "meaning" and bool(doubts) == (label == "true"):
            print(label, answer.text, doubts)
    for key in sorted(key for key in totals if not show or key[0] == "tuning"):
        print(f"{', '.join(key)}: {flags[key]} of {totals[key]} flagged")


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
        alarms += any(not check.supported for check in own)
    print(f"ExpertQA: {alarms} of {len(rows)} flagged; {checked} have a figure, quotation or link")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    sentences(options.data / "papers", options.show)
    false_alarms(options.data / "expertqa" / "claims.jsonl")


if __name__ == "__main__":
    main()
