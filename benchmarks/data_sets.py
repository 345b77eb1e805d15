"""Questions from Spider, GSM8K, HotpotQA and DABench, as fresh rows and rows to tune on."""

import html
import json
import random
import re
from pathlib import Path

from benchmarks.asking import Case

SETS = ("sql", "gsm8k", "hotpot", "tables")
_TUNING_SIZE = 20


def records(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def split(data: Path, name: str) -> dict[str, list[dict]]:
    """Spider's paraphrases share a query, and stay on one side."""
    rows = records(data / name / "questions.jsonl")

    def group(row: dict) -> object:
        return (row["db"], row["gold_sql"]) if name == "sql" else row["id"]

    # Earlier prompts were written with these in view.
    known = set(map(group, random.Random(0).sample(rows, 20))) if name == "sql" else set()
    random.Random(1).shuffle(rows)
    distinct = [row for key, row in {group(row): row for row in rows}.items() if key not in known]
    # They were tuned on the first rows, so the fresh ones are taken from the other end.
    return {"tuning": distinct[-_TUNING_SIZE:], "fresh": distinct[:-_TUNING_SIZE][::-1]}


def load_cases(data: Path, name: str, side: str, count: int, scratch: Path) -> list[Case]:
    """Those on one database are together, since a server reads each schema only once then."""
    rows = sorted(split(data, name)[side][:count], key=lambda row: row.get("db", ""))
    workspace = write_corpus(data, scratch / "hotpot") if name == "hotpot" else None
    workspace = data / name / "csv" if name == "tables" else workspace
    return [
        Case(
            str(row["id"]),
            name,
            _asked(row),
            row["answer"],
            workspace and str(workspace),
            str(data / name / "db" / f"{row['db']}.sqlite") if name == "sql" else None,
        )
        for row in rows
    ]


def _asked(row: dict) -> str:
    if "file" not in row:
        return row["question"]
    return f"In {row['file']}: {row['question']} {row['constraints']}"


def write_corpus(data: Path, folder: Path) -> Path:
    """All the paragraphs of all the questions, a file each."""
    if not folder.exists():
        folder.mkdir(parents=True)
        for row in records(data / "hotpot" / "corpus.jsonl"):
            title = html.unescape(row["title"])
            path = folder / f"{re.sub(r'[^A-Za-z0-9]+', '_', title).strip('_')[:60] or 'page'}.md"
            while path.exists():
                path = path.with_stem(f"{path.stem}_")
            path.write_text(f"# {title}\n\n{row['text']}", encoding="utf-8")
    return folder
