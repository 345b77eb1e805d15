"""Text as FTS5 should index it, and a question as the terms to look for."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby, pairwise

TOKENIZER = "porter unicode61 remove_diacritics 2"
MAX_QUERY_CHARS = 2000

_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_UNSPACED = f"{_HAN}\u3041-\u3096\u30a1-\u30fa\u30fc\uac00-\ud7af"
_CHARACTER = re.compile(f"[{_UNSPACED}]")
_RUN = re.compile(rf"(?P<han>[{_HAN}]+)|(?P<unspaced>[{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")
_PLAIN_WORD = re.compile(r"\w+(?:[-.'’]\w+)*[+#]*")
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about an and any are as at be been being but by can could did do does for from had has
        have how i if in into is it its me my no not of on or our s should so some such t than that
        the their them then there these they this those to was we were what when where which who
        whom whose why will with would you your
        的 了 是 在 和 与 及 或 吗 呢 吧 啊 我 你 他 她 它 们 这 那 有 请 把 被 对 从 中 也 都 就 里
        个 用 为 什么 哪些 哪个 怎么 怎样 如何 为什么 关于 一下 一个 我们 这个 那个 是否 多少 请问
        """,
    )
)


def indexable(text: str) -> str:
    """The text with each Chinese, Japanese or Korean character as a token of its own.

    A word is then a phrase, and is found however a segmenter would have cut its sentence.
    """
    return text if text.isascii() else _CHARACTER.sub(r" \g<0> ", _folded(text))


def terms(query: str) -> list[str]:
    """The query's telling words, each quoted so that none of it is read as FTS5 syntax."""
    runs = list(_RUN.finditer(_folded(query)))
    words = [word for run in runs for word in _words(run) if word not in _STOP_WORDS]
    if runs and not words:
        words = [" ".join(run[0] for run in runs)]
    return [f'"{indexable(word)}"' for word in dict.fromkeys(words)]


def plain(query: str) -> str:
    """The query's words alone, in lower case, so that no service reads any as an operator."""
    return " ".join(_PLAIN_WORD.findall(unicodedata.normalize("NFKC", query).lower()))


def telling_words(query: str) -> list[str]:
    """The plain words that tell something, each once."""
    return [word for word in dict.fromkeys(plain(query).split()) if word not in _STOP_WORDS]


def key_words(query: str) -> list[str]:
    """The plain words that tell something; all of them if none does."""
    return telling_words(query) or list(dict.fromkeys(plain(query).split()))


def within(limit: int, words: Sequence[str], separator: str = " ") -> str:
    """The first words, joined, that fit in `limit` characters."""
    text = separator.join(words)
    if len(text) <= limit:
        return text
    return text[: limit + len(separator)].rpartition(separator)[0] or text[:limit]


def spaced(query: str) -> str:
    """The query with spaces between its Chinese words."""
    import rjieba

    return re.sub(f"[{_HAN}]+", lambda run: f" {' '.join(rjieba.cut(run[0]))} ", query)


def is_chinese(query: str) -> bool:
    """Whether it has Chinese characters, and no Japanese or Korean ones."""
    characters = "".join(_CHARACTER.findall(query))
    return re.fullmatch(f"[{_HAN}]+", characters) is not None


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _words(run: re.Match[str]) -> list[str]:
    if run["han"]:
        return _chinese_words(run[0])
    return _pairs(run[0]) if run["unspaced"] else [run[0]]


def _chinese_words(text: str) -> list[str]:
    import rjieba

    words = []
    # A word that the dictionary lacks comes back as single characters, which alone match too much.
    for single, group in groupby(
        rjieba.cut_for_search(text), key=lambda word: len(word) == 1 and word not in _STOP_WORDS
    ):
        run = list(group)
        words += _pairs("".join(run)) if single else run
    return words


def _pairs(characters: str) -> list[str]:
    return ["".join(pair) for pair in pairwise(characters)] or [characters]
