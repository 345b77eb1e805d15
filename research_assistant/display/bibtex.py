"""The papers among an answer's sources, as BibTeX."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from urllib.parse import quote

from research_assistant.display.latex_characters import escape_latex
from research_assistant.display.titles import title_to_latex, title_to_text
from research_assistant.library.exports.names import ORGANISATION
from research_assistant.results import ET_AL, PUBLICATION_DETAILS, RETRACTED, Source

_DOI_PREFIX = re.compile(r"^(?:https?://(?:dx\.)?doi\.org/|doi: ?)", re.I)
_ARXIV = re.compile(r"arxiv\.org/(?:abs|pdf)/([\w./-]+?)(?:v\d+)?(?:\.pdf)?$")
_ONE_NAME = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]|,.*,.*,|,$|\band\b", re.IGNORECASE)
_SUFFIX = re.compile(r",? ([JS]r\.?|II|III|IV)(?=,|$)")
RESULT_NAMES = {"sql": "SQL query", "code": "Python", "tool": "Tool call"}
_DETAILS = ("title", "authors", "year", "venue", "doi", "retracted", *PUBLICATION_DETAILS)
_PUBLISHERS = {"thesis": "school", "report": "institution"}
_NOT_IN_KEY = re.compile(r"""[\s,{}()"#%~\\=@^\x00-\x1f]""")
_SMALL_WORDS = {"a", "an", "the", "on", "of", "in", "to", "for", "is", "are"}


def to_bibtex(sources: Iterable[Source]) -> str:
    """Write one entry for each paper, however often it was found."""
    papers = (s for s in sources if s.kind == "paper" or s.doi or s.key or (s.title and s.authors))
    documents = group_by_document(papers, join_files=True)
    return "\n".join(entry for _, entry in write_entries(documents))


def write_entries(documents: Iterable[Sequence[Source]]) -> Iterator[tuple[str, str]]:
    """Yield the citation key and the BibTeX entry of each document."""
    papers = list(map(merge_sources, documents))
    own = [_NOT_IN_KEY.sub("-", paper.key) for paper in papers]
    # BibTeX ignores a key's case. A key that we make never takes one of the user's.
    reserved, used = {key.lower() for key in own}, set[str]()
    for paper, wanted in zip(papers, own, strict=True):
        key = stem = wanted or _make_key(paper)
        count = 1
        while key.lower() in used or (key != wanted and key.lower() in reserved):
            key = f"{stem}-{(count := count + 1)}"
        used.add(key.lower())
        yield key, _write_entry(paper, key)


def group_by_document(sources: Iterable[Source], *, join_files: bool = False) -> list[list[Source]]:
    """Group the sources by paper, file or web page. A tool's result is a group by itself.

    Two files of one paper, such as an article and its supplement, each have their own pages, so
    they stay apart unless `join_files`.
    """

    def is_different(one: Source, other: Source) -> bool:
        if one.kind == other.kind == "file" and not join_files:
            return one.locator != other.locator
        dois = {read_doi(each).lower() for each in (one, other) if not _read_arxiv_id(each)}
        return len(dois - {""}) > 1

    groups: list[list[Source]] = []
    places: dict[str, list[int]] = {}
    for source in sources:
        identifiers = [] if source.kind in RESULT_NAMES else _list_identifiers(source)
        alike = (place for identifier in identifiers for place in places.get(identifier, ()))
        same = (at for at in alike if not any(is_different(source, each) for each in groups[at]))
        place = next(same, len(groups))
        if place == len(groups):
            groups.append([])
        groups[place].append(source)
        for identifier in identifiers:
            places.setdefault(identifier, []).append(place)
    return groups


def merge_sources(document: Sequence[Source]) -> Source:
    """Merge a document's sources into one, taking each detail from the first that has it."""
    merged = document[0]
    if merged.kind in RESULT_NAMES:
        return replace(merged, title=RESULT_NAMES[merged.kind], locator=merged.locator[:600])
    for other in document[1:]:
        missing = {name: getattr(other, name) for name in _DETAILS if not getattr(merged, name)}
        merged = replace(merged, **missing)
    return merged


def join_authors(authors: Sequence[str]) -> str:
    """Join names with commas, or with semicolons if any is written "Surname, Given"."""
    return ("; " if any("," in name for name in authors) else ", ").join(authors)


