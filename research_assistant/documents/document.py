"""The types that every file format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    """A sheet, or a delimited file: every row as saved, with no header singled out."""

    name: str
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Outline:
    """The position of a table's header and rows in a page's text."""

    name: str
    """The sheet's name; empty for a delimited file."""
    header: str
    """The first full row, which probably names the columns."""
    columns: int
    row_starts: Sequence[int]
    """The position in the page's text of each row below the header."""


@dataclass(frozen=True)
class Page:
    """A stretch of a document's text."""

    number: int | None
    """Counted from 1; None in a format that has no pages."""
    text: str
    outline: Outline | None = None
    ocr: bool = False
    """Whether the text was recognised in a picture of the page, so that a digit may be wrong."""


@dataclass(frozen=True)
class Document:
    """The text of a file or web page."""

    title: str
    """The title that it gives itself; empty when it has none."""
    pages: tuple[Page, ...]
    note: str = ""
    """What could not be read, such as scanned pages."""
    authors: tuple[str, ...] = ()
    """Each as "Given Family". Like the fields below, it is empty unless the file makes it plain."""
    year: int | None = None
    venue: str = ""
    doi: str = ""


@dataclass(frozen=True)
class Content:
    """The input of a format's reader: the bytes, and what is known of their origin."""

    data: bytes
    charset: str | None = None
    """The encoding that a server declared, which may be wrong."""
    url: str | None = None
    """What relative links start from."""
