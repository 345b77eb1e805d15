"""The numbered references of an export: one for each paper, in the order of first citation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from research_assistant.display.bibtex import (
    RESULT_NAMES,
    group_by_document,
    join_authors,
    merge_sources,
    read_doi,
)
from research_assistant.display.html_templates import is_web_address
from research_assistant.display.markdown import find_bracket_spans, find_used_numbers
from research_assistant.display.titles import title_to_text
from research_assistant.evidence.doubts import Doubts, group_doubts
from research_assistant.results import RETRACTED, Answer, Source, format_page, format_reading


@dataclass(frozen=True)
class Piece:
    """A stretch of a citation or a reference, with one formatting."""

    text: str
    italic: bool = False
    bold: bool = False
    shift: str = ""
    """`^` for a superscript, `_` for a subscript."""
    is_link: bool = False


class References:
    """An answer's reference list, and how its text cites it."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._cited = dict.fromkeys(s for span in find_bracket_spans(answer) for s in span.cited)
        used = find_used_numbers(answer)
        others = (s for s in answer.sources if s.number in used or not self._cited)
        sources = dict.fromkeys([*self._cited, *sorted(others, key=lambda each: each.number)])
        self.documents = group_by_document(sources, join_files=True)
        """The sources of each reference: those that are used or, if none is cited, all."""

    def cite(self, sources: Sequence[Source]) -> list[Piece]:
        """Write the citation of some sources, such as "[1, pp. 4, 7; 2]"."""
        places = (
            f"{at + 1}{self.format_pages(at, own)}{''.join(list_readings(own))}"
            for at, own in self.group(sources).items()
        )
        return [Piece(f"[{'; '.join(places)}]")]

    def cite_study(self, sources: Sequence[Source], name: str) -> list[Piece]:
        """Write a citation after a study's name. One by author and year takes the name's place."""
        pieces = self.cite(sources)
        if not name:
            return pieces
        by_author = rf"\((\D+?),? ({sources[0].year}.*)\)"
        if parts := re.fullmatch(by_author, "".join(piece.text for piece in pieces)):
            return [Piece(f"{parts[1]} ({parts[2]})")]
        return [Piece(name if pieces and pieces[0].shift else f"{name} "), *pieces]

    def write_entry(self, at: int) -> list[Piece]:
        """Write the reference to `documents[at]`. A query's or code's own text is to follow it."""
        paper = merge_sources(self.documents[at])
        if paper.kind in RESULT_NAMES:
            return [Piece(f"[{at + 1}] {paper.title}")]
        # A page is given with its citation, so only those that have none are given here.
        pages = dict.fromkeys(format_page(s) for s in self.documents[at] if s not in self._cited)
        doi = read_doi(paper)
        return [
            Piece(f"[{at + 1}] " + _describe_paper(paper)),
            Piece(paper.locator, is_link=is_web_address(paper.locator)),
            Piece("".join(pages) + (f". doi:{doi}" if doi not in paper.locator else "")),
        ]

    def group_doubts(self) -> Doubts:
        """The claims in doubt, in which sources are cited as they are in the text."""
        listed = {str(s.number): s for document in self.documents for s in document}

        def replace_mark(mark: re.Match[str]) -> str:
            numbers = re.findall(r"\d+", mark[0])
            if not all(number in listed for number in numbers):
                return mark[0]
            pieces = self.cite([listed[number] for number in numbers])
            text = "".join(piece.text for piece in pieces)
            return text if text.startswith(("[", "(")) else f"[{text}]"

        def recite(text: str) -> str:
            return re.sub(r"\[\d+(?:, ?\d+)*\]", replace_mark, text)

        doubts: Doubts = {}
        for state, reasons in group_doubts(self._answer).items():
            for why, claims in reasons.items():
                doubts.setdefault(state, {}).setdefault(recite(why), []).extend(map(recite, claims))
        return doubts

    def group(self, sources: Sequence[Source]) -> dict[int, list[Source]]:
        """Some of the sources, by the place of their reference."""
        groups = ([s for s in document if s in sources] for document in self.documents)
        return {at: group for at, group in enumerate(groups) if group}

    def _list_pages(self, at: int, sources: Sequence[Source]) -> list[str]:
        """The sources' pages. A supplement has its own, so all files but the main one are named."""
        files = (s.locator for s in self.documents[at] if s.page is not None)
        main = min(files, key=len, default="")
        places = {(s.locator != main, s.locator, s.page) for s in sources if s.page is not None}
        return [
            f"{page} of {PurePosixPath(file).name}" if is_other else str(page)
            for is_other, file, page in sorted(places)
        ]

    def format_pages(self, at: int, sources: Sequence[Source]) -> str:
        """What follows a reference's number in a citation: ", p. 4", ", pp. 4, 7" or nothing."""
        pages = self._list_pages(at, sources)
        return f", {'pp.' if pages[1:] else 'p.'} {', '.join(pages)}" if pages else ""


def list_readings(sources: Sequence[Source]) -> list[str]:
    """The ways in which the sources were read, each once, such as " (OCR)"."""
    return list(dict.fromkeys(map(format_reading, sources)))


def _describe_paper(paper: Source) -> str:
    """A document's authors and year, title and place of publication, as far as they are known."""
    year = f"({paper.year})" if paper.year else ""
    volume = paper.volume + (f"({paper.issue})" if paper.issue else "")
    parts = [
        f"{join_authors(paper.authors)} {year}".strip(),
        title_to_text(paper.title),
        ", ".join(filter(None, [paper.venue, volume, paper.pages.replace("-", "–")])),
        "" if paper.venue else paper.publisher,
        RETRACTED if paper.retracted else "",
    ]
    parts = [" ".join(part.split()) for part in parts if part]
    return "".join(f"{part} " if part.endswith((".", "?", "!")) else f"{part}. " for part in parts)
