"""Marking runs right or wrong: by a named rule, by a model as judge, or by a function."""
