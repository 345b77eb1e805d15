"""Numbering what the tools return, and tracing an answer's claims to it."""
