"""Extraction: trials' group sizes on the embedded model, or the cost of ten times the documents.

python -m benchmarks.extraction DATA/trial-numbers [--count 12]
python -m benchmarks.extraction --scale
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.data_sets import records
from research_assistant import ResearchAssistant
from research_assistant.testing import ScriptedChatModel

ARMS = ("intervention", "comparator")


def group_sizes(folder: Path, count: int, scratch: Path) -> None:
    """A size is right if any outcome of the trial's first comparison is labelled with it."""
    rows, workspace = records(folder / "rows.jsonl"), scratch / "trials"
    workspace.mkdir(parents=True, exist_ok=True)
    papers = records(folder / "papers.jsonl")[:count]
    for paper in papers:
        (workspace / f"{paper['id']}.md").write_text(paper["text"], encoding="utf-8")
    marks: Counter[tuple[str, bool]] = Counter()
    with ResearchAssistant(model="local", workspace=workspace, home=scratch / "home") as assistant:
        for paper in papers:
            own = [row for row in rows if row["paper"] == paper["id"]]
            own = [row for row in own if all(row[arm] == own[0][arm] for arm in ARMS)]
            columns = {
                arm: (int, f"Number of participants in the group: {own[0][arm]}") for arm in ARMS
            }
            (row,) = assistant.extract(columns, f"{paper['id']}.md", name=paper["id"]).rows
            for arm in ARMS:
                cell, labels = row.cells.get(arm), {r["values"][f"{arm}_group_size"] for r in own}
                kind = "supported" if cell and cell.supported else "unsupported"
                kind = "failed" if not cell else "not reported" if cell.value is None else kind
                right = bool(cell) and cell.value in (labels - {None} or {None})
                marks[kind, right] += 1
                print(paper["id"], kind, right, cell, labels, row.error or "", flush=True)
    for kind in ("supported", "unsupported", "not reported", "failed"):
        print(f"{kind}: {marks[kind, True]} of {marks[kind, True] + marks[kind, False]} right")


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
    parser.add_argument("--count", type=int, default=12)
    parser.add_argument("--scratch", type=Path, default=Path("build/benchmarks/extraction"))
    parser.add_argument("--scale", action="store_true")
    options = parser.parse_args()
    if options.scale:
        _, few, many = map(seconds_for, (10, 200, 2000))
        print(f"200 documents: {few:.1f} s; 2,000: {many:.1f} s ({many / few:.1f} times)")
    else:
        group_sizes(options.folder, options.count, options.scratch)


if __name__ == "__main__":
    main()
