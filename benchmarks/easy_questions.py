"""Easy one-tool questions, four for each tool, on a workspace that no prompt was written for.

python -m benchmarks.easy_questions [--style json] [--model local]
"""

import argparse
import re
import sqlite3
import statistics
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from research_assistant import ResearchAssistant

FILES = {
    "field/soil.md": "# Soil survey\nThe north meadow has clay soil with a pH of 6.4. "
    "The survey was funded by the Alder Trust.",
    "field/bees.md": "# Pollinators\nBumblebees visited red clover more than any other flower. "
    "The hives were treated against mites with oxalic acid.",
    "field/frost.md": "# Frost damage\nThe late frost of April destroyed 38 percent of the apricot "
    "blossom. Pear trees were not harmed.",
    "protocol.txt": "Dry each sample for 48 hours at 65 degrees.\nStore it in cabinet K7.",
    "contacts.txt": "Greenhouse: extension 4412\nSeed store: extension 2290",
    "grant.html": "<html><head><title>Orchard grant</title></head><body><article><h1>Orchard grant"
    "</h1><p>Applications close on 14 March. Each award is worth 7500 euros.</p></article></body>",
    "workshop.html": "<html><head><title>Grafting workshop</title></head><body><main><p>The "
    "grafting workshop takes place in Ghent. There is room for 26 participants.</p></main></body>",
}
DATABASE = """
CREATE TABLE trees(id INTEGER PRIMARY KEY, species TEXT, plot TEXT, height_m REAL, planted INTEGER);
INSERT INTO trees VALUES (1,'apple','north',4.2,2011), (2,'pear','north',5.9,2008),
  (3,'apple','south',3.1,2016), (4,'walnut','east',11.5,1994), (5,'plum','south',2.8,2019),
  (6,'apple','east',3.7,2014), (7,'quince','north',2.2,2021);
CREATE TABLE harvests(id INTEGER PRIMARY KEY, season INTEGER, crop TEXT, kilograms INTEGER);
INSERT INTO harvests VALUES (1,2023,'apple',410), (2,2023,'pear',125), (3,2024,'apple',388),
  (4,2024,'plum',64);
"""
QUESTIONS = [
    ("sql", "How many trees are in the database?", "7|seven"),
    ("sql", "Which species is the tallest tree in the database?", "walnut"),
    ("sql", "How many kilograms were harvested in total in the 2023 season?", "535"),
    ("sql", "In which year was the plum tree planted?", "2019"),
    ("python", "What is 3847 times 291?", "1119477"),
    ("python", "What is the square root of 54756?", "234"),
    ("python", "Use Python to add up all whole numbers from 1 to 350.", "61425"),
    ("python", "What is 2 to the power of 27?", "134217728"),
    ("files", "Read protocol.txt. For how many hours is each sample dried?", "48"),
    ("files", "According to contacts.txt, what is the extension of the seed store?", "2290"),
    ("files", "Which cabinet does the file protocol.txt mention?", "K7"),
    ("files", "Open field/soil.md and tell me the pH of the north meadow.", r"6\.4"),
    ("page", "When do applications close, according to the page grant.html?", "14 March|March 14"),
    ("page", "Fetch the web page grant.html. How much is each award worth?", "7500"),
    ("page", "In which city is the workshop on the saved page workshop.html?", "Ghent"),
    ("page", "How many participants does the web page workshop.html allow?", "26"),
    ("search", "Search my notes: which flower did bumblebees visit most?", "clover"),
    ("search", "Who funded the soil survey?", "Alder"),
    ("search", "Search for what the hives were treated with against mites.", "oxalic"),
    ("search", "According to my notes, how much of the apricot blossom did frost destroy?", "38"),
]


def build_workspace(folder: Path) -> None:
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    with closing(sqlite3.connect(folder / "orchard.db")) as database:
        database.executescript(DATABASE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="local")
    parser.add_argument("--style", default="auto")
    parser.add_argument("--every", type=int, default=1, help="ask only every n-th question")
    options = parser.parse_args()
    right: Counter[str] = Counter()
    seconds = []
    with tempfile.TemporaryDirectory() as scratch:
        build_workspace(workspace := Path(scratch, "workspace"))
        settings = {"workspace": workspace, "home": Path(scratch, "home"), "offline": True}
        with ResearchAssistant(model=options.model, style=options.style, **settings) as assistant:
            for tool, question, expected in QUESTIONS[:: options.every]:
                assistant.reset()
                answer = assistant.ask(question)
                found = re.search(rf"\b({expected})\b", answer.text.replace(",", ""), re.I)
                right[tool] += bool(found)
                seconds.append(answer.seconds)
                calls = [(step.tool, *step.args.values()) for step in answer.steps]
                verdict = "right" if found else "WRONG"
                print(
                    f"{verdict} {answer.seconds:.0f}s {question} {calls} {answer.text!r}",
                    flush=True,
                )
    print(f"{right.total()} of {len(seconds)} right {dict(right)}")
    print(f"median {statistics.median(seconds):.1f} s a question")


if __name__ == "__main__":
    main()
