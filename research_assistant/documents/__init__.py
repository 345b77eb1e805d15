"""Bytes to text: the one reader behind every tool."""

from research_assistant.documents.document import Document, Page
from research_assistant.documents.reader import MAX_BYTES, can_read, read_bytes, read_document

__all__ = ["MAX_BYTES", "Document", "Page", "can_read", "read_bytes", "read_document"]
