"""The papers among an answer's sources, as BibTeX."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import quote

from research_assistant.results import ET_AL, Source

# BibTeX counts braces even after a backslash, so one that has no partner needs a name.
_ESCAPES = str.maketrans(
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
_SMALL_WORDS = {"a", "an", "the", "on", "of", "in", "to", "for", "is", "are"}


def to_bibtex(sources: Iterable[Source]) -> str:
    """One entry for each paper, however often it was found; nothing when there is none."""
    entries = []
    used: Counter[str] = Counter()
    for paper in _papers(sources):
        stem = _key(paper)
        used[stem] += 1
        entries.append(_entry(paper, stem if used[stem] == 1 else f"{stem}-{used[stem]}"))
    return "\n".join(entries)


def _papers(sources: Iterable[Source]) -> list[Source]:
    papers: list[Source] = []
    places: dict[str, int] = {}
    for source in sources:
        if source.kind != "paper" and not (source.doi or (source.title and source.authors)):
            continue
        marks = _identities(source)
        place = next((places[mark] for mark in marks if mark in places), len(papers))
        if place == len(papers):
            papers.append(source)
        papers[place] = _completed(papers[place], source)
        places |= dict.fromkeys(marks, place)
    return papers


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
        "title": f"{{{_escaped(paper.title)}}}" if paper.title else "",
        "journal": _escaped(journal),
        "year": str(paper.year or ""),
        "doi": _verbatim(_doi(paper)),
        "eprint": _arxiv(paper),
        "archiveprefix": "arXiv" if _arxiv(paper) else "",
        "url": _verbatim(paper.locator) if is_url else "",
        "note": "" if is_url else _escaped(paper.locator),
    }
    body = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
    return f"@{'article' if journal else 'misc'}{{{key},\n{body}}}\n"


def _author(name: str) -> str:
    """An author's name, in braces if BibTeX would split it: a Chinese one or an organisation's."""
    text = "others" if name == ET_AL else _escaped(name)
    return f"{{{text}}}" if _ONE_NAME.search(text) else text


def _escaped(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text).strip().translate(_ESCAPES)


def _verbatim(address: str) -> str:
    return quote(address, safe=":/?#@!$&()*+,;=%~<>[]", errors="replace")
