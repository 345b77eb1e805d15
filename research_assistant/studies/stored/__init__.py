"""Stored studies: their definitions, and opening or resuming one from its name."""
