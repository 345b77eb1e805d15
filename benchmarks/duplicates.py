"""Duplicates found in labelled searches beside bib-dedupe, merges in reviews, and time at scale.

python -m benchmarks.duplicates DATA [--peer PYTHON]
"""

import argparse
import csv
import gzip
import json
import random
import resource
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import combinations
from multiprocessing import get_context
from pathlib import Path

from research_assistant import ResearchAssistant
from research_assistant.review.records import Records

PEER = Path(__file__).parent / "peers" / "run_bib_dedupe.py"
SIZES = (5000, 50_000)


def read_rows(path: Path) -> list[dict[str, str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_rows(rows: list[dict[str, str]], path: Path) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_records(path: Path) -> Records:
    with (
        tempfile.TemporaryDirectory() as home,
        ResearchAssistant(home=home, offline=True) as assistant,
    ):
        return assistant.records(path)


def list_pairs(groups: Iterable[Iterable[str]]) -> set[tuple[str, str]]:
    return {pair for group in groups for pair in combinations(sorted(group), 2)}


def list_merged(records: Records) -> set[tuple[str, str]]:
    return list_pairs([entry.id for entry in group] for group in records.groups.values())


def score_searches(folder: Path, peer: Path, scratch: Path) -> None:
    """A pair is in the half of its group's first record, by that record's first author."""
    counts = Counter[tuple[str, str]]()
    for path in sorted(folder.glob("*-records.csv")):
        labels = read_rows(path.with_name(path.name.replace("records", "groups")))
        groups = [sorted(row["merged_ids"].split(";")) for row in labels]
        authors = {row["ID"]: row["author"] for row in read_rows(path)}
        authors |= {id: authors[group[0]] for group in groups for id in group}
        subprocess.run([peer, PEER, path, scratch / "peer.json"], check=True, capture_output=True)
        records, true = read_records(path), list_pairs(groups)
        ours, theirs = (
            list_merged(records),
            list_pairs(json.loads((scratch / "peer.json").read_text())),
        )
        joined = ([e.id for id in pair[:2] for e in records.groups[id]] for pair in records.pairs)
        for name, pairs in {
            "labelled": true,
            "ours, found": ours & true,
            "ours, false": ours - true,
            "ours, missed but offered": (list_pairs(joined) & true) - ours,
            "ours, doubtful": {pair[:2] for pair in records.pairs},
            "bib-dedupe, found": theirs & true,
            "bib-dedupe, false": theirs - true,
        }.items():
            counts.update({(name, "A-K"): 0})
            counts.update((name, "A-K" if authors[a].upper() < "L" else "L-Z") for a, _ in pairs)
    for name in dict.fromkeys(name for name, _ in counts):
        first, second = counts[name, "A-K"], counts[name, "L-Z"]
        print(f"{name}: {first + second} (A-K {first}, L-Z {second})")


def check_reviews(folder: Path, scratch: Path) -> None:
    """These have no labels for duplicates, so each merge of unequal texts is shown to be read."""
    for path in sorted(folder.glob("*.csv.gz")):
        rows = {row["id"]: row for row in read_rows(path)}
        records = read_records(write_rows(list(rows.values()), scratch / "review.csv"))
        pairs = [(rows[a], rows[b]) for a, b in sorted(list_merged(records))]
        split = sum(a["included"] != b["included"] for a, b in pairs)
        print(f"{path.name}: {records.describe()}; {split} pairs with unequal decisions")
        for a, b in pairs:
            if any(a[name].lower() != b[name].lower() for name in ("title", "abstract")):
                for row in (a, b):
                    print(f"    {row['id']}: {row['title'][:90]} | {row['abstract'][:60]}")


def make_export(size: int, words: list[str], is_crowded: bool) -> list[dict[str, str]]:
    """Records of which a fifth are repeats, written another way and under the id `<id>-copy`.

    A crowded export has one year and journal; half has one author, and a third is titled "Reply".
    """
    chance, rows = random.Random(0), []
    for n in range(size * 4 // 5):
        family = "Wang" if is_crowded and n % 2 else chance.choice(words).title() + "son"
        title = "Reply" if is_crowded and n % 3 == 0 else " ".join(chance.choices(words, k=12))
        row = {
            "id": str(n),
            "title": title,
            "authors": f"{family}, Lena; Okafor, Ben",
            "year": "2020" if is_crowded else str(chance.randrange(1990, 2025)),
            "journal": "Animal Ecology" if is_crowded else f"{chance.choice(words)} Research",
            "volume": str(n % 50 + 1),
            "pages": f"{n // 50 * 8 + 1}-{n // 50 * 8 + 8}",
            "doi": f"10.1000/{n}" if n % 5 else "",
            "abstract": "" if title == "Reply" else " ".join(chance.choices(words, k=200)),
        }
        rows.append(row)
        if n % 4 == 1:
            changes = {"title": f"{title.upper()}.", "authors": f"{family} L; Okafor B", "doi": ""}
            rows.append(row | changes | {"id": f"{n}-copy", "abstract": row["abstract"][:800]})
    chance.shuffle(rows)
    return rows


def time_export(path: Path) -> str:
    started, used = time.perf_counter(), time.process_time()
    records = read_records(path)
    records.to_frame()
    seconds, used = time.perf_counter() - started, time.process_time() - used
    right = Counter(b == f"{a}-copy" for a, b in list_merged(records))
    return (
        f"{seconds:.1f} s ({used:.1f} s of processor time), "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB, "
        f"{right[True]:,} of {len(records) // 5:,} repeats found, {right[False]} false"
    )


def time_exports(folder: Path, scratch: Path) -> None:
    texts = (
        row["abstract"] for path in sorted(folder.glob("*.csv.gz")) for row in read_rows(path)[:100]
    )
    words = [word for text in texts for word in text.split() if word.isalpha()]
    for is_crowded in (False, True):
        for size in SIZES:
            path = write_rows(make_export(size, words, is_crowded), scratch / "export.csv")
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                result = pool.submit(time_export, path).result()
            print(f"{size:,} records{', crowded' * is_crowded}: {result}", flush=True)


def main() -> None:
    from benchmarks.peers import install

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", type=Path, help="a Python with bib-dedupe (default: a new one)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        peer = options.peer or install(scratch / "peers")
        score_searches(options.data / "duplicates", peer, scratch)
        check_reviews(options.data / "screening", scratch)
        time_exports(options.data / "screening", scratch)


if __name__ == "__main__":
    main()
