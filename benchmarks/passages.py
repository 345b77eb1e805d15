"""How often a search within one paper finds the paragraph that answers a question (QASPER).

python -m benchmarks.passages FOLDER [--embeddings local] [--scratch FOLDER]
"""

import argparse
import statistics
import tempfile
from itertools import groupby
from pathlib import Path

from benchmarks.data_sets import records
from research_assistant import ResearchAssistant

K = 5
_WORDS_IN_A_RUN = 5


def as_markdown(paper: dict) -> str:
    parts = [f"# {paper['title']}"]
    for section, paragraphs in groupby(paper["paragraphs"], key=lambda each: each["section"]):
        parts += [f"## {section}" if section else "", *(each["text"] for each in paragraphs)]
    return "\n\n".join(filter(None, [*parts, *paper["captions"]]))


def is_shown(paragraph: str, passages: list[str]) -> bool:
    """Whether more than half of the paragraph is in the passages, as runs of a few words."""
    words, text = paragraph.split(), " ".join(" ".join(passages).split())
    starts = range(max(len(words) - _WORDS_IN_A_RUN, 0) + 1)
    return statistics.mean(" ".join(words[n : n + _WORDS_IN_A_RUN]) in text for n in starts) > 0.5


def measure(folder: Path, scratch: Path, embeddings: str | None) -> None:
    papers = {paper["id"]: paper for paper in records(folder / "papers.jsonl")}
    (scratch / "papers").mkdir(parents=True, exist_ok=True)
    for name, paper in papers.items():
        (scratch / "papers" / f"{name}.md").write_text(as_markdown(paper), encoding="utf-8")
    hits, sizes = [], []
    settings = {"workspace": scratch / "papers", "home": scratch / "home", "offline": True}
    with ResearchAssistant(embeddings=embeddings, **settings) as assistant:
        assistant.index()
        for question in records(folder / "questions.jsonl"):
            if evidence := {n for answer in question["answers"] for n in answer["evidence"]}:
                paper = papers[question["paper"]]
                only = f"{paper['id']}.md"
                found = assistant.search(question["question"], K, files=only, per_document=K)
                texts = [source.text for source in found]
                hits.append(any(is_shown(paper["paragraphs"][n]["text"], texts) for n in evidence))
                sizes.append(sum(map(len, texts)) / len(as_markdown(paper)))
    print(f"Evidence among {K} passages: {sum(hits)} of {len(hits)} ({statistics.mean(hits):.1%})")
    print(f"The passages are {statistics.mean(sizes):.0%} of a paper, on average")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embeddings")
    parser.add_argument("--scratch", type=Path, help="keeps the vectors for another run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        measure(options.folder, options.scratch or Path(name), options.embeddings)


if __name__ == "__main__":
    main()
