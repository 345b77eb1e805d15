"""The words that the model is given, as text files."""

from functools import cache
from importlib.resources import files


@cache
def read_prompt(name: str) -> str:
    return files(__name__).joinpath(f"{name}.txt").read_text(encoding="utf-8").strip()
