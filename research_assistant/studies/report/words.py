"""The words that code adds to a report, in the language of its topic."""

import re
import tomllib
from functools import cache
from importlib.resources import files


def choose_words(topic: str) -> dict[str, str]:
    """Each entry of `words.toml`, in Chinese if the topic is, and else in English."""
    return _load(len(re.findall(r"[\u4e00-\u9fff]", topic)) > len(re.findall("[A-Za-z]+", topic)))


@cache
def _load(is_chinese: bool) -> dict[str, str]:
    text = files(__package__).joinpath("words.toml").read_text(encoding="utf-8")
    return {name: forms[is_chinese] for name, forms in tomllib.loads(text).items()}
