"""The readers of what databases and reference managers export: a file of records."""
