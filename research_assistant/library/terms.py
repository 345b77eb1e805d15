"""Text as FTS5 should index it, and a question as the terms to look for."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from itertools import groupby, pairwise

TOKENIZER = "porter unicode61 remove_diacritics 2"
MAX_QUERY_CHARS = 2000

_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_UNSPACED = f"{_HAN}\u3041-\u3096\u30a1-\u30fa\u30fc\uac00-\ud7af"
_CHARACTER = re.compile(f"[{_UNSPACED}]")
_LETTER = rf"[^\W\d_{_UNSPACED}]"
_TOKEN = re.compile(rf"{_LETTER}+|\d+|[{_UNSPACED}]")
_RUN = re.compile(
    rf"(?P<han>[{_HAN}]+)|(?P<unspaced>[{_UNSPACED}]+)"
    # A name with a number or a Greek letter, which is written IL-6, IL6 or IL 6.
    r"|(?P<stem>[A-Za-z]+)[-‐–]?(?P<tail>(?:\d+|[α-ω])[A-Za-zα-ω]?)"
    rf"(?![^\W_{_UNSPACED}])(?P<sign>\+(?![A-Za-z\d]))?"
    rf"|(?P<signed>{_LETTER}+(?:\+\+|[+#](?![A-Za-z\d])))"
    rf"|(?P<word>[^\W_{_UNSPACED}]+)"
)
_SIGN = re.compile(r"(?<=[A-Za-z\d])(?:\+\+|[+#](?![A-Za-z\d]))")
_SIGN_WORDS = {"++": " plusplus ", "+": " plussign ", "#": " sharpsign "}
# The tokenizer removes accents, but does not reduce these letters to ASCII.
_SPECIAL_LETTER = re.compile("[øłđðħıæœ]")
_ASCII_SPELLINGS = dict(zip("øłđðħıæœ", [*"olddhi", "ae", "oe"], strict=True))
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_FEW_WORDS = 4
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


def prepare_for_index(text: str) -> str:
    """The text with a token for each sign of a name such as C++, and for each CJK character.

    A Chinese word is then searched as a phrase, so finding it does not depend on word segmentation.
    """
    if "+" in text or "#" in text:
        text = _SIGN.sub(lambda sign: _SIGN_WORDS[sign[0]], text)
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text).casefold()
    text = _SPECIAL_LETTER.sub(lambda letter: _ASCII_SPELLINGS[letter[0]], text)
    return _CHARACTER.sub(r" \g<0> ", text)


def make_terms(query: str) -> list[str]:
    """The query's words and phrases, each quoted so that none of it is read as FTS5 syntax."""
    return [f'"{prepare_for_index(phrase)}"' for phrase in find_phrases(query)]


def find_phrases(query: str) -> list[str]:
    """The query's words without stop words, plus other spellings of names such as IL-6."""
    runs = list(_RUN.finditer(unicodedata.normalize("NFKC", query)))
    found = [word for run in runs for word in _expand_run(run) if word not in _STOP_WORDS]
    found += _find_letter_names(runs)
    if runs and not found:
        found = [" ".join(run[0] for run in runs).casefold()]
    return list(dict.fromkeys(found))


def group_spellings(terms: Sequence[str]) -> list[list[str]]:
    """The terms, with those together that spell one name: "s1" and "s 1"."""
    groups: dict[str, list[str]] = {}
    for term in terms:
        groups.setdefault(term.replace(" ", "").translate(_UMLAUTS), []).append(term)
    return list(groups.values())


def strip_operators(query: str) -> str:
    """The query's words alone, in lower case, so that no service reads any as an operator."""
    return " ".join(_PLAIN_WORD.findall(unicodedata.normalize("NFKC", query).lower()))


def find_content_words(query: str) -> list[str]:
    """The query's distinct words, without stop words."""
    return [
        word for word in dict.fromkeys(strip_operators(query).split()) if word not in _STOP_WORDS
    ]


def find_key_words(query: str) -> list[str]:
    """The query's distinct words without stop words, or all of them if none would be left."""
    return find_content_words(query) or list(dict.fromkeys(strip_operators(query).split()))


def join_within(limit: int, words: Sequence[str], separator: str = " ") -> str:
    """The first words, joined, that fit in `limit` characters."""
    text = separator.join(words)
    if len(text) <= limit:
        return text
    return text[: limit + len(separator)].rpartition(separator)[0] or text[:limit]


def segment_chinese(query: str) -> str:
    """The query with spaces between its Chinese words."""
    import rjieba

    return re.sub(f"[{_HAN}]+", lambda run: f" {' '.join(rjieba.cut(run[0]))} ", query)


