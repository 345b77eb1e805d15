"""Screening: a stored set of records, and a person's decisions on them."""
