"""Loading a prompt from its file."""

from functools import cache
from importlib.resources import files

LAST_FIXED = "last_fixed"
"""In `additional_kwargs`, marks the last message that is the same for every question."""


@cache
def read_prompt(name: str, suffix: str = "txt") -> str:
    return files(__package__).joinpath(f"{name}.{suffix}").read_text(encoding="utf-8").strip()
