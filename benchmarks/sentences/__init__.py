"""Natural sentences about real papers and statistical output, each labelled true or false."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.sentences.outputs import CODE, SET_UP
from research_assistant import Answer, Source
from research_assistant.documents import read_document
from research_assistant.library.identity import Identity
from research_assistant.library.passages import split_passages


class Sentence(NamedTuple):
    half: str
    label: str
    answer: Answer


def read_sentences(papers: Path) -> Iterator[Sentence]:
    text = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8")
    blocks = [block.strip().splitlines() for block in text.split("\n= ")[1:]]
    headings = [block[0].split(" | ", 2) for block in blocks]
    sources = [_passage(papers, *h[1:]) if h[2:] else _output(h[1]) for h in headings]
    for place, (block, heading) in enumerate(zip(blocks, headings, strict=True)):
        pair = sources[place], sources[(place + 1) % len(sources)]
        numbered = tuple(replace(source, number=n) for n, source in enumerate(pair, 1))
        for label, sentence in (line.split("\t") for line in block[1:]):
            answer = Answer(question="", text=sentence, status="answered", sources=numbered)
            yield Sentence(heading[0], label, answer)


def _passage(papers: Path, name: str, words: str) -> Source:
    document = read_document(papers / "pdf" / name, pictures=False)
    passages = list(split_passages(document))
    found = [
        next(p for p in passages if part in " ".join(p.text.split())) for part in words.split(" + ")
    ]
    text = "\n".join(passage.text for passage in found)
    about = vars(Identity.of(document))
    return Source(kind="file", locator=name, page=found[0].page, text=text, **about)


def _output(name: str) -> Source:
    with redirect_stdout(io.StringIO()) as printed:
        exec(SET_UP + CODE[name], {})
    return Source(kind="code", locator=CODE[name], text=printed.getvalue().strip("\n"))
