"""Ranking quality and speed of the workspace search, at the data's size and at ten times it.

python -m benchmarks.retrieval FOLDER    (holding corpus.jsonl and queries.jsonl)
"""

import argparse
import math
import os
import random
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.data_sets import records
from research_assistant.events import ignore
from research_assistant.library.library import Library
from research_assistant.models.embeddings import Embedder
from research_assistant.tools.search.searcher import Searcher
from research_assistant.workspace import Workspace

K = 10


def write_files(corpus: list[dict], folder: Path, times: int) -> None:
    """The added files are the same sentences dealt anew: copies would rank too easily."""
    sentences = [each for paper in corpus for each in paper["text"].split(". ")]
    chance = random.Random(0)
    for copy in range(times):
        (folder / str(copy)).mkdir(parents=True)
        for paper in corpus:
            name, title, text = paper["id"], paper["title"], paper["text"]
            if copy:
                name, title = f"x{name}", chance.choice(corpus)["title"]
                text = ". ".join(chance.choices(sentences, k=text.count(". ") + 1))
            (folder / str(copy) / f"{name}.md").write_text(f"# {title}\n\n{text}", encoding="utf-8")


def ndcg(ranking: list[str], relevant: list[str]) -> float:
    gains = [1 / math.log2(place + 2) for place in range(K)]
    gained = sum(gain for gain, name in zip(gains, ranking, strict=False) if name in relevant)
    return gained / sum(gains[: len(relevant)])


def first_search(scratch: Path, embeddings: str | None) -> tuple[Searcher, float]:
    workspace, home = Workspace(scratch / "files"), scratch / "home"
    embedder = Embedder(embeddings, os.environ, ignore) if embeddings else None
    library = Library(workspace, home, embedder=embedder)
    searcher = Searcher(["library"], workspace, home, library=library)
    started = time.perf_counter()
    searcher.search("aardvark")
    return searcher, time.perf_counter() - started


def measure(scratch: Path, queries: list[dict], embeddings: str | None) -> dict[str, float]:
    before = time.process_time()
    _, indexing = first_search(scratch, embeddings)
    processor = time.process_time() - before
    searcher, checking = first_search(scratch, embeddings)
    times, scores = [], []
    for query in queries:
        started = time.perf_counter()
        sources = searcher.search(query["query"], K)
        times.append((time.perf_counter() - started) * 1000)
        scores.append(ndcg([Path(each.locator).stem for each in sources], query["relevant"]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "nDCG@10": statistics.mean(scores),
        "indexing, s": indexing,
        "indexing, processor s": processor,
        "check for changes, s": checking,
        "median search, ms": statistics.median(times),
        "95th percentile, ms": statistics.quantiles(times, n=20)[-1],
        "peak memory, MB": peak / (1e6 if sys.platform == "darwin" else 1e3),
    }


def run(
    corpus: list[dict], queries: list[dict], times: int, embeddings: str | None
) -> dict[str, float]:
    """Each size gets a new process, so that its peak memory is its own."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        write_files(corpus, scratch / "files", times)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(measure, scratch, queries, embeddings).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--times", type=int, default=10)
    parser.add_argument("--embeddings", help="search by meaning too, at the data's size only")
    options = parser.parse_args()
    corpus, queries = (records(options.folder / f"{name}.jsonl") for name in ("corpus", "queries"))
    if options.embeddings:
        for name, value in run(corpus, queries, 1, options.embeddings).items():
            print(f"{name}: {value:.3f}")
        return
    small, large = (run(corpus, queries, times, None) for times in (1, options.times))
    print(f"| | {len(corpus):,} files | {len(corpus) * options.times:,} files | Ratio |")
    print("|---|---|---|---|")
    for name, value in small.items():
        print(f"| {name} | {value:.3f} | {large[name]:.3f} | {large[name] / value:.1f} |")


if __name__ == "__main__":
    main()
