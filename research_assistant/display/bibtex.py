"""The papers among an answer's sources, as BibTeX."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from urllib.parse import quote

from research_assistant.results import ET_AL, Source

# BibTeX counts braces even after a backslash, so one that has no partner needs a name.
ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_"}
    | {"{": r"\textbraceleft{}", "}": r"\textbraceright{}", "\\": r"\textbackslash{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}"}
)
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+")
_DOI_PREFIX = re.compile(r"^(?:https?://(?:dx\.)?doi\.org/|doi: ?)", re.I)
_ARXIV = re.compile(r"arxiv\.org/(?:abs|pdf)/([\w./-]+?)(?:v\d+)?(?:\.pdf)?$")
_ONE_NAME = re.compile(
    r"[\u3040-\u9fff\uac00-\ud7af]|,.*,.*,|,$|\b(?:and|of|for|organi[sz]ation|group|team|society"
    r"|consortium|committee|collaborat\w+|investigators|association|institute|agency|council)\b",
    re.IGNORECASE,
)
RESULT_NAMES = {"sql": "SQL query", "code": "Python", "tool": "Tool call"}
_SMALL_WORDS = {"a", "an", "the", "on", "of", "in", "to", "for", "is", "are"}


def to_bibtex(sources: Iterable[Source]) -> str:
    """One entry for each paper, however often it was found; nothing when there is none."""
    papers = (s for s in sources if s.kind == "paper" or s.doi or (s.title and s.authors))
    return "\n".join(entry for _, entry in entries(by_document(papers, join_files=True)))


def entries(documents: Iterable[Sequence[Source]]) -> Iterator[tuple[str, str]]:
    """The citation key and the BibTeX entry of each document."""
    used: Counter[str] = Counter()
    for paper in map(described, documents):
        used[stem := _key(paper)] += 1
        key = stem if used[stem] == 1 else f"{stem}-{used[stem]}"
        yield key, _entry(paper, key)


def by_document(sources: Iterable[Source], *, join_files: bool = False) -> list[list[Source]]:
    """The sources in groups, one for each paper, file or page. A result of a tool stands alone.

    Two files of one paper, such as an article and its supplement, each have their own pages, so
    they stay apart unless `join_files`.
    """

    def differ(one: Source, other: Source) -> bool:
        if one.kind == other.kind == "file" and not join_files:
            return one.locator != other.locator
        dois = {_doi(each).lower() for each in (one, other) if not _arxiv(each)}
        return len(dois - {""}) > 1

    groups: list[list[Source]] = []
    places: dict[str, list[int]] = {}
    for source in sources:
        marks = [] if source.kind in RESULT_NAMES else _identities(source)
        alike = (place for mark in marks for place in places.get(mark, ()))
        same = (at for at in alike if not any(differ(source, each) for each in groups[at]))
        place = next(same, len(groups))
        if place == len(groups):
            groups.append([])
        groups[place].append(source)
        for mark in marks:
            places.setdefault(mark, []).append(place)
    return groups


def described(document: Sequence[Source]) -> Source:
    """One source with all that any of a document's sources says of it."""
    first = reduce(_completed, document)
    if first.kind in RESULT_NAMES:
        return replace(first, title=RESULT_NAMES[first.kind], locator=first.locator[:600])
    return first


def _identities(paper: Source) -> list[str]:
    """The keys that identify a paper. A title alone will not do: many are called "Editorial"."""
    title = re.sub(r"\W", "", paper.title.casefold())
    work = f"{title} {_surname(paper)} {paper.year}" if title and paper.authors else ""
    return list(filter(None, [_doi(paper).lower(), _arxiv(paper) or paper.locator, work]))


def _completed(paper: Source, other: Source) -> Source:
    names = ("title", "authors", "year", "venue", "doi")
    return replace(paper, **{name: getattr(paper, name) or getattr(other, name) for name in names})


def _doi(paper: Source) -> str:
    given = paper.doi or (paper.locator if _DOI_PREFIX.match(paper.locator) else "")
    return _DOI_PREFIX.sub("", given.strip())


def _arxiv(paper: Source) -> str:
    return match[1] if (match := _ARXIV.search(paper.locator)) else ""


def _surname(paper: Source) -> str:
    words = paper.authors[0].partition(",")[0].split() if paper.authors else []
    return words[-1].casefold() if words else ""


def _key(paper: Source) -> str:
    """A citation key in ASCII, which every BibTeX accepts."""
    name, title = (
        re.findall("[a-z0-9]+", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)))
        for text in (_surname(paper), paper.title.casefold())
    )
    word = next((word for word in title if word not in _SMALL_WORDS), "")
    return f"{''.join(name) or 'paper'}{paper.year or ''}{word}"


def _entry(paper: Source, key: str) -> str:
    journal = "" if paper.venue == "arXiv" else paper.venue
    is_url = paper.locator.startswith(("http://", "https://"))
    fields = {
        "author": " and ".join(_author(name) for name in paper.authors if name.strip()),
        # The inner braces keep a style from lowering "BERT".
        "title": f"{{{escaped(paper.title)}}}" if paper.title else "",
        "journal": escaped(journal),
        "year": str(paper.year or ""),
        "doi": verbatim(_doi(paper)),
        "eprint": _arxiv(paper),
        "archiveprefix": "arXiv" if _arxiv(paper) else "",
        "url": verbatim(paper.locator) if is_url else "",
        "note": "" if is_url else escaped(paper.locator),
    }
    body = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@{'article' if journal else 'misc'}{{{key},\n{body}}}\n"


def _author(name: str) -> str:
    """An author's name, in braces if BibTeX would split it: a Chinese one or an organisation's."""
    text = "others" if name == ET_AL else escaped(name)
    return f"{{{text}}}" if _ONE_NAME.search(text) else text


def escaped(text: str) -> str:
    """One line of text, in which nothing is a command to LaTeX."""
    return _UNPRINTABLE.sub(" ", text).strip().translate(ESCAPES)


def verbatim(address: str) -> str:
    return quote(address, safe=":/?#@!$&()*+,;=%~<>[]", errors="replace")
