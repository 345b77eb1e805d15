"""Whether a paper is retracted, by the Retraction Watch list and by what its own record says."""

import codecs
import csv
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from research_assistant.documents.decoding import detect_encoding
from research_assistant.documents.identity import fold_text
from research_assistant.errors import DocumentError, SettingsError
from research_assistant.library.bibliography import Record
from research_assistant.library.identity import Identity
from research_assistant.results import ET_AL, Answer, Source, revise_sources
from research_assistant.stamps import Stamp, read_stamp

_COLUMNS = (
    *("RetractionNature", "OriginalPaperDOI", "OriginalPaperPubMedID", "Title", "Author"),
    *("OriginalPaperDate", "RetractionDate", "RetractionDOI", "RetractionPubMedID"),
)
_REQUIRED = _COLUMNS[:2]
_WORD = r"(?:retracted(?: (?:article|chapter|paper))?|已撤稿|已撤回)"
_LABEL = re.compile(
    rf"^\W*{_WORD}\s*(?:[:：\])）】]|[-–—]\s)|[(\[（【]{_WORD}(?:\. see [^\[\]]*)?[)\]）】]\W*$",
    re.I,
)
"""What publishers and Web of Science add to the title of a retracted paper."""
_RETRACTED_KIND = re.compile(r"\bretracted\b", re.I)
_NOTICE_KIND = re.compile(r"\bretraction\b", re.I)
_PUBMED_URL = re.compile(r"(?:pubmed\.ncbi\.nlm\.nih\.gov|nih\.gov/pubmed)/(\d+)")
_CHINESE = re.compile(r"[\u3400-\u9fff]")
_DISTINCTIVE_LETTERS = 40
"""The fewest letters in a title that names one paper. A Chinese character counts as four."""
_LETTERS_WITH_AUTHOR = 20
_SAMPLE_BYTES = 200_000
_LOADING = threading.Lock()


class _Notice(NamedTuple):
    """A row of the list that retracts or reinstates a paper."""

    retracts: bool
    ids: tuple[str, ...]
    """The paper's DOI and PubMed id, each of which may be empty."""
    authors: str
    published: str
    date: str


class _List(NamedTuple):
    by_id: dict[str, list[_Notice]]
    by_title: dict[str, list[_Notice]]
    notice_ids: set[str]


def is_retracted(paper: Record | Identity | Source, retractions: Path | None) -> bool | None:
    """Whether a paper is retracted; None if nothing could settle it.

    `retractions` is the setting. Its file is read on first use, and again once it has changed.
    """
    said = paper.retracted if isinstance(paper, Source) else None
    return _decide(_to_record(paper), said, retractions)


def _decide(record: Record, said: bool | None, retractions: Path | None) -> bool | None:
    """`said` is what a service or an earlier check gave. The list outranks it."""
    identity = record.identity
    pmid = _read_pmid(record.pmid) or "".join(_PUBMED_URL.findall(record.url)[:1])
    ids = (_read_doi(identity.doi) or _read_doi(record.url, "doi.org/"), pmid)
    is_notice = bool(_NOTICE_KIND.search(record.kind))
    if retractions and (any(ids) or identity.title):
        listed = _open_list(retractions)
        notices = _find_by_ids(listed, ids)
        if not notices and listed.notice_ids.intersection(ids):
            return False
        if notices := notices or ([] if is_notice else _find_by_title(listed, identity, ids)):
            return _is_in_force(notices)
    # Some publishers give the notice the title that others give the paper.
    if _RETRACTED_KIND.search(record.kind) or (_LABEL.search(identity.title) and not is_notice):
        return said is not False or not pmid  # PubMed's own reply tells them apart.
    return said or (False if retractions and any(ids) else said)


def flag_source(source: Source, retractions: Path | None, records: Sequence[Record] = ()) -> Source:
    """The source with its `retracted` up to date. `records` are its paper's, in any exports."""
    pmid = source.pmid or next(filter(None, (_read_pmid(each.pmid) for each in records)), "")
    said = any(is_retracted(each, retractions) for each in records) or source.retracted
    source = replace(source, pmid=pmid, retracted=said)
    kind = "; ".join(each.kind for each in records)
    return replace(
        source, retracted=_decide(replace(_to_record(source), kind=kind), said, retractions)
    )


def flag_answer(answer: Answer, retractions: Path | None) -> Answer:
    """An earlier answer, with its sources checked against the list as it is now."""
    return revise_sources(answer, make_flagger(retractions))


def make_flagger(retractions: Path | None) -> Callable[[Source], Source] | None:
    """What checks stored sources again. With no list they stay as they are."""
    return partial(flag_source, retractions=retractions) if retractions else None


def check_list(retractions: Path | None) -> None:
    """Refuse a file that is missing or is no such list. Only its start is read."""
    if retractions:
        next(_read_rows(retractions), None)


def _to_record(paper: Record | Identity | Source) -> Record:
    if isinstance(paper, Source):
        is_online = paper.kind in ("paper", "page")
        return Record(Identity.of(paper), pmid=paper.pmid, url=paper.locator if is_online else "")
    return Record(paper) if isinstance(paper, Identity) else paper


def _find_by_ids(listed: _List, ids: Iterable[str]) -> list[_Notice]:
    return [notice for each in ids for notice in listed.by_id.get(each, ())]


