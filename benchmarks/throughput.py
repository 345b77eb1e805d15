"""320 three-request questions, 64 at once, at 0.5 s a request; then a batch that uses Python.

python -m benchmarks.throughput [--python-only]
"""

import argparse
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.loops import CALLS, Loop, count_citations, other_loops, our_assistant
from benchmarks.scripted_server import ANSWER, scripted_server

QUESTIONS = [f"Which paper is cited most, number {n}?" for n in range(320)]
AT_ONCE, DELAY = 64, 0.5
CODE = {"code": "import pandas as pd\nprint(pd.read_csv('latency.csv').latency_ms.mean())"}


def on_threads(ask: Loop, questions: list[str]) -> list[str]:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(ask, questions))


def share_of_ideal(run: Callable[[list[str]], list[str]]) -> float:
    run(QUESTIONS[:2])
    started = time.perf_counter()
    assert set(run(QUESTIONS)) == {ANSWER}
    ideal = len(QUESTIONS) / AT_ONCE * (len(CALLS) + 1) * DELAY
    return ideal / (time.perf_counter() - started)


def compare_loops(folder: Path) -> None:
    with (
        scripted_server(DELAY, count_citations.name, CALLS) as url,
        our_assistant(url, folder) as assistant,
    ):
        runs = {name: partial(on_threads, ask) for name, ask in other_loops(url, assistant).items()}
        runs["ours, saved"] = lambda given: list(map(str, assistant.batch(given, None, AT_ONCE)))
        for name, run in runs.items():
            print(f"{name:<22}{share_of_ideal(run):.2f} of the ideal rate", flush=True)


def memory_in_use() -> int:
    """Of this process and its descendants, with shared pages counted once where that is known."""
    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.Error):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    return total


def python_batch(folder: Path) -> None:
    done, readings = threading.Event(), []

    def watch() -> None:
        while not done.wait(2):
            readings.append(memory_in_use())

    with (
        scripted_server(DELAY, "execute_python_code", [CODE]) as url,
        our_assistant(url, folder) as assistant,
    ):
        threading.Thread(target=watch, daemon=True).start()
        started = time.perf_counter()
        batch = assistant.batch(QUESTIONS[:AT_ONCE], concurrency=AT_ONCE)
        seconds = time.perf_counter() - started
        done.set()
    assert all(answer.sources[0].text.startswith("283.6") for answer in batch)
    print(f"{len(batch)} questions with pandas: {seconds:.0f} s, peak {max(readings) / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python-only", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not options.python_only:
            compare_loops(Path(folder))
        python_batch(Path(folder))


if __name__ == "__main__":
    main()
