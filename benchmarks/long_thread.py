"""The time of a stored thread's 1,000th turn, as a ratio to another thread's 100th.

python -m benchmarks.long_thread
"""

import statistics
import tempfile
import time

from research_assistant import ResearchAssistant
from research_assistant.testing import ScriptedChatModel

SAMPLES = 30


def timed_turn(assistant: ResearchAssistant, model: ScriptedChatModel) -> float:
    model.replies.append("An answer of ordinary length. " * 5)
    model.prompts.clear()
    started = time.perf_counter()
    assistant.ask("A question of ordinary length?")
    return time.perf_counter() - started


def main() -> None:
    model = ScriptedChatModel()
    with tempfile.TemporaryDirectory() as home:
        threads = {
            turns: ResearchAssistant(model=model, home=home, thread=str(turns), offline=True)
            for turns in (100, 1000)
        }
        for turns, assistant in threads.items():
            for _ in range(turns - SAMPLES // 2):
                timed_turn(assistant, model)
        pairs = [[timed_turn(one, model) for one in threads.values()] for _ in range(SAMPLES)]
    short, long = map(statistics.median, zip(*pairs, strict=True))
    print(f"turn 100: {short * 1000:.1f} ms; turn 1,000: {long * 1000:.1f} ms")
    print(f"ratio {long / short:.2f}")


if __name__ == "__main__":
    main()
