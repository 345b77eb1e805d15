"""Extraction: a table from documents, with a row for each and a column for each field."""
