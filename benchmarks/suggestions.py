"""Screening suggestions: the embedded model's recall and specificity on 200 records.

python -m benchmarks.suggestions DATA/screening [--minutes 30] [--reviews NSAIDS …]
python -m benchmarks.suggestions

The first asks about the records that have no mark yet. The second only prints the figures.
"""

import argparse
import csv
import gzip
import random
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from research_assistant.events import ignore
from research_assistant.library.bibliography import Record
from research_assistant.library.identity import Identity
from research_assistant.review.suggesting import suggest
from research_assistant.settings import Settings, read_environment
from research_assistant.studies.arguments import StudyRequest
from research_assistant.studies.comparison.statistics import compute_wilson_interval

MARKS = Path(__file__).with_name("suggestions_marks.csv")
COLUMNS = ("review", "id", "included", "has_abstract", "suggestion", "verdicts", "seconds")
INCLUDED, EXCLUDED = 18, 32
CRITERIA = {
    "Bannach-Brown_2019": ["An experiment in animals", "About depression"],
    "Kitchenham_2010": ["About software engineering", "A review of published studies"],
    "NSAIDS": ["About an anti-inflammatory drug (an NSAID or a coxib)", "A study in patients"],
    "UrinaryIncontinence": [
        "About a drug for incontinence or overactive bladder",
        "A clinical trial",
    ],
}
"""Written by a model from each review's topic, before it saw any record or label."""


def draw_sample(folder: Path) -> list[dict[str, str]]:
    """The records in random order, so that a run that is cut short is a random sample too."""
    chance, sample = random.Random(0), []
    for review in CRITERIA:
        with gzip.open(folder / f"{review}.csv.gz", "rt", encoding="utf-8", newline="") as file:
            rows = [row | {"review": review} for row in csv.DictReader(file)]
        for label, count in (("1", INCLUDED), ("0", EXCLUDED)):
            sample += chance.sample([row for row in rows if row["included"] == label], count)
    chance.shuffle(sample)
    return sample


def read_marks() -> list[dict[str, str]]:
    return list(csv.DictReader(MARKS.read_text().splitlines())) if MARKS.exists() else []


def ask(folder: Path, scratch: Path, minutes: float, reviews: list[str]) -> None:
    request = StudyRequest(
        settings=Settings.load(model="local", offline=True, home=scratch),
        environment=read_environment(),
        frames={},
        listener=ignore,
        name=None,
        concurrency=None,
    )
    end = time.monotonic() + minutes * 60
    done = {(mark["review"], mark["id"]) for mark in read_marks()}
    with MARKS.open("a", newline="", buffering=1) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerows([] if file.tell() else [COLUMNS])
        for row in draw_sample(folder):
            review, id_, started = row["review"], row["id"], time.monotonic()
            if review not in reviews or (review, id_) in done or started > end:
                continue
            record = Record(Identity(title=row["title"]), abstract=row["abstract"])
            if found := suggest(request, review, {id_: record}, CRITERIA[review]).get(id_):
                facts = review, id_, row["included"], int(bool(row["abstract"].strip()))
                verdicts = ";".join(finding.verdict for finding in found.findings)
                seconds = f"{time.monotonic() - started:.1f}"
                writer.writerow([*facts, found.decision, verdicts, seconds])


def write_share(count: int, total: int) -> str:
    if not total:
        return "none yet"
    low, high = compute_wilson_interval(count, total)
    return f"{count} of {total}, {count / total:.0%} ({low:.0%} to {high:.0%})"


def write_rows(marks: list[dict[str, str]]) -> Iterator[str]:
    """A record is kept unless the suggestion is to exclude it."""
    groups = {review: [m for m in marks if m["review"] == review] for review in CRITERIA}
    for name, own in (groups | {"All": marks}).items():
        counts = Counter((mark["included"] == "1", mark["suggestion"] != "exclude") for mark in own)
        recall, specificity = (
            write_share(counts[label, label], counts[label, True] + counts[label, False])
            for label in (True, False)
        )
        yield f"| {name} | {recall} | {specificity} |"


def report(marks: list[dict[str, str]]) -> None:
    print(*write_rows(marks), sep="\n")
    print(sorted(Counter((mark["included"], mark["suggestion"]) for mark in marks).items()))
    print(f"{sum(mark['has_abstract'] == '0' for mark in marks)} of {len(marks)} have no abstract")
    if seconds := [float(mark["seconds"]) for mark in marks]:
        mean, median = statistics.mean(seconds), statistics.median(seconds)
        print(f"Seconds a record: mean {mean:.1f}, median {median:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--scratch", type=Path, default=Path("build/benchmarks/suggestions"))
    parser.add_argument("--reviews", nargs="+", choices=CRITERIA, default=list(CRITERIA))
    options = parser.parse_args()
    if options.folder:
        ask(options.folder, options.scratch, options.minutes, options.reviews)
    report(read_marks())


if __name__ == "__main__":
    main()
