"""The time of a three-request question on a server with no delay, interleaved with other loops.

python -m benchmarks.overhead
"""

import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.loops import CALLS, count_citations, other_loops, our_assistant
from benchmarks.scripted_server import ANSWER, scripted_server

ROUNDS, WARM_UP = 150, 10


def main() -> None:
    with (
        scripted_server(0, count_citations.name, CALLS) as url,
        tempfile.TemporaryDirectory() as folder,
        our_assistant(url, Path(folder)) as assistant,
    ):
        loops = other_loops(url, assistant) | {"ours": lambda text: assistant.ask(text).text}
        times = {name: [] for name in loops}
        for _ in range(ROUNDS + WARM_UP):
            assistant.reset()  # The others send no earlier turns either.
            for name, ask in loops.items():
                started = time.perf_counter()
                assert ask("Which paper is cited most?") == ANSWER
                times[name].append((time.perf_counter() - started) * 1000)
        assert [check.supported for check in assistant.history[0].checks] == [True, True]
    medians = {name: statistics.median(each[WARM_UP:]) for name, each in times.items()}
    for name, median in medians.items():
        print(f"{name:<22}{median:5.1f} ms  {median / medians['stock AgentExecutor']:.2f} of stock")


if __name__ == "__main__":
    main()
