"""Parsing a model's reply into calls or an answer, in each notation that models use."""
