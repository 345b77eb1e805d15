"""How often the default scorer agrees with people, beside plain containment.

python -m benchmarks.scorer DATA [--judge 60]

With --judge, the embedded model also marks what the rule refuses, in a sample of that size.
"""

import argparse
import random
import re
import string
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.data_sets import records
from research_assistant import Answer, ResearchAssistant, is_right
from research_assistant.studies.runs import Question, Run
from research_assistant.studies.scoring.scorers import score_runs


class Case(NamedTuple):
    part: str
    question: str
    gold: tuple[str, ...]
    answer: str
    correct: bool


def cases(data: Path) -> Iterator[Case]:
    for row in records(data / "evouna" / "questions.jsonl"):
        part = "Natural Questions" if row["id"].startswith("NQ") else "TriviaQA"
        gold = tuple(filter(None, row["gold"].split("/")))
        for each in row["answers"]:
            yield Case(f"EVOUNA, {part}", row["question"], gold, each["answer"], each["correct"])
    for row in records(data / "nq301" / "answers.jsonl"):
        yield Case("NQ301", row["question"], tuple(row["gold"]), row["answer"], row["correct"])


def contains(case: Case) -> bool:
    """The usual baseline, with SQuAD's normalisation."""

    def plain(text: str) -> str:
        text = text.lower().translate(str.maketrans("", "", string.punctuation))
        return " ".join(re.sub(r"\b(a|an|the)\b", " ", text).split())

    return any(plain(gold) in plain(case.answer) for gold in case.gold if plain(gold))


def by_rule(case: Case) -> bool:
    return is_right(case.answer, case.gold, case.question)


def with_judge(sample: list[Case], home: Path) -> list[bool]:
    runs = [
        Run(
            arm="",
            position=position,
            repeat=0,
            question=Question(id=str(position), text=case.question, expected=case.gold),
            answer=Answer(question=case.question, text=case.answer, status="answered"),
        )
        for position, case in enumerate(sample)
    ]
    with ResearchAssistant(model="local", home=home, offline=True) as assistant:
        consult = assistant.compare(["Say yes."], ["direct"], name="scorer").consult
        return [bool(score.correct) for score in score_runs(runs, "rule+judge", consult)]


def show(name: str, sample: list[Case], marks: list[bool]) -> None:
    pairs = [(mark, case.correct) for mark, case in zip(marks, sample, strict=True)]
    right = sum(case.correct for case in sample)
    print(
        f"{name:<42}{sum(a == b for a, b in pairs) / len(pairs):.1%} agree; "
        f"{pairs.count((False, True))} of {right} right refused; "
        f"{pairs.count((True, False))} of {len(pairs) - right} wrong accepted"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--judge", type=int, default=0)
    parser.add_argument("--home", type=Path, default=Path("build/benchmarks/home"))
    options = parser.parse_args()
    everything = list(cases(options.data))
    for part in dict.fromkeys(case.part for case in everything):
        own = [case for case in everything if case.part == part]
        show(f"{part}: containment", own, list(map(contains, own)))
        show(f"{part}: the rule", own, list(map(by_rule, own)))
    if sample := random.Random(0).sample(everything, options.judge):
        show("Sample: the rule", sample, list(map(by_rule, sample)))
        show("Sample: rule+judge", sample, with_judge(sample, options.home))


if __name__ == "__main__":
    main()
