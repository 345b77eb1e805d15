"""The time of the import, of `--help` and of a warm Python call.

python -m benchmarks.start_up
"""

import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial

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


if __name__ == "__main__":
    main()