def is_one_name(name: str) -> bool:
    """Whether a name must not be split: a Chinese one or an organisation's."""
    return bool(_ONE_NAME.search(name) or ORGANISATION.search(name))


def _list_identifiers(paper: Source) -> list[str]:
    """The keys that identify a paper. A title alone will not do: many are called "Editorial"."""
    title = re.sub(r"\W", "", paper.title.casefold())
    # One service knows that the surname is "García Márquez", and another does not.
    name = _read_surname(paper).rpartition(" ")[2]
    work = f"{title} {name} {paper.year}" if title and paper.authors else ""
    return list(
        filter(None, [read_doi(paper).lower(), _read_arxiv_id(paper) or paper.locator, work])
    )


def read_doi(paper: Source) -> str:
    doi = paper.doi or (paper.locator if _DOI_PREFIX.match(paper.locator) else "")
    return _DOI_PREFIX.sub("", doi.strip())


def _read_arxiv_id(paper: Source) -> str:
    return match[1] if (match := _ARXIV.search(paper.locator)) else ""


def _read_surname(paper: Source) -> str:
    return _split_name(paper.authors[0])[0].casefold() if paper.authors else ""


def _split_name(name: str) -> tuple[str, str, str]:
    """Split a name into surname, suffix and given names. With no comma, the surname is one word."""
    name = " ".join(name.split())
    suffix, name = found[1] if (found := _SUFFIX.search(name)) else "", _SUFFIX.sub("", name)
    surname, _, given = name.partition(",") if "," in name else name.rpartition(" ")[::-1]
    return surname.strip(), suffix, given.strip()


def _make_key(paper: Source) -> str:
    """A citation key in ASCII, which every BibTeX accepts."""
    name, title = (
        re.findall("[a-z0-9]+", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))
        for text in (_read_surname(paper), title_to_text(paper.title).casefold())
    )
    word = next((word for word in title if word not in _SMALL_WORDS), "")
    return f"{''.join(name) or 'paper'}{paper.year or ''}{word}"


def _write_entry(paper: Source, key: str) -> str:
    journal = "" if paper.venue == "arXiv" else paper.venue
    kind = paper.entry_type or ("article" if journal else "misc")
    is_part = kind.startswith("in") or kind == "conference"
    venue = "journal" if kind == "article" else "booktitle" if is_part else "howpublished"
    publisher = next((name for end, name in _PUBLISHERS.items() if kind.endswith(end)), "publisher")
    is_url = paper.locator.startswith(("http://", "https://"))
    # A paper that its reference leads to needs no file name, which a style would print.
    file = "" if is_url or paper.entry_type or paper.volume else escape_latex(paper.locator)
    notes = [RETRACTED if paper.retracted else "", file]
    fields = {
        "author": " and ".join(_write_author(name) for name in paper.authors if name.strip()),
        # The inner braces stop a bibliography style from writing "BERT" in lower case.
        "title": f"{{{title_to_latex(paper.title)}}}" if paper.title else "",
        venue: title_to_latex(journal),
        "year": str(paper.year or ""),
        "volume": escape_latex(paper.volume),
        "number": escape_latex(paper.issue),
        "pages": "--".join(map(escape_latex, paper.pages.split("-"))),
        publisher: escape_latex(paper.publisher),
        "doi": _quote_url(read_doi(paper)),
        "eprint": _read_arxiv_id(paper),
        "archiveprefix": "arXiv" if _read_arxiv_id(paper) else "",
        "url": _quote_url(paper.locator) if is_url else "",
        "note": ". ".join(filter(None, notes)),
    }
    body = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@{kind}{{{key},\n{body}}}\n"


def _write_author(name: str) -> str:
    """An author's name, in braces if BibTeX would split it: a Chinese one or an organisation's."""
    if name == ET_AL:
        return "others"
    if is_one_name(name):
        return f"{{{title_to_latex(name)}}}"
    surname, suffix, given = _split_name(name)
    # BibTeX finds a suffix only in the middle, and no capital in "Émile" or "Łukasz".
    is_misread = suffix or ("," not in name and any(w[0] > "~" for w in given.split()))
    parts = filter(None, [surname, suffix, given] if is_misread else [name])
    return ", ".join(map(title_to_latex, parts))


def _quote_url(address: str) -> str:
    return quote(address, safe=":/?#@!$&()*+,;=%~<>[]", errors="replace")
