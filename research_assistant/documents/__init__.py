"""The reader of files as text and tables, behind every tool and question file."""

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
