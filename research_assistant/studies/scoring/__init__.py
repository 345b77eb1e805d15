"""Scoring answers: the scorers, and the default rule with the text handling that it needs."""
