"""Filling one row: choosing what the model reads of a document, asking, and checking the cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any

from research_assistant.agents.turn import TurnInput
from research_assistant.documents import Document
from research_assistant.errors import DocumentError, ToolError
from research_assistant.library.passages import split_passages
from research_assistant.prompts.loading import read_prompt
from research_assistant.redaction import redact_all
from research_assistant.results import Answer, Source
from research_assistant.runtime.arm import Arm
from research_assistant.runtime.workers import Ask
from research_assistant.store.typed_values import as_json
from research_assistant.studies.extraction.cells import find_quotation, is_supported_by
from research_assistant.studies.extraction.columns import Column, make_reply_type
from research_assistant.studies.reading import choose_budget, count_bytes, fit_sources, sum_usage

_BYTES_PER_COLUMN = 1300
"""The bytes kept for each column in a long document: enough for its best passage."""
_TOKENS_PER_CELL = 110
_PASSAGES_PER_COLUMN = 20


@dataclass(frozen=True)
class ExtractRow:
    """The task that fills these columns from one document. Its answer's value has the cells."""

    file: str
    columns: tuple[Column, ...]

    def __call__(self, arm: Arm, ask: Ask) -> Answer:
        try:
            document = self._read(arm)
            answers = []
            for columns, passages in self._plan_requests(arm, document):
                fields = "\n".join(column.line for column in columns)
                question = read_prompt("fields").format(file=self.file, fields=fields)
                asked = TurnInput(question, output=make_reply_type(columns), passages=passages)
                answers.append(ask(asked))
                if answers[-1].status != "answered":
                    return replace(answers[-1], sources=(), usage=sum_usage(answers))
        except (DocumentError, ToolError) as error:
            failed = Answer(question=self.file, text="", status="error", error=str(error))
            return replace(failed, model=arm.model.name)
        replies = {name: cell for answer in answers for name, cell in answer.value.items()}
        return replace(
            answers[-1],
            text="\n".join(answer.text for answer in answers),
            value={c.name: _check_cell(replies[c.name], c, document) for c in self.columns},
            sources=(),
            usage=sum_usage(answers),
            seconds=sum(answer.seconds for answer in answers),
        )

    def _read(self, arm: Arm) -> Document:
        if not (path := arm.workspace and arm.workspace.locate(self.file)):
            raise DocumentError(f"There is no `{self.file}` now.")
        document = arm.resources.documents(arm.settings).read(path)
        if not any(page.text.strip() for page in document.pages):
            raise DocumentError(f"`{self.file}` has no text. {document.note}".strip())
        whole: Document = redact_all(document, arm.secrets)
        return whole

    def _plan_requests(
        self, arm: Arm, document: Document
    ) -> Iterator[tuple[tuple[Column, ...], tuple[Source, ...]]]:
        """The columns in groups that fit one request, each with what the model reads for it."""
        max_bytes = choose_budget(arm.model)
        reply = arm.settings.max_tokens or (512 if arm.model.embedded else 4000)
        at_once = max(1, min(reply, arm.model.context_tokens // 7) // _TOKENS_PER_CELL)
        pages = tuple(self._make_source(p.text, p.number, p.ocr) for p in document.pages if p.text)
        is_short = sum(map(count_bytes, pages)) <= max_bytes
        at_once = at_once if is_short else max(1, min(at_once, max_bytes // _BYTES_PER_COLUMN - 1))
        for start in range(0, len(self.columns), at_once):
            columns = self.columns[start : start + at_once]
            shown = pages if is_short else self._choose_passages(arm, document, columns, max_bytes)
            yield columns, shown

    def _choose_passages(
        self, arm: Arm, document: Document, columns: Sequence[Column], max_bytes: int
    ) -> tuple[Source, ...]:
        """The passages that fit, in the document's order.

        Each column's best passage is chosen first, then the opening, then the next best.
        """
        library, most = arm.resources.library(arm.settings), _PASSAGES_PER_COLUMN
        assert library
        rankings = [
            library.find(f"{column.name} {column.description}"[:1000], most, [self.file], most)
            for column in columns
        ]
        best, *others = [*zip_longest(*(found.sources for found in rankings))] or [()]
        opening = [p for p in split_passages(document) if not p.is_references][:most]
        ranked = filter(None, chain(best, opening[:1], *others, opening))
        sources = dict.fromkeys(self._make_source(p.text, p.page, p.ocr) for p in ranked)
        chosen = fit_sources(redact_all(list(sources), arm.secrets), max_bytes)
        texts = {page.number: page.text for page in document.pages}
        return tuple(sorted(chosen, key=lambda s: (s.page or 0, texts[s.page].find(s.text[:200]))))

    def _make_source(self, text: str, page: int | None, ocr: bool) -> Source:
        return Source(kind="file", locator=self.file, page=page, text=text, ocr=ocr)


def _check_cell(reply: dict[str, Any], column: Column, document: Document) -> dict[str, Any]:
    """A cell. Its page and whether it is supported come from the document, not from the model."""
    value, quote = as_json(reply["value"]), (reply["quote"] or "").strip()
    if value is None:
        return {"value": None}
    page = find_quotation(quote, document)
    return {
        "value": value,
        "quote": quote or None,
        "found": page is not None,
        "page": page and page.number,
        "ocr": bool(page and page.ocr),
        "supported": page is not None and is_supported_by(quote, value, column.output.schema),
    }
