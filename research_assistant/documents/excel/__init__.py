"""Spreadsheets: the values that they store, and their sheets as a person sees them."""

from research_assistant.documents.excel.reader import read_excel
from research_assistant.documents.excel.stored_values import sheets

__all__ = ["read_excel", "sheets"]
