"""Extraction: trials' binary outcomes on the embedded model, or the cost of many documents.

python -m benchmarks.extraction DATA [--tuning] [--minutes 30]
python -m benchmarks.extraction --scale
"""

import argparse
import csv
import json
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.data_sets import records
from research_assistant import ResearchAssistant
from research_assistant.testing import ScriptedChatModel

ARMS = ("intervention", "comparator")
MARKS = Path(__file__).with_name("extraction_marks.csv")
LABELS = Path(__file__).with_name("extraction_labels.jsonl")
"""Model-labelled outcomes: of the trials that have no binary row, and of three PDFs."""


def make_columns(row: dict[str, Any]) -> dict[str, tuple[type, str]]:
    columns = {}
    for arm in ARMS:
        group = f"in the {arm} group ({row[arm]})"
        columns[f"{arm}_events"] = (int, f"Number of participants with {row['outcome']} {group}")
        columns[f"{arm}_group_size"] = (int, f"Number of participants {group}")
    return columns


def extract_outcomes(
    rows: list[dict[str, Any]], data: Path, scratch: Path, minutes: float
) -> list[dict[str, Any]]:
    """A mark for each cell. A run that is stopped goes on from the rows that `scratch` has."""
    (workspace := scratch / "trials").mkdir(parents=True, exist_ok=True)
    for paper in records(data / "trial-numbers" / "papers.jsonl"):
        (workspace / f"{paper['id']}.md").write_text(paper["text"], encoding="utf-8")
    for name in {row["paper"] for row in rows if row["paper"].endswith(".pdf")}:
        shutil.copy(data / "papers" / "pdf" / name, workspace)
    marks, end = [], time.monotonic() + minutes * 60
    settings = {"workspace": workspace, "home": scratch / "home", "offline": True}
    with ResearchAssistant(model="local", listener=lambda _: None, **settings) as assistant:
        for row in rows:
            if time.monotonic() > end:
                break
            file = row["paper"] if "." in row["paper"] else f"{row['paper']}.md"
            table = assistant.extract(make_columns(row), file, name=f"r{row['id']}")
            for name, label in row["values"].items():
                cell = table.rows[0].cells.get(name)
                value, state = (cell.value, cell.state or "empty") if cell else (None, "failed")
                right = value == label and state != "failed"
                marks.append({"id": row["id"], "column": name, "value": value, "state": state})
                marks[-1]["right"] = right
            print(row["id"], [(m["value"], m["state"], m["right"]) for m in marks[-4:]], flush=True)
    return marks


def print_figures(marks: list[dict[str, Any]]) -> None:
    ids = {mark["id"] for mark in marks}
    wrong = {mark["id"] for mark in marks if not mark["right"]}
    print(f"whole rows: {len(ids - wrong)} of {len(ids)} right")
    counts = Counter((mark["state"], mark["right"]) for mark in marks)
    for state in ("supported", "not checked", "flagged", "empty", "failed"):
        right = counts[state, True]
        print(f"{state}: {right} of {right + counts[state, False]} right")


def measure_outcomes(options: argparse.Namespace) -> None:
    public = records(options.folder / "trial-numbers" / "rows.jsonl")
    rows = [
        row
        for row in [*records(LABELS), *(row for row in public if row["outcome_type"] == "binary")]
        if (row.get("split") == "test" or row["paper"].endswith(".pdf")) != options.tuning
    ]
    marks = extract_outcomes(rows, options.folder, options.scratch, options.minutes)
    for title, is_public in (("Labelled by the data set", True), ("Model-labelled", False)):
        print(title)
        print_figures([mark for mark in marks if isinstance(mark["id"], int) == is_public])
    if not options.tuning:
        with MARKS.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(marks[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(marks)


def seconds_for(count: int) -> float:
    """One document in ten is long, so that the index is used too."""
    reply = json.dumps({"n": {"value": 12, "quote": "We enrolled 12 adults"}})
    with tempfile.TemporaryDirectory() as folder:
        (workspace := Path(folder, "papers")).mkdir()
        for number in range(count):
            filler = f"Paper {number} is about lichens on granite. " * (9 if number % 10 else 300)
            (workspace / f"{number}.md").write_text(f"{filler}\n\nWe enrolled 12 adults.")
        model = ScriptedChatModel(replies=[reply] * count)
        settings = {"home": Path(folder, "home"), "context_tokens": 4096}
        with ResearchAssistant(
            model=model, workspace=workspace, listener=lambda _: None, **settings
        ) as assistant:
            started = time.perf_counter()
            assert (
                assistant.extract({"n": (int, "Adults enrolled")})
                .evidence()
                .state.eq("supported")
                .all()
            )
            return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--scratch", type=Path, default=Path("build/benchmarks/extraction"))
    parser.add_argument("--scale", action="store_true")
    options = parser.parse_args()
    if options.scale:
        _, few, many = map(seconds_for, (10, 200, 2000))
        print(f"200 documents: {few:.1f} s; 2,000: {many:.1f} s ({many / few:.1f} times)")
    else:
        measure_outcomes(options)


if __name__ == "__main__":
    main()
