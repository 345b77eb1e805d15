"""A paper's title, authors, year, venue and DOI, from its metadata and its first pages."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from research_assistant.documents.document import Document
from research_assistant.documents.identity import fold_text
from research_assistant.documents.pdf.authors import find_authors, is_byline, may_be_byline
from research_assistant.documents.pdf.characters import UNDECODABLE, clean
from research_assistant.documents.pdf.layout import Vocabulary, join_lines
from research_assistant.documents.pdf.lines import Line
from research_assistant.documents.pdf.metadata import Metadata

_MAX_TITLE_LENGTH = 400
_MAX_TITLE_LINES = 10
_MARGIN_LINES = 3
_JUNK_TITLE = re.compile(
    r"^untitled|^microsoft \w+|^powerpoint|^(?:slide|document|presentation|layout|page) ?\d*$|"
    r"^(?:no |paper |full |insert |your )?title\b.{0,12}$|\btemplate\b.{0,10}$|\d\.\.\d|\w_\w|://|"
    r"^doi\b|^pii\b|^arxiv:|^about:|\.(?:docx?|dvi|tex|pdf|indd|qxd|html?|rtf|odt|e?ps)$",
    re.I,
)
_LABEL = re.compile(
    r"(?:original|research|review|regular|full|short|brief|article|paper|report|letter|open|access|"
    r"communication|abstract|introduction|contents|references|summary|methods|results|chapter|\d)+"
    r"|(?:the)?(?:\w{0,15}journalof|proceedingsof|figure\d|table\d).*"
)
_YEAR = r"((?:19|20)\d\d)"
_DOI = re.compile(r"\b10\.\d{4,9}/[^\s\"|，。]+")
# The DOI prefixes of funders, and of archives of data and code.
_NOT_A_PAPER = re.compile(r"10\.(?:13039|5061|5281|6084|7910|17632|15468)/")
_CITING = re.compile(
    r"\b(?:see|cf|data|dataset|available (?:at|from|in)|deposited|refers? to|reply to|response to|"
    r"comment(?:ary)? on|original article can|(?:correction|erratum) to|reported|described)\b",
    re.I,
)
_CITATION = re.compile(
    rf"^(?:\^|\[?\d{{1,3}}[\]. ] ?[A-Z])|\bet al\b|\({_YEAR}\)[.,]|"
    r"\b[A-Z][a-z]+,? [A-Z]{1,2}[.,]"
)
_REFERENCES = re.compile(
    r"^\W*(?:\d\W*)?(?:references|bibliography|works cited|参考文献)\W*$", re.I | re.M
)
_ARXIV = re.compile(
    r"arXiv:((?:[a-z.-]+/)?(\d\d)\d\d\.?\d{3,5})v\d+\s+\[[\w.-]+\]\s+\d+ \w+ \d{4}", re.I
)
_PUBLISHED = re.compile(
    r"(?:^|[/;|] ?|\d )(?:first )?(?:published(?: online| on)?|available online|"
    rf"(?:advance access )?publication date|出版日期)[:：]? ?"
    rf"(?:\d\d? )?(?:[a-z]{{3,9}}\.? )?(?:\d\d?, )?{_YEAR}\b",
    re.I | re.M,
)
_COPYRIGHT = re.compile(
    rf"(?:©|\bcopyright\b)[\s:©\ufffd]*(?:the authors?(?:\(s\))?[., ]*)?{_YEAR}\b(?![-–])", re.I
)
_JOURNAL = r"([A-Z][A-Za-z.&]*(?: (?:[A-Z][A-Za-z.&]*|of|and|in|for|the|&))*)"
# "Name (2020) 20:846", "Name 2014, 4, 932", "Name, 2025; 15:e71422" and "Name 12 (2019) 1-9".
_RUNNING_HEAD = re.compile(
    rf"(?:^|et al\. ){_JOURNAL},? (?:\(?{_YEAR}(?:\) |[,;] ?)\d+[:,(]|\d+ \({_YEAR}\) \d)", re.M
)
_VENUE_AND_DOI = re.compile(rf"{_JOURNAL}(?:,| \|) (?:{_YEAR}, )?(?i:doi:|https?://doi)")


class _Heading(NamedTuple):
    """Consecutive lines of one size, and the lines of the page below them."""

    text: str
    size: float
    lines: list[Line]
    rest: list[Line]


def identify(
    document: Document, front: list[list[Line]], metadata: Metadata, words: Vocabulary
) -> Document:
    """Add the title, authors, year, venue and DOI. `front` has the lines of the first pages."""
    texts = [_REFERENCES.split(page.text)[0] for page in document.pages[: len(front)]]
    margins = [_read_margins(lines) for lines in front]
    venue, year = _find_venue_and_year(metadata, texts[0], "\n".join(margins))
    # After a scanned first page, the largest print is only a section's heading.
    is_scanned = document.pages[0].ocr and not front[0]
    title, below = _find_title([] if is_scanned else front, metadata, venue, words, texts)
    authors = find_authors(below, metadata.authors, "\n".join(texts), words)
    # A digit that OCR got wrong would name another paper.
    doi = _choose_doi(metadata, "" if document.pages[0].ocr else texts[0], margins, title, authors)
    if not doi and (stamp := _ARXIV.search(document.pages[0].text)):
        doi, venue = f"10.48550/arXiv.{stamp[1]}", venue or "arXiv"
        year = year or int(stamp[2]) + (1900 if stamp[2] > "90" else 2000)
    return replace(document, title=title, authors=authors, year=year, venue=venue, doi=doi)


def _read_margins(lines: list[Line]) -> str:
    """The lines of a page's header and footer."""
    ordered = sorted((line for line in lines if not line.style.angle), key=lambda line: -line.y)
    edges = ordered[:_MARGIN_LINES] + ordered[_MARGIN_LINES:][-_MARGIN_LINES:]
    cited = [line.y for line in ordered if _REFERENCES.match(line.text)]
    kept = (line for line in edges if not cited or line.y > cited[0])
    return clean("\n".join(cell.text for line in kept for cell in line.split_cells()))


