"""320 three-request questions, 64 at once, at 0.5 s a request; or a batch that uses Python.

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
from statistics import median

import psutil

from benchmarks.loops import CALLS, Loop, count_citations, other_loops, our_assistant
from benchmarks.scripted_server import ANSWER, scripted_server

QUESTIONS = [f"Which paper is cited most, number {n}?" for n in range(320)]
AT_ONCE, DELAY = 64, 0.5
CODE = {"code": "import pandas as pd\nprint(pd.read_csv('latency.csv').latency_ms.mean())"}


def on_threads(ask: Loop, questions: list[str]) -> list[str]:
    with ThreadPoolExecutor(AT_ONCE) as pool:
        return list(pool.map(ask, questions))


def seconds_of(run: Callable[[list[str]], list[str]]) -> tuple[float, float]:
    """The time on the clock, and the processor's."""
    started = time.perf_counter(), time.process_time()
    assert set(run(QUESTIONS)) == {ANSWER}
    return time.perf_counter() - started[0], time.process_time() - started[1]


def compare_loops(folder: Path, rounds: int) -> None:
    with (
        scripted_server(DELAY, count_citations.name, CALLS) as url,
        our_assistant(url, folder) as assistant,
    ):
        runs = {name: partial(on_threads, ask) for name, ask in other_loops(url, assistant).items()}
        runs["ours, saved"] = lambda given: list(map(str, assistant.batch(given, None, AT_ONCE)))
        runs = {name: run for name, run in runs.items() if "stock" not in name}
        for run in runs.values():
            run(QUESTIONS[:2])
        times = [[seconds_of(run) for run in runs.values()] for _ in range(rounds)]
    medians = [list(map(median, zip(*own, strict=True))) for own in zip(*times, strict=True)]
    for name, (clock, processor) in zip(runs, medians, strict=True):
        each = processor / len(QUESTIONS) * 1000
        print(f"{name:<20}{clock:.2f} s, {clock / medians[0][0]:.2f} of bare; {each:.1f} ms each")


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
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not options.python_only:
            compare_loops(Path(folder), options.rounds)
        else:
            python_batch(Path(folder))


if __name__ == "__main__":
    main()