def is_chinese(query: str) -> bool:
    """Whether it has Chinese characters, and no Japanese or Korean ones."""
    characters = "".join(_CHARACTER.findall(query))
    return re.fullmatch(f"[{_HAN}]+", characters) is not None


def _expand_run(run: re.Match[str]) -> list[str]:
    if run["han"]:
        return _split_chinese(run[0])
    if run["unspaced"]:
        return _make_bigrams(run[0])
    if run["stem"]:
        stem, tail = run["stem"].casefold(), run["tail"].casefold()
        signed = [f"{stem}{tail}+"] if run["sign"] else []
        alone = [stem] if len(stem) > 1 and run.end("stem") < run.start("tail") else []
        return [f"{stem}{tail}", f"{stem} {tail}", *signed, *alone]
    word = run[0].casefold()
    if run["signed"]:
        return [word, *([bare] if len(bare := word.rstrip("+#")) > 1 else [])]
    return [word, word.translate(_UMLAUTS)]


def _find_letter_names(runs: Sequence[re.Match[str]]) -> Iterator[str]:
    """The phrases in which one letter is a name: "vitamin A", "T cells", "type I"."""
    for place, run in enumerate(runs):
        letter = run["word"] or ""
        if len(letter) != 1 or not letter.isalpha() or run.string[run.start() - 1] in "'’":
            continue
        before = runs[place - 1]["word"] if place else None
        after = runs[place + 1]["word"] if place + 1 < len(runs) else None
        before = None if before and before.casefold() in _STOP_WORDS else before
        if letter in "aAiI":  # These are mostly the article and the pronoun.
            after = None if before or letter != "A" or not place else after
            before = before if letter.isupper() or len(runs) <= _FEW_WORDS else None
        if before:
            yield f"{before} {letter}".casefold()
        if after and after.casefold() not in _STOP_WORDS:
            yield f"{letter} {after}".casefold()


def _split_chinese(text: str) -> list[str]:
    import rjieba

    words = []
    # A word that the dictionary lacks comes back as single characters, which alone match too much.
    cut = rjieba.cut_for_search(text)
    for single, group in groupby(cut, key=lambda word: len(word) == 1 and word not in _STOP_WORDS):
        run = list(group)
        words += _make_bigrams("".join(run)) if single else run
    return words


def _make_bigrams(characters: str) -> list[str]:
    return ["".join(pair) for pair in pairwise(characters)] or [characters]


def score_texts(query: str, texts: Sequence[str]) -> list[float]:
    """Each text's BM25 score among these texts, with words matched as the index matches them."""
    scores = [0.0] * len(texts)
    if wanted := " OR ".join(make_terms(query)):
        with _open_index(texts) as index:
            for place, score in index.execute("SELECT rowid, -rank FROM texts(?)", (wanted,)):
                scores[place] = score
    return scores


def match_terms(query: str, texts: Sequence[str]) -> list[set[str]]:
    """The query's terms that each text has."""
    found: list[set[str]] = [set() for _ in texts]
    with _open_index(texts) as index:
        for term in make_terms(query):
            for (place,) in index.execute("SELECT rowid FROM texts(?)", (term,)):
                found[place].add(term)
    return found


def find_matches(text: str, phrases: Sequence[str]) -> list[tuple[int, int]]:
    """The spans of a text that are one of the phrases, whatever the endings and accents."""

    def fold(word: str) -> str:
        letters = unicodedata.normalize("NFKD", word)
        return stem_word("".join(each for each in letters if not unicodedata.combining(each)))

    tokens = list(_TOKEN.finditer(text))
    stems = [fold(token[0]) for token in tokens]
    return [
        (tokens[at].start(), tokens[at + len(wanted) - 1].end())
        for phrase in phrases
        if (wanted := [fold(word) for word in _TOKEN.findall(phrase)])
        for at in range(len(stems))
        if stems[at : at + len(wanted)] == wanted
    ]


@contextmanager
def _open_index(texts: Sequence[str]) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(f"CREATE VIRTUAL TABLE texts USING fts5(body, tokenize='{TOKENIZER}')")
        rows = enumerate(
            prepare_for_index(text).encode(errors="replace").decode() for text in texts
        )
        index.executemany("INSERT INTO texts(rowid, body) VALUES (?, ?)", rows)
        yield index


@lru_cache(maxsize=20_000)
def stem_word(word: str) -> str:
    """An English word without its ending. British and American spellings give the same."""
    import snowballstemmer

    return str(snowballstemmer.stemmer("english").stemWord(word.casefold().replace("z", "s")))