def _find_title(
    front: list[list[Line]], metadata: Metadata, venue: str, words: Vocabulary, texts: list[str]
) -> tuple[str, list[Line]]:
    """The title, and the lines in which to look for the authors."""
    lines, prose = next(filter(None, front), []), "\n".join(texts)
    headings = [h for h in _find_headings(lines, words, metadata) if _is_title(h.text, venue)]

    def lists_authors(text: str) -> bool:
        if is_byline(text, metadata.authors):
            return True
        # A title in capitals may look like names too, but then the authors come under it.
        if not may_be_byline(text, prose) or all(may_be_byline(h.text, prose) for h in headings):
            return False
        return not find_authors(_find_lines_below(text, lines) or [], (), "", words)

    claimed = [t for t in metadata.titles if _is_title(t, venue) and not lists_authors(t)]
    bylines = [each for each in headings if lists_authors(each.text)]
    titles = (each for each in headings if each not in bylines)
    largest = max(titles, key=lambda each: round(each.size), default=None)
    # Some journals print the authors over the title.
    over = [h.lines for h in bylines if largest and h.rest[:1] == largest.lines[:1]]
    printed = fold_text(largest.text) if largest else ""
    for title in claimed:
        if printed.startswith(fold_text(title)) and len(printed) > len(fold_text(title)) + 3:
            break  # The metadata holds only the start of the printed title.
        for page in front:
            if (below := _find_lines_below(title, page)) is not None:
                return title, [*over[0], *below] if over else below
    if largest:
        return largest.text, [*over[0], *largest.rest] if over else largest.rest
    return (claimed[0] if claimed else ""), []


def _is_title(text: str, venue: str) -> bool:
    bare = fold_text(text)
    has_words = " " in text or bool(re.search("[\u3040-\u9fff]{4}", text))
    is_junk = _JUNK_TITLE.search(text) or _LABEL.fullmatch(bare) or bare == fold_text(venue)
    is_readable = UNDECODABLE not in text and 2 * sum(map(str.isalpha, text)) > len(text)
    return has_words and is_readable and not is_junk and 4 <= len(bare) < _MAX_TITLE_LENGTH


def _find_lines_below(title: str, lines: list[Line]) -> list[Line] | None:
    """The lines after the largest printed copy of a title; None if it fills no whole lines."""
    wanted = fold_text(title)
    texts = [fold_text(_strip_footnote_marks(line.text)) for line in lines]
    found = []
    for start, first in enumerate(texts):
        if first and wanted.startswith(first):
            for end in range(start + 1, start + _MAX_TITLE_LINES):
                if "".join(texts[start:end]) == wanted:
                    found.append((lines[start].size, -start, end))
                    break
    return lines[max(found)[2] :] if found else None


def _strip_footnote_marks(text: str) -> str:
    return re.sub(r"(?<=[^\W\d]{3})\^[\d,]+$|[*∗†‡⋆☆]+$", "", text).strip()