def _find_by_title(listed: _List, paper: Identity, ids: Sequence[str]) -> list[_Notice]:
    """The notices whose title is the paper's, if it is distinctive and nothing conflicts."""
    title, found = _fold_title(paper.title), []
    letters = len(title) + 3 * len(_CHINESE.findall(title))
    for notice in listed.by_title.get(title, ()):
        year, shares_author = _read_date(notice.published)[0], _shares_author(paper, notice)
        conflicts = (
            any(own and other and own != other for own, other in zip(ids, notice.ids, strict=True)),
            paper.year and year and abs(paper.year - year) > 1,  # It may be online a year sooner.
            shares_author is False,
        )
        least = _LETTERS_WITH_AUTHOR if shares_author else _DISTINCTIVE_LETTERS
        found += [notice] if letters >= least and not any(conflicts) else []
    return found


def _shares_author(paper: Identity, notice: _Notice) -> bool | None:
    """None if either names nobody, or if they name them in different scripts."""
    own = " ".join(name for name in paper.authors if name != ET_AL)
    listed = [name for name in notice.authors.split(";") if fold_text(name) not in ("", "unknown")]
    if not (own and listed) or bool(_CHINESE.search(own)) != bool(_CHINESE.search(notice.authors)):
        return None
    words = {fold_text(word) for word in [*own.split(), *re.split(r"\W", own)]} - {""}
    surnames = (name.partition(",")[0].strip().rpartition(" ")[2] for name in listed)
    return not words.isdisjoint(map(fold_text, surnames))


def _is_in_force(notices: Sequence[_Notice]) -> bool:
    """Whether a retraction stands: there is no reinstatement, or it came before the retraction."""
    undone = [_read_date(each.date) for each in notices if not each.retracts]
    if not undone:
        return True
    later = (_read_date(each.date) > max(undone) for each in notices if each.retracts)
    return all(year for year, _, _ in undone) and any(later)


def _open_list(path: Path) -> _List:
    with _LOADING:
        return _load_list(path, read_stamp(path, logs=False))


@lru_cache(2)
def _load_list(path: Path, stamp: Stamp) -> _List:
    listed = _List(defaultdict(list), defaultdict(list), set())
    for nature, doi, pmid, title, authors, published, date, *own_ids in _read_rows(path):
        listed.notice_ids.update(filter(None, [_read_doi(own_ids[0]), _read_pmid(own_ids[1])]))
        if (nature := nature.strip().lower()) in ("retraction", "reinstatement"):
            ids = (_read_doi(doi), _read_pmid(pmid))
            notice = _Notice(nature == "retraction", ids, authors, published, date)
            listed.by_title[_fold_title(title)].append(notice)
            for each in filter(None, ids):
                listed.by_id[each].append(notice)
    # A reinstatement may give only one of the ids by which its retraction is found.
    for notices in [each for each in listed.by_id.values() if not all(n.retracts for n in each)]:
        for other in {each for notice in notices for each in notice.ids if each}:
            listed.by_id[other] = list({*listed.by_id[other], *notices})
    return listed


def _read_rows(path: Path) -> Iterator[list[str]]:
    """Each row's values of `_COLUMNS`."""
    try:
        with path.open(encoding=_choose_encoding(path), errors="replace", newline="") as file:
            first = file.readline(10_000)
            delimiter = max(",;\t", key=first.count)
            header = [fold_text(name) for name in first.split(delimiter)]
            if missing := [name for name in _REQUIRED if fold_text(name) not in header]:
                raise DocumentError(f"it has no column {' or '.join(missing)}")
            places = [header.index(n) if n in header else -1 for n in map(fold_text, _COLUMNS)]
            for row in csv.reader(file, delimiter=delimiter):
                yield [row[at] if 0 <= at < len(row) else "" for at in places]
    except (OSError, csv.Error, DocumentError) as error:
        raise SettingsError(
            f"`retractions` ({path}) cannot be used: {getattr(error, 'strerror', error)}. "
            "Pass the Retraction Watch CSV file, as Crossref publishes it."
        ) from None


def _choose_encoding(path: Path) -> str:
    """UTF-8, unless the start shows that a spreadsheet has saved the file in another encoding."""
    with path.open("rb") as file:
        start = file.read(_SAMPLE_BYTES)
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start)
    except UnicodeDecodeError:
        return detect_encoding(start)
    return "utf-8-sig"


def _fold_title(title: str) -> str:
    return fold_text(_LABEL.sub("", title))


def _read_doi(text: str, after: str = "") -> str:
    found = re.search(rf"{after}(10\.\d+/\S+)", unquote(text).lower())
    return found[1].rstrip(".,;/") if found else ""


def _read_pmid(text: str) -> str:
    """The list writes "0" or "unavailable" for none, and a spreadsheet may add ".0"."""
    found = re.fullmatch(r"(?:pmid:?\s*)?0*([1-9]\d*)(?:\.0+)?", text.strip().lower())
    return found[1] if found else ""


def _read_date(text: str) -> tuple[int, int, int]:
    """Year, month and day, from the list's "7/12/2023 0:00" or from ISO. Zeros if it has none."""
    first, second, third, *_ = *map(int, re.findall(r"\d+", text)), 0, 0, 0
    if first > 31:
        return first, second, third
    year = third if third > 99 else 0
    return (year, second, first) if first > 12 else (year, first, second)
