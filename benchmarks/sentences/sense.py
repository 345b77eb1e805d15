"""Sentences and cells about real papers, most of the false ones with figures that the paper has.

They are model-written and model-labelled, without sight of the checks. In a cell's quotation,
"a b >> y z" stands for the document's words from "a b" to "y z".
"""

import re
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from benchmarks.data_sets import records
from research_assistant import Answer, Check, Source
from research_assistant.documents import Document, Page, read_document
from research_assistant.evidence.checks import check_answer
from research_assistant.evidence.doubts import REFERENCES
from research_assistant.evidence.meaning import Classify, judge_statement, settle_claims
from research_assistant.evidence.statements import find_statements
from research_assistant.library.passages import split_passages
from research_assistant.studies.extraction.cell import Cell
from research_assistant.studies.extraction.cells import check_cell
from research_assistant.studies.extraction.columns import read_columns

_TYPES = {"integer": int, "number": float, "boolean": bool, "string": str}


def run_checks(
    data: Path, items: Path, classify: Classify | None = None
) -> Iterator[tuple[dict[str, Any], str, str]]:
    """Each item with how it is shown (supported, flagged or not checked), and why."""
    for item in records(items):
        document = _read(data, item["doc"])
        check = (
            _check_cell if item["type"] == "cell" else partial(_check_sentence, classify=classify)
        )
        yield item, *check(item, document)


def _check_sentence(
    item: dict[str, Any], document: Document, classify: Classify | None
) -> tuple[str, str]:
    texts = [page.text for page in document.pages]
    if words := " ".join(item.get("find", "").split()):
        texts = [p.text for p in split_passages(document) if words in " ".join(p.text.split())]
    item["source"] = texts[0]
    source = Source(number=1, kind="file", locator=item["doc"], text=texts[0])
    return find_state(
        Answer(question="", text=item["text"], status="answered", sources=(source,)), classify
    )


def find_state(answer: Answer, classify: Classify | None = None) -> tuple[str, str]:
    """How a sentence is shown, and why. It is supported only if all of its claims are."""
    checks = check_answer(answer)
    for statement in find_statements(answer) if classify else ():
        verdict = judge_statement(statement, answer.sources, classify).verdict
        about = {"kind": "statement", "text": statement.text, "start": statement.start}
        judged = Check(**about, supported=verdict == "found", verdict=verdict)
        checks = settle_claims(checks, [judged]) + (() if verdict == "not_checked" else (judged,))
    why = "; ".join(f"{c.text}: {c.reason or c.verdict}" for c in checks if not c.supported)
    if any(check.flagged for check in checks):
        return "flagged", why
    # A citation alone says only that its source exists.
    is_checked = any(check.kind not in REFERENCES for check in checks)
    return "supported" if is_checked and not why else "not checked", why


def _check_cell(item: dict[str, Any], document: Document) -> tuple[str, str]:
    schema = item["schema"]
    kind = Literal[tuple(schema["enum"])] if "enum" in schema else _TYPES[schema["type"]]
    [column] = read_columns({item["column"]: (kind, item["description"])})
    text = " ".join(" ".join(passage.text for passage in split_passages(document)).split())
    item["source"] = " ... ".join(_expand(part, text) for part in item["quote"].split(" ... "))
    cell = Cell(**check_cell({"value": item["value"], "quote": item["source"]}, column, document))
    return str(cell.state), cell.doubt


def _expand(part: str, text: str) -> str:
    ends = [re.escape(" ".join(end.split())) for end in part.split(">>")]
    return found[0] if (found := re.search(".*?".join(ends), text)) else part


@cache
def _read(data: Path, name: str) -> Document:
    if name.endswith(".pdf"):
        return read_document(data / "papers" / "pdf" / name, pictures=False)
    return Document(title="", pages=(Page(number=None, text=_read_abstracts(data)[name]),))


@cache
def _read_abstracts(data: Path) -> dict[str, str]:
    return {str(row["id"]): row["text"] for row in records(data / "retrieval" / "corpus.jsonl")}