def _find_headings(lines: list[Line], words: Vocabulary, metadata: Metadata) -> list[_Heading]:
    """What is printed larger than the body, or over such a line of authors, high on the page."""
    sizes: Counter[int] = Counter()
    for line in lines:
        sizes[round(line.size)] += len(line.text)
    if not sizes:
        return []
    body = sizes.most_common(1)[0][0]
    # On a title page, the title itself may be most of the text.
    body = body if sizes[body] > _MAX_TITLE_LENGTH / 2 else min(sizes)
    angle = max(lines, key=lambda line: len(line.text) * (round(line.size) == body)).style.angle
    bylines = [line.size > 1.12 * body and is_byline(line.text, metadata.authors) for line in lines]
    headings, start = [], 0
    for end, line in enumerate(lines, 1):
        next_is_alike = end < len(lines) and abs(lines[end].size - line.size) < 0.3
        is_over_byline = end < len(lines) and bylines[end] and not any(bylines[start:end])
        if next_is_alike and not is_over_byline and 0 < line.y - lines[end].y < 2.1 * line.size:
            continue
        first = lines[start]
        if (line.size > 1.12 * body or is_over_byline) and line.style.angle == angle:
            above = sum(len(each.text) for each in lines if each.y > first.y)
            text = clean(words.mend(join_lines([each.text for each in lines[start:end]])))
            if above < 2 * _MAX_TITLE_LENGTH and not re.match(r"\d(?:\.\d)*\.? [A-Z]", text):
                text = _strip_footnote_marks(re.sub("[\u2010\u2011]", "-", text))
                headings.append(_Heading(text, line.size, lines[start:end], lines[end:]))
        start = end
    return headings


def _find_dois(text: str) -> list[str]:
    found = []
    for match in _DOI.finditer(text):
        doi = match[0].rstrip(".,;:]>'’”")
        while doi.endswith(")") and doi.count(")") > doi.count("("):
            doi = doi[:-1].rstrip(".")
        is_sound = re.search(r"/.*\d", doi) and doi.isascii() and not doi.endswith(("-", "/"))
        if is_sound and not _NOT_A_PAPER.match(doi):
            found.append(doi)
    return found


def _choose_doi(
    metadata: Metadata, text: str, margins: list[str], title: str, authors: tuple[str, ...]
) -> str:
    """The paper's own DOI. Where several could be, none is given."""
    is_citation = bool(_VENUE_AND_DOI.match(metadata.subject))
    claimed = _find_dois(f"{metadata.identifiers} {metadata.subject if is_citation else ''}")
    # Typesetters reuse templates, so prefer a printed DOI: the metadata's may be stale.
    printed = _scan_dois(text, margins, title, authors)
    for candidates in (
        [doi for doi in claimed if fold_text(doi) in fold_text(text)],
        printed,
        [doi for doi in printed if doi in margins[0]],
        [] if printed else claimed,
    ):
        if len(set(map(str.lower, candidates))) == 1:
            return candidates[0]
    return ""


def _scan_dois(text: str, margins: list[str], title: str, authors: tuple[str, ...]) -> list[str]:
    """The DOIs on the first page that are not those of cited works."""
    own = [fold_text(each) for each in (title[:40], *(name.split()[-1] for name in authors[:1]))]
    found: list[str] = []
    # A DOI may be broken across lines, after a dot or a slash.
    text = re.sub(
        r"(\b10\.(?:\d{4,9}/(?:\S*[./_])?)?)\n(?=[a-z\d][\w./-]*\d\S*\s*$)", r"\1", text, flags=re.M
    )
    for paragraph in text.split("\n\n"):
        lines = paragraph.split("\n")
        for number, line in enumerate(lines):
            if not (dois := _find_dois(line)):
                continue
            context = lines[max(number - 2, 0) : number + 1]
            wider = fold_text(" ".join(lines[max(number - 6, 0) : number + 1]))
            names_itself = bool(own[0]) and own[0] in wider
            by_author = any(len(each) > 1 and fold_text(line).startswith(each) for each in own[1:])
            prose = re.findall(r"(?<!\S)[a-z]{2,}(?!\S)", line)
            stands_alone = len(prose) < 3 and not any(map(_CITATION.search, context))
            runs_on = number > 0 and re.search(r" (?:at|in|from|by|\(|doi:?)$", lines[number - 1])
            is_repeated = sum(dois[0] in margin for margin in margins) > 1
            is_cited = runs_on or _CITING.search(" ".join(context[-2:]).replace(title, ""))
            if is_repeated or (not is_cited and (names_itself or by_author or stands_alone)):
                found += dois
    return found


def _find_venue_and_year(metadata: Metadata, text: str, margins: str) -> tuple[str, int | None]:
    head = _RUNNING_HEAD.search(margins)
    named = [_VENUE_AND_DOI.match(line) for line in (metadata.subject, *margins.split("\n"))]
    venues = [metadata.venue, *(match[1] for match in (*named, head) if match)]
    years = [
        *re.findall(_YEAR, metadata.date),
        *([head[2] or head[3]] if head else []),
        *_PUBLISHED.findall(text),
        *_COPYRIGHT.findall(text),
    ]
    venue = next(filter(None, venues), "")
    venue = venue.removesuffix(".") if venue.count(".") == 1 else venue
    return venue, int(years[0]) if years else None
