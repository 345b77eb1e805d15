"""The time and peak memory of a batch of 10,000 scripted questions, against one of 1,000.

python -m benchmarks.large_batch
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from langchain_core.messages import ToolMessage

from research_assistant import ResearchAssistant
from research_assistant.sample import copy_sample
from research_assistant.testing import ScriptedChatModel, tool_call


def measure(count: int) -> tuple[float, float]:
    """Each question makes one SQL call and answers. The results are saved as a workbook."""

    def reply(messages: list) -> object:
        model.prompts.clear()
        model.replies.append(reply)
        if isinstance(messages[-1], ToolMessage):
            return "There are 7 papers."
        return tool_call("query_sqlite", sql_query="SELECT * FROM papers")

    model = ScriptedChatModel(replies=[reply] * 100)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        workspace = copy_sample(folder / "workspace")
        assistant = ResearchAssistant(
            model=model, workspace=workspace, home=folder / "home", offline=True
        )
        assistant.batch(["Warm up?"], name="warm").save(folder / "results.xlsx")
        started = time.perf_counter()
        batch = assistant.batch([f"Question {n}?" for n in range(count)], name="timed")
        batch.save(folder / "results.xlsx")
        seconds = time.perf_counter() - started
    assert all(answer.status == "answered" for answer in batch)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    times = []
    for count in (1000, 10_000):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, megabytes = pool.submit(measure, count).result()
        times.append(seconds)
        print(f"{count:,} questions: {seconds:.1f} s, {megabytes:.0f} MB")
    print(f"ratio {times[1] / times[0]:.1f}")


if __name__ == "__main__":
    main()
