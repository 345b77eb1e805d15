"""Everyday questions, on folders that have papers, tables and a database side by side."""
