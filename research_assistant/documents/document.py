"""The types that every file format is read into."""

from collections.abc import Sequence
from dataclasses import dataclass

_PAGES_NAMED = 10


@dataclass(frozen=True)
class Table:
    """A sheet, or a delimited file such as CSV."""

    name: str
    """The name of the sheet or the file."""
    rows: tuple[tuple[str, ...], ...]
    """Every row as a tuple of texts, the header included."""


@dataclass(frozen=True)
class Outline:
    """The position of a table's header and rows in a page's text."""

    name: str
    """The sheet's name; empty for a delimited file."""
    header: str
    """The first full row, which probably names the columns."""
    columns: int
    """The number of columns."""
    row_starts: Sequence[int]
    """The offset in the page's text of each row below the header."""


@dataclass(frozen=True)
class UnreadPicture:
    """A table or figure that is a picture, and for which a page's text has only a mark."""

    start: int
    """The offset of its mark in the text, as the reader gave that."""
    place: str
    """Where the file has it, in its format's own terms."""
    is_table: bool = False


@dataclass(frozen=True)
class Page:
    """A page, slide or sheet of a document, or all of its text in a format without pages."""

    number: int | None
    """Counted from 1; `None` in a format without pages."""
    text: str
    outline: Outline | None = None
    """An `Outline` if the page holds a table, otherwise `None`."""
    ocr: bool = False
    """Whether some or all of the text was recognised in a picture, so that a digit may be wrong."""
    pictures: tuple[UnreadPicture, ...] = ()
    """The pictures that were not read, less logos and icons."""


@dataclass(frozen=True)
class Document:
    """The text of a file or web page, with the bibliographic details that it states clearly."""

    title: str
    """The title that the document gives itself, or empty."""
    pages: tuple[Page, ...]
    note: str = ""
    """What could not be read, such as scanned pages."""
    authors: tuple[str, ...] = ()
    """Names as "Given Family". An incomplete list ends with `others`."""
    year: int | None = None
    """The year of publication, or `None`."""
    venue: str = ""
    """The journal, conference or book, or empty."""
    doi: str = ""


@dataclass(frozen=True)
class Content:
    """The input of a format's reader: the bytes, and what is known of their origin."""

    data: bytes
    charset: str | None = None
    """The encoding that a server declared, which may be wrong."""
    url: str | None = None
    """The address against which relative links are resolved."""


def name_pages(numbers: Sequence[int]) -> str:
    """Some pages as a note names them, such as "pages 2, 3"."""
    more = f" and {len(numbers) - _PAGES_NAMED} more" if numbers[_PAGES_NAMED:] else ""
    noun = "pages" if numbers[1:] else "page"
    return f"{noun} {', '.join(map(str, numbers[:_PAGES_NAMED]))}{more}"
