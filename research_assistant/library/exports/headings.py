"""Which field each column of an exported table holds, by its heading."""

import re
from collections.abc import Sequence

from research_assistant.documents.identity import fold_text

Columns = dict[str, list[int]]
"""The positions that may hold each field, the best first."""

_HEADINGS = {
    "title": "title, article title, document title, title primary, primary title, item title, "
    "paper title, TI, T1, 题名, 篇名, 标题, 题目, 论文题目, 论文标题, 文献标题, 中文标题, "
    "題名, 標題, study title, original title",
    "authors": "author full names, AF, authors, author, author names, authors primary, AU, A1, "
    "contributors, 作者",
    "year": "year, publication year, pub year, year published, published year, PY, YR, 年, "
    "年份, 年度, 发表年份, 出版年, date, publication date, date of publication, 发表时间, "
    "出版日期, 发表日期",
    "venue": "venue, journal, source title, journal/book, periodical full, publication title, "
    "journal name, journal title, publication, SO, JF, JO, T2, secondary title, book title, "
    "pubtitle, source title/anthology title, 文献来源, 刊名, 期刊, 期刊名称, 出处, source, 来源",
    "doi": "doi, DI, DO, doi link, item doi, digital object identifier",
    "abstract": "abstract, abstract note, AB, N2, 摘要, 中文摘要, 文摘, original abstract, "
    "brief summary, summary",
    "keywords": "keywords, author keywords, DE, KW, manual tags, 关键词, 关键字, 關鍵詞, "
    "index keywords, mesh terms",
    "kind": "document type, DT, publication type, reference type, item type, entry type, TY, "
    "type, 文献类型, 来源库",
    "volume": "volume, VL, 卷",
    "issue": "issue, IS, number, 期",
    "pages": "pages, page start, start page, first page, BP, SP, 页码, art no, article number, AR",
    "last_page": "page end, end page, last page, other pages, EP",
    "pmid": "pmid, pubmed id, medline pmid, PM",
    "url": "url, link, UR, 网址, 链接",
    "key": "key, citation key, bibtex key",
    "id": "id",
}
_FIELDS = {
    fold_text(heading): (name, rank)
    for name, headings in _HEADINGS.items()
    for rank, heading in enumerate(headings.split(", "))
}
_BIBLIOGRAPHIC = {"abstract", "authors", "doi", "pmid", "venue", "year"}


def find_field(heading: str) -> tuple[str, int] | None:
    """A heading's field, and its rank among that field's. CNKI writes "Title-题名"."""
    both = re.fullmatch(r"\s*[A-Za-z]+-([\u3400-\u9fff]+|DOI)\s*", heading)
    return _FIELDS.get(fold_text(both[1] if both else heading[:40]))


def find_columns(header: Sequence[str]) -> Columns:
    """The columns of each field; none if this row is not the header of a table of records."""
    columns = map_columns(header)
    is_mostly_known = sum(map(len, columns.values())) * 2 > sum(map(bool, header))
    is_likely = columns.keys() & _BIBLIOGRAPHIC or is_mostly_known
    return columns if "title" in columns and is_likely else {}


def map_columns(header: Sequence[str]) -> Columns:
    found = sorted((field, at) for at, cell in enumerate(header) if (field := find_field(cell)))
    columns: Columns = {}
    for (name, _), at in found:
        # Beside a column for the journal, "Source" is the database.
        if not (name in columns and fold_text(header[at]) == "source"):
            columns.setdefault(name, []).append(at)
    if (
        "UT" in header or "ORN" in header
    ):  # In Web of Science's and Ovid's tags, `ID` holds keywords.
        columns.pop("id", None)
    return columns


def is_export_header(header: Sequence[str]) -> bool:
    """Whether a header is surely that of records. A table of films has titles and years too."""
    columns = find_columns(header)
    if any(fold_text(header[at]) != "summary" for at in columns.get("abstract", ())):
        return True
    if columns and "ShortTitle" in header:  # EPPI-Reviewer's name for "Kim (2021)".
        return True
    is_cited = "authors" in columns and bool(columns.keys() & {"venue", "doi", "pmid"})
    return is_cited and sum(map(len, columns.values())) * 2 >= len(header)
