"""What the parse cache saves: a long PDF read in two processes, and a query in a large table.

python -m benchmarks.parse_once FOLDER    (holding PDFs, whose pages make one of 300 pages)
"""

import argparse
import itertools
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pypdfium2

from research_assistant import ResearchAssistant

PAGES = 300
ROWS = 2_000_000


def write_book(folder: Path, path: Path) -> None:
    book = pypdfium2.PdfDocument.new()
    for paper in map(pypdfium2.PdfDocument, itertools.cycle(sorted(folder.rglob("*.pdf")))):
        if len(book) == PAGES:
            break
        book.import_pages(paper, list(range(min(len(paper), PAGES - len(book)))))
    book.save(path)


def read(scratch: Path, name: str, *queries: str) -> list[float]:
    """The seconds that each read takes, by one new assistant."""
    settings = {"workspace": scratch / "files", "home": scratch / "home", "offline": True}
    seconds = []
    with ResearchAssistant(tool_timeout=600, **settings) as assistant:
        for query in queries:
            started = time.perf_counter()
            call = {"action": "read", "filepath": name, "query": query}
            text = assistant.tools["manage_files"].invoke(call)
            seconds.append(time.perf_counter() - started)
            assert not text.startswith("Error"), text
    return seconds


def in_new_process(*arguments: object) -> list[float]:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(read, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "files").mkdir()
        write_book(folder, scratch / "files" / "book.pdf")
        (first,), (second,) = (in_new_process(scratch, "book.pdf", "") for _ in range(2))
        print(f"{PAGES} pages: {first:.2f} s, then {second:.3f} s ({second / first:.3f} of it)")
        rows = (
            f"{n},plot-{n},site {n % 97},{n * 0.37:.2f},resting in shade\n" for n in range(ROWS)
        )
        (scratch / "files" / "table.csv").write_text("id,plot,site,mass,state\n" + "".join(rows))
        _, exact, loose = in_new_process(scratch, "table.csv", "", "plot-1234567", "1234567 mass")
        print(f"{ROWS:,} rows: an exact query {exact:.1f} s, a loose one {loose / exact:.2f} of it")


if __name__ == "__main__":
    main()
