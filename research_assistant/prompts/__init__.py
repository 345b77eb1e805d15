"""The words that the model is given, as text files."""

from functools import cache
from importlib.resources import files

LAST_FIXED = "last_fixed"
"""In `additional_kwargs`, marks the last message that is the same for every question."""


@cache
def read_prompt(name: str) -> str:
    return files(__name__).joinpath(f"{name}.txt").read_text(encoding="utf-8").strip()
