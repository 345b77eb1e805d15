"""The reader of files as text and tables, which the tools and question files use."""

from research_assistant.documents.document import Document, Outline, Page, Table
from research_assistant.documents.reader import (
    MAX_BYTES,
    can_read,
    read_bytes,
    read_document,
    read_tables,
    read_text,
)

__all__ = [
    "MAX_BYTES",
    "Document",
    "Outline",
    "Page",
    "Table",
    "can_read",
    "read_bytes",
    "read_document",
    "read_tables",
    "read_text",
]
