"""The checks on natural sentences, their false alarms on real answers, and the judge.

python -m benchmarks.checks DATA [--show] [--judge 100]

--show lists the mistakes on the tuning half. --judge runs the embedded model, and can be resumed.
"""

import argparse
import json
import random
import re
from collections import Counter
from pathlib import Path

from benchmarks.data_sets import records
from benchmarks.sentences import read_sentences
from research_assistant import Answer, ResearchAssistant, Source
from research_assistant.agents import judge
from research_assistant.deadline import Deadline
from research_assistant.evidence.checks import check_answer
from research_assistant.evidence.statements import Statement, measure_overlap

MARKS = Path(__file__).with_name("marks_judge.json")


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


def balanced_accuracy(pairs: list[tuple[bool, bool]]) -> float:
    sides = ([said == truth for said, truth in pairs if truth == side] for side in (True, False))
    return sum(sum(side) / len(side) for side in sides) / 2


def judged(folder: Path, count: int) -> None:
    """The threshold of word overlap is the best one on the claims outside the sample."""
    abstracts = {row["id"]: row for row in records(folder / "abstracts.jsonl")}
    claims = records(folder / "claims.jsonl")
    random.Random(0).shuffle(claims)
    sample, others = claims[:count], claims[count:]

    def source(row: dict) -> Source:
        text = " ".join(abstracts[row["doc"]]["sentences"])
        return Source(number=1, kind="file", locator="", text=text)

    marks = json.loads(MARKS.read_text()) if MARKS.exists() else {}
    with ResearchAssistant(model="local", offline=True, listener=lambda _: None) as assistant:
        for row in (row for row in sample if row["id"] not in marks):
            model = assistant.executor.agent.model
            prompt = judge.write_prompt(Statement(0, row["claim"], (source(row),)), model)
            marks[row["id"]] = judge.read_verdict(*judge.ask_judge(model, [prompt], Deadline()))
            MARKS.write_text(json.dumps(marks, indent=0) + "\n")

    def by_overlap(rows: list[dict], least: float) -> float:
        shares = (
            (measure_overlap(r["claim"], source(r).text), r["label"] == "supported") for r in rows
        )
        return balanced_accuracy([(share >= least, truth) for share, truth in shares])

    least = max((n / 20 for n in range(20)), key=lambda least: by_overlap(others, least))
    pairs = [(marks[row["id"]] == "found", row["label"] == "supported") for row in sample]
    print(f"Judge: {balanced_accuracy(pairs):.1%}; overlap: {by_overlap(sample, least):.1%}")
    print(sorted(Counter((row["label"], str(marks[row["id"]])) for row in sample).items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--judge", type=int, default=0)
    options = parser.parse_args()
    if options.judge:
        judged(options.data / "scifact-claims", options.judge)
    else:
        sentences(options.data / "papers", options.show)
        false_alarms(options.data / "expertqa" / "claims.jsonl")


if __name__ == "__main__":
    main()
