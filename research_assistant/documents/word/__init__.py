"""Word documents."""

from research_assistant.documents.word.reader import read_word

__all__ = ["read_word"]
