"""What every format is read into."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Page:
    """A stretch of a document's text."""

    number: int | None
    """Counted from 1; None in a format that has no pages."""
    text: str


@dataclass(frozen=True)
class Document:
    """The text of a file or web page."""

    title: str
    """The title that it gives itself; empty when it has none."""
    pages: tuple[Page, ...]


@dataclass(frozen=True)
class Content:
    """What a format's reader is given."""

    data: bytes
    charset: str | None = None
    """The encoding that a server declared, which may be wrong."""
    url: str | None = None
    """What relative links start from."""
