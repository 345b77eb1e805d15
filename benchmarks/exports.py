"""Whether databases' exports are read whole, and how long many records take.

python -m benchmarks.exports FOLDER    (the Datasets of asreview/citation-file-formatting)
python -m benchmarks.exports --speed [RECORDS]

What a file holds is found without the reader: by pandas in a table, and else by its tagged lines.
"""

import multiprocessing
import random
import re
import resource
import sys
import tempfile
import time
from pathlib import Path

from research_assistant.library.bibliography import Record
from research_assistant.library.exports.reader import read_export
from research_assistant.library.identity import Identity

Held = list[tuple[str, str, str]]
"""Each record's title, abstract and DOI."""


def fold(text: str) -> str:
    return re.sub(r"</?[a-z][^<>]{0,40}>|&#?\w+;|[\W_]", "", text.lower())


def list_tagged(path: Path) -> Held:
    text = path.read_text(encoding="utf-8-sig")
    held = []
    for record in re.split(r"(?m)^(?:TY  |PMID)-", text)[1:]:
        fields = re.findall(r"(?ms)^([A-Z0-9 ]{4})-(.*?)(?=^[A-Z][A-Z0-9 ]{3}-|\Z)", record)
        title, abstract, link = (
            [value for tag, value in fields if tag.strip() in tags.split()]
            for tags in ("TI T1", "AB N2", "DO L1 L2 L3 LID AID")
        )
        doi = re.search(r"10\.\d{4,}/\S+", " ".join(link))
        held.append((title[0], "".join(abstract[:1]), doi[0] if doi else ""))
    return held


def list_table(path: Path) -> Held:
    import pandas as pd

    if path.suffix == ".xlsx":
        frame = pd.read_excel(path, dtype=str, engine="openpyxl")
    else:
        frame = pd.read_csv(
            path,
            sep="\t" if path.suffix == ".tsv" else ",",
            skiprows=3 if path.stem == "embase" else 0,
            index_col=False,
            dtype=str,
        )
    frame = frame.rename(columns=lambda name: name.lower().removesuffix(" primary"))
    rows = frame.reindex(columns=["title", "abstract", "doi"], fill_value="")
    return list(rows.dropna(subset="title").fillna("").itertuples(index=False, name=None))


def check_folder(folder: Path) -> None:
    paths, whole, totals = sorted(set(folder.iterdir()) - set(folder.glob("*.md"))), 0, [0, 0, 0]
    for path in paths:
        held = list_tagged(path) if path.suffix == ".ris" else list_table(path)
        held = [tuple(map(fold, record)) for record in held]
        export = read_export(path)
        read = [
            tuple(map(fold, (each.identity.title, each.abstract, each.identity.doi)))
            for each in export.records
        ]
        counts = [sum(map(bool, column)) for column in zip(*held, strict=True)]
        totals = [a + b for a, b in zip(totals, counts, strict=True)]
        whole += read == held and not export.problems
        differing = sum(a != b for a, b in zip(read, held, strict=False))
        print(f"{path.name}: holds {counts}, read {len(read)}, {differing} differ {export.problem}")
    print(f"Read whole: {whole} of {len(paths)} files; titles, abstracts and DOIs: {totals}")


def write_invented(paths: list[Path], count: int) -> None:
    from research_assistant.review.writing import save_records

    rng = random.Random(0)
    words = [
        "".join(rng.choices("abcdeghiklmnoprstu", k=rng.randint(2, 11))) for _ in range(20_000)
    ]

    def invent(length: int) -> str:
        return " ".join(rng.choices(words, k=length))

    records = []
    for n in range(count):
        authors = tuple(invent(2).title() for _ in range(5))
        paper = Identity(
            title=invent(12),
            authors=authors,
            year=2000 + n % 25,
            venue=invent(2),
            doi=f"10.1234/{n}",
        )
        abstract = f"{invent(200)} (95% CI, p ≤ 0.05)."
        records.append(
            Record(paper, id=str(n), abstract=abstract, volume="7", pages=f"{n}-{n + 9}")
        )
    for path in paths:
        save_records(records, path)


def time_reading(path: Path) -> None:
    start = time.process_time()
    count = len(read_export(path).records)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    size = path.stat().st_size / 1e6
    print(f"{path.suffix}: {count:,} records, {size:.0f} MB: {seconds:.1f} s, {peak / 1e3:.0f} MB")


def measure_speed(count: int) -> None:
    """Each job has a process of its own, so that the peak memory is its own."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"records.{suffix}") for suffix in ("ris", "csv", "bib")]
        for job, *arguments in [
            (write_invented, paths, count),
            *((time_reading, p) for p in paths),
        ]:
            process = multiprocessing.get_context("spawn").Process(target=job, args=arguments)
            process.start()
            process.join()


if __name__ == "__main__":
    if sys.argv[1] == "--speed":
        measure_speed(int(sys.argv[2]) if sys.argv[2:] else 50_000)
    else:
        check_folder(Path(sys.argv[1]))
