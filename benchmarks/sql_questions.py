"""A seeded sample of Spider's questions, each on its own database.

python -m benchmarks.sql_questions DATA/sql [--count 20]
"""

import argparse
import json
import random
import re
import statistics
import tempfile
from pathlib import Path

from research_assistant import ResearchAssistant


def is_right(text: str, expected: str | float) -> bool:
    """The expected text, or the expected number to within rounding at two decimals."""
    if isinstance(expected, str):
        return re.search(rf"(?<!\w){re.escape(expected.strip())}(?!\w)", text, re.I) is not None
    numbers = re.findall(r"-?\d+(?:\.\d+)?", text.replace(",", ""))
    return any(abs(float(number) - expected) <= 0.0051 for number in numbers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--model", default="local")
    parser.add_argument("--style", default="auto")
    options = parser.parse_args()
    lines = (options.data / "questions.jsonl").read_text(encoding="utf-8").splitlines()
    rows = random.Random(0).sample([json.loads(line) for line in lines], options.count)
    right, seconds = 0, []
    with tempfile.TemporaryDirectory() as home:
        settings = {"model": options.model, "style": options.style, "home": home, "offline": True}
        for row in sorted(rows, key=lambda row: row["db"]):
            database = options.data / "db" / f"{row['db']}.sqlite"
            with ResearchAssistant(database=database, **settings) as assistant:
                answer = assistant.ask(row["question"])
            right += (found := is_right(answer.text, row["answer"]))
            seconds.append(answer.seconds)
            calls = [(*step.args.values(), step.observation[:60]) for step in answer.steps]
            print("right" if found else "WRONG", f"{answer.seconds:.0f}s", row["id"], end=" ")
            print(row["question"], calls, repr(answer.text), repr(row["answer"]), flush=True)
    print(f"{right} of {len(rows)} right")
    print(f"median {statistics.median(seconds):.1f} s, mean {statistics.mean(seconds):.1f} s")


if __name__ == "__main__":
    main()
