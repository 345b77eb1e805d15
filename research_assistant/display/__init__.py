"""The display of steps and results: in a terminal, in a notebook and in exported files."""
