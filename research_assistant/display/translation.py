"""The page's words in English and Chinese, from the catalogues in `words/`.

A catalogue maps English to Chinese. Its `[messages]` table has patterns for sentences that the
library writes. One that is worded for programmers maps to a pair: plain English, and Chinese.
"""

import math
import re
import string
import tomllib
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from research_assistant.studies.comparison import verdict

LANGUAGES = {"en": "English", "zh": "中文"}

page_language: ContextVar[str] = ContextVar("page_language", default="")
"""The language of the page that is being written. Empty for Python's users."""

Entry = str | list[str]

_BREAK = re.compile(r"((?<=[.!?])(?<! al\.) +(?=[A-Z0-9`“])|\s*\n\s*| · )")
_PYTHON = re.compile(r"`(?:[\w.]+\([^`]*\)|\w+=[^`]*)`|^(?:Pass|Call) |\b(?:pass|call) `")
_ALTERNATIVE = re.compile(r"(?:,|;) (?:or|and) (?:pass|call|use) [^`]*`.*(?=\.$)")
_LONGEST_MATCHED = 2000


def translate(text: str, /, **values: Any) -> str:
    """One of our own texts in the page's language, with its `{placeholders}` filled in."""
    entry = load_catalogue()[0].get(text) if page_language.get() else None
    return (_choose(entry, text, page_language.get()) if entry else text).format(**values)


def pluralise(number: float, noun: str) -> str:
    """A count with its noun. The catalogue has it as "{count} noun"."""
    if page_language.get() == "zh" and not math.isnan(number):
        return translate(f"{{count}} {noun}", count=f"{number:,}")
    return reword(verdict.pluralise(number, noun))


def reword(message: str) -> str:
    """A text that the library wrote, in the page's language and with no advice on Python.

    A sentence that no catalogue has stays in English.
    """
    language = page_language.get()
    return _reword(str(message), language) if language else message


@lru_cache(maxsize=4096)
def _reword(message: str, language: str) -> str:
    parts, kept = _BREAK.split(message), []
    for gap, sentence in zip(["", *parts[1::2]], parts[::2], strict=True):
        known = _look_up(sentence, language)
        said = _ALTERNATIVE.sub("", sentence) if known is None else known
        if said and (known is not None or not _PYTHON.search(said)):
            kept += ["" if gap.strip(" ") == "" and kept and kept[-1][-1] == "。" else gap, said]
    return re.sub(r"`([^`\n]*)`", r"“\1”", "".join(kept[1:]))


def _look_up(sentence: str, language: str) -> str | None:
    texts, patterns = load_catalogue()
    if entry := texts.get(sentence):
        return _choose(entry, sentence, language)
    for pattern, english, entry in patterns if len(sentence) < _LONGEST_MATCHED else ():
        if found := pattern.fullmatch(sentence):
            values = found.groupdict()
            # A placeholder that ends in an underscore holds more of the library's words.
            values |= {k: _reword(v, language) for k, v in values.items() if k.endswith("_")}
            return _choose(entry, english, language).format(**values)
    return None


def _choose(entry: Entry, english: str, language: str) -> str:
    plain, chinese = (english, entry) if isinstance(entry, str) else entry
    return chinese if language == "zh" else plain


@cache
def load_catalogue() -> tuple[dict[str, Entry], list[tuple[re.Pattern[str], str, Entry]]]:
    """Our own texts, and the patterns for the library's, those with the most fixed text first."""
    texts: dict[str, Any] = {}
    messages: dict[str, Entry] = {}
    for file in sorted((files(__package__) / "words").iterdir(), key=str):
        if file.name.endswith(".toml"):
            entries = tomllib.loads(file.read_text(encoding="utf-8"))
            messages |= entries.pop("messages", {})
            texts |= entries
    order = sorted(messages, key=lambda english: -len(re.sub(r"\{\w+\}", "", english)))
    return texts, [(_compile(english), english, messages[english]) for english in order]


def _compile(english: str) -> re.Pattern[str]:
    """A placeholder matches any text; one whose name starts with `n_`, only a number."""
    pattern = ""
    for literal, name, _, _ in string.Formatter().parse(english):
        kind = r"[-+−]?[\d.,]+%?" if name and name.startswith("n_") else ".+?"
        pattern += re.escape(literal) + (f"(?P<{name}>{kind})" if name else "")
    return re.compile(pattern, re.DOTALL)
