"""The time of the import, of `--help`, of a warm Python call and of starting a kernel.

python -m benchmarks.start_up
"""

import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

from research_assistant import ResearchAssistant
from research_assistant.testing import ScriptedChatModel

COMMANDS = {
    "python alone": ["-c", "pass"],
    "import research_assistant": ["-c", "import research_assistant"],
    "research-assistant --help": ["-m", "research_assistant", "--help"],
    "from research_assistant import ResearchAssistant": [
        "-c",
        "from research_assistant import ResearchAssistant",
    ],
}


def show(name: str, work: Callable[[], object], times: int) -> None:
    work()
    median = statistics.median(timeit.repeat(work, number=1, repeat=times))
    print(f"{name:<50}{median * 1000:7.1f} ms")


def show_kernel_start(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            (place := Path(folder, "files", str(number // 100))).mkdir(parents=True, exist_ok=True)
            (place / f"{number}.txt").write_text("text")
        places = {"workspace": Path(folder, "files"), "home": Path(folder, "home")}
        with ResearchAssistant(model=ScriptedChatModel(), offline=True, **places) as assistant:

            def start() -> None:
                assistant.reset()
                assert "42" in assistant.tools["execute_python_code"].invoke("print(6 * 7)")

            show(f"starting a kernel beside {count:,} files", start, 5)


def main() -> None:
    for name, words in COMMANDS.items():
        command = [sys.executable, *words]
        show(name, partial(subprocess.run, command, check=True, capture_output=True), 5)
    with (
        tempfile.TemporaryDirectory() as home,
        ResearchAssistant(model=ScriptedChatModel(), home=home, offline=True) as assistant,
    ):
        python = assistant.tools["execute_python_code"]
        show("a warm Python call", lambda: python.invoke("print(6 * 7)"), 100)
    for count in (20, 20_000):
        show_kernel_start(count)


if __name__ == "__main__":
    main()
