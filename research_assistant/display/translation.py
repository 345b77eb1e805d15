"""The page's words in English and Chinese, from the catalogues in `words/`.

A catalogue maps English to Chinese. Its `[messages]` table has patterns for sentences that the
library writes. One that is worded for programmers maps to a pair: plain English, and Chinese.
"""

import math
import re
import string
import tomllib
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from research_assistant.settings import Settings
from research_assistant.studies.comparison import verdict

LANGUAGES = {"en": "English", "zh": "中文"}

page_language: ContextVar[str] = ContextVar("page_language", default="")
"""The language of the page that is being written. Empty for Python's users."""

Entry = str | list[str]

_QUOTED = r"“(?:[^“”]|“[^“”]*”)*”|(?<!\w)'[^'\n]+'(?!\w)"
"""The words of a user or a server, which are never changed."""
_NAME = r"`(?P<name>[^`\n]*)`"
_GAP = r"""(?<=[.!?])(?<! al\.) +(?=[A-Z0-9`“"])| (?=(?:Call|Pass) `)|\s*\n\s*| · """
_PART = re.compile(rf'{_QUOTED}|{_NAME}|"[^"\n]*"|(?P<gap>{_GAP})')
_PYTHON = re.compile(
    r"""`(?:[\w.]+\([^`]*["'…=]|\w+[._][\w.]+\([^`]*\)|\w+=[`"'\[{(TFN])|\w\(\)|\w[=(]["{]"""
    r"|\b(?:[Pp]ass|[Cc]all) `|^(?:Pass|Call) (?:an?|the|it|one|what|how|only|True) "
)
"""Our own calls and arguments. A user's column may be called `log(dose)` or `n=12`."""
_ADVICE = re.compile(r"(?:Pass|Call|Use|Give|Open|Take|Set|Or|For [^:]*,|To [^:]*,) [^:]*$")
_ALTERNATIVE = re.compile(
    r"(?:[,;] (?:or|and) (?:pass|call|use|try|go on)|: call|, as in|, such as) "
)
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

    A sentence that no catalogue has stays in English. The first of a line gives the cause, and so
    is left out only if it is advice itself.
    """
    language = page_language.get()
    if not language:
        return message
    return re.sub(f"{_QUOTED}|{_NAME}", _quote_name, _reword(str(message), language))


def is_for_page() -> bool:
    return bool(page_language.get())


def _quote_name(found: re.Match[str]) -> str:
    return found[0] if found["name"] is None else f"“{found['name']}”"


@lru_cache(maxsize=4096)
def _reword(message: str, language: str) -> str:
    text = ""
    for gap, sentence in _split_sentences(message):
        is_first = not gap or bool(gap.strip(" "))
        said = _look_up(sentence, language)
        if said := _remove_python(sentence, is_first) if said is None else said:
            is_joined = not text or (text.endswith("。") and not is_first)
            text += said if is_joined else gap + said
    return text


def _split_sentences(message: str) -> Iterator[tuple[str, str]]:
    """Each sentence, after the gap that comes before it. None ends within a name or quotation."""
    gap, start = "", 0
    for found in _PART.finditer(message):
        if found["gap"]:
            yield gap, message[start : found.start()]
            gap, start = found[0], found.end()
    yield gap, message[start:]


def _remove_python(sentence: str, is_first: bool) -> str:
    """A sentence that no catalogue has, with flags for settings, or as much as is not Python."""

    def name_flag(found: re.Match[str]) -> str:
        name = found["name"] or ""
        is_setting = "_" in name and name in Settings.model_fields
        return f"--{name.replace('_', '-')}" if is_setting else found[0]

    own = re.sub(_QUOTED, lambda quoted: "'" * len(quoted[0]), sentence)
    if python := _PYTHON.search(own):
        tail = _ALTERNATIVE.search(own, 0, python.end())
        if tail and tail.start() < python.start():
            sentence = sentence[: tail.start()] + "."
        elif not is_first or _ADVICE.match(own):
            return ""
    return sentence if is_first else re.sub(f"{_QUOTED}|{_NAME}", name_flag, sentence)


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
