"""A record's fields, freed of the differences in how databases write them."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote

from research_assistant.library.bibliography import Record
from research_assistant.results import ET_AL

Words = tuple[str, ...]

ARTICLE, CONFERENCE, PREPRINT = "article", "conference", "preprint"

_HAN = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_HAN}]|\d+|[^\W\d_{_HAN}]+|[+#]")
_ACCENT = re.compile("[\u0300-\u036f]")
_LETTERS = str.maketrans(
    dict(zip("øłđıðμ", "oldidu", strict=True))
    | {"æ": "ae", "œ": "oe"}
    | {chr(0x3B1 + n): f" {name} " for n, name in enumerate(["alpha", "beta", "gamma", "delta"])}
    | {"\u03ba": " kappa "}
)
_SPELLING = re.compile(r"[ao](?=e)|(?<=\w\wo)u(?=r)|(?<=l)l")
_NUMERALS = {
    word: str(number)
    for words in ("i ii iii iv v vi vii viii ix", "one two three four five six seven eight nine")
    for number, word in enumerate(words.split(), 1)
}
_SMALL_WORDS = re.compile(
    r"a|an|and|at|by|de|del|der|des|di|du|et|for|from|fur|in|la|le|of|on|s|the|this|to|und|with"
)
_SECTION_WORDS = re.compile(
    r"(?:abstract|annual|author|book|chair|comment|commentary|conference|content|correction"
    r"|correspondence|corrigendum|discussion|editor|editorial|erratum|foreword|guest|highlight"
    r"|index|introduction|invited|issue|letter|meeting|message|new|note|preface|president"
    r"|proceeding|reply|report|respond|response|review|special|untitled)s?"
)
_HEADING = re.compile(
    r"编者按语?|编者的话|[卷刊]首语|[前序导]言|社论|述评|读者来信|作者|[回答]复|勘误|更正|启事|声明"
    r"|通知|征[稿文订]|稿约|本刊|\[?no title( available)?\]?"
)
# What a database adds to a title: "[Review] [16 refs]", "[Erratum appears in …", "RETRACTED:".
_LATER_NOTICE = re.compile(
    r"\[(?:published )?(?:erratum|correction|retraction|comment) (?:appears )?in\b.*"
    r"|^\W*(?:retracted|withdrawn)(?: article)?\s*:|[(\[]retracted article\b.*"
)
_LAST_NOTE = re.compile(
    r"(?<=[\s.?\]])\[(?![ivx]+\]|[^\]]*\b(?:part|protocol|follow))[^\[\]]*\][\s.]*$"
)
_BREAK = re.compile(r"[:.?!;()\[\]—。]|\s[-\u2013]+\s|--")
_CORRECTION = r"errat(?:um|a)\b|corrigend|correction\b(?! of)|retraction\b(?! of)|addendum"
# An erratum cites its paper: "(vol 85, pg 553, 2010)", "(Blood (2010) 85 (553-559))".
_CITATION = r"\(vol\.? \d+, p.*|\([^()]+\(\d{4}\) \d+.*"
_CORRECTION_LABEL = re.compile(rf"^(?:{_CORRECTION})\w*(?: to)?:|{_CITATION}")
_NOTICES = {
    "correction": re.compile(rf"\b(?:{_CORRECTION})|{_CITATION}|勘误|更正|撤稿"),
    "reply": re.compile(
        r"\b(?:repl(?:y|ies)|rejoinder|respond)\b|(?:^|[:.?\[(-] ?|authors?\W*s? |in )response\b"
        r"|[回答]复"
    ),
    "comment": re.compile(r"\bcomment(?:s|ary)?\b|^re:|述评|点评|商榷"),
}
_FORMS = {
    "correction": re.compile(r"errat|^correction|retraction of"),
    PREPRINT: re.compile(r"rxiv|preprint|posted.content|ssrn|research square|10\.21203/"),
    CONFERENCE: re.compile(
        r"\bconf\b|conference|congress|meeting|symposium|abstract|poster|inproceedings|cpaper"
        r"|suppl|会议|年会|增刊"
    ),
}
_SUPPLEMENT = re.compile(r"\bs ?\d", re.IGNORECASE)
_GROUP = re.compile(
    r"\b(?:group|investigators|collaborat\w+|consortium|committee|society|team|network|trialists"
    r"|association|organi[sz]ation|anon|anonymous|authors?|unknown)\b|[组会]$|佚名"
)


@dataclass(frozen=True, slots=True)
class Name:
    """A person's name, in whichever order it was written."""

    family: str
    words: Words
    """All of its words, with each initial apart."""


@dataclass(frozen=True, slots=True)
class Profile:
    """What tells one publication from another. A field that is not known is empty."""

    title: str
    """Its words run together, since databases hyphenate and space them differently."""
    words: Words
    parts: Words
    """The title and its subtitles, each run together."""
    topic_words: int
    """How many words of the title say what it is about: none in "Letter to the editor"."""
    is_translated: bool
    notices: Words
    """What the title says that it is to another paper, such as "reply"."""
    form: str
    """A key of `_FORMS`, or `ARTICLE`. A single page may be an abstract, so it has none."""
    author: Name | None
    year: int
    venue: Words
    volume: str
    issue: str
    first_page: str
    last_page: str
    doi: str
    pmid: str
    abstract: str


def make_profile(record: Record) -> Profile:
    paper = record.identity
    written = _LATER_NOTICE.sub("", fold(paper.title)).strip()
    title = _CORRECTION_LABEL.sub("", written).strip() or written
    while (shorter := _LAST_NOTE.sub("", title).strip()) not in (title, ""):
        title = shorter
    parts = [words for part in _BREAK.split(title) if (words := _split_title(part))]
    words = tuple(word for part in parts for word in part)
    topic = set(filter(_is_topical, split_words(_HEADING.sub("", title))))
    first, last = _parse_pages(record.pages)
    doi = unquote(paper.doi).lower()
    volume, issue = _find_number(record.volume), _find_number(record.issue)
    notes = written.partition(title)[2] if title else ""
    described = fold(f"{record.kind} {paper.venue} {record.volume} {record.issue} {doi} {notes}")
    described += " suppl" * bool(_SUPPLEMENT.search(f"{first} {record.issue}"))
    forms = (form for form, pattern in _FORMS.items() if pattern.search(described))
    is_article = paper.venue or "journal article" in described
    is_one_page = bool(re.fullmatch(r"(\d+)-+\1", record.pages))
    is_placeholder = len(record.abstract) < 60 and re.search(r"(?i)abstract|摘要", record.abstract)
    return Profile(
        title=_join(words),
        words=words,
        parts=tuple(map(_join, parts)),
        # A Chinese word is about two characters.
        topic_words=sum(1 if is_han(word) else 2 for word in topic) // 2,
        is_translated=bool(
            re.fullmatch(r"\[.*\]\.?", title) or re.search(r"(ese|sh|an|ch)\]", notes)
        ),
        notices=tuple(name for name, pattern in _NOTICES.items() if pattern.search(written)),
        form=next(forms, ARTICLE if is_article and not is_one_page else ""),
        author=_parse_name(paper.authors[0]) if paper.authors else None,
        year=paper.year or 0,
        venue=_split_venue(paper.venue),
        volume=volume,
        issue=issue,
        first_page=first,
        last_page=last,
        doi=doi[doi.find("10.") :].rstrip(".,; ") if "10." in doi else "",
        pmid=_find_number(record.pmid),
        abstract="" if is_placeholder or len(record.abstract) < 10 else record.abstract,
    )


def fold(text: str) -> str:
    """Text without case, accents or full-width forms."""
    if text.isascii():
        return text.lower()
    return _ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_LETTERS)


def split_words(folded: str) -> list[str]:
    """Words and numbers. Each Chinese character counts as a word."""
    return _WORD.findall(folded)


def is_han(text: str) -> bool:
    return "\u3040" <= text[:1] <= "\ud7af"


@lru_cache(maxsize=50_000)
def _is_topical(word: str) -> bool:
    return word.isalpha() and not (_SMALL_WORDS.fullmatch(word) or _SECTION_WORDS.fullmatch(word))


def _split_title(text: str) -> Words:
    words = [_respell(word) for word in split_words(text) if word not in ("the", "and")]
    return tuple(words[1:] if len(words) > 1 and words[0] in ("a", "an") else words)


@lru_cache(maxsize=50_000)
def _respell(word: str) -> str:
    """One spelling for British and American words, and one for numbers."""
    return _NUMERALS.get(word) or _SPELLING.sub("", word).replace("z", "s")


def _join(words: Words) -> str:
    return "".join(f"{word}." if word.isdigit() else word for word in words)


@lru_cache(maxsize=5000)
def _split_venue(venue: str) -> Words:
    name = re.split(r"(?<=\w)\.?\s*(?:[:(\[=;]|\.\s?conference\b)", fold(venue))[0]
    words = split_words(name)
    return tuple(
        w for w in words if w.isalpha() and (not _SMALL_WORDS.fullmatch(w) or w == words[-1])
    )


def _parse_name(written: str) -> Name | None:
    """The name of a person. A group has none, since other databases list its members."""
    if written == ET_AL or _GROUP.search(fold(written)):
        return None
    if is_han(written):
        # A comma follows a family name of one character, or else a whole name.
        first = re.split(r"(?<=\w\w)[,;、]", fold(written))[0]
        return Name(name := "".join(split_words(first)), (name,))
    written = re.sub(r"['\u2019?\ufffd]|,? (?:Jr|Sr|et al)\b\.?", "", written)
    family, comma, _ = written.partition(",")
    pieces = re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", written))
    longest = 2 if written.isupper() else 3
    words = [
        re.sub(r"(?<=[aou])e", "", fold(word))  # Müller is also written Mueller.
        for n, piece in enumerate(pieces)
        for word in (piece if piece.isupper() and len(piece) <= longest and n else [piece])
    ]
    before_comma = words[: len(re.findall(r"[^\W\d_]+", family))] if comma else words
    names = [word for word in before_comma if len(word) > 1] or words
    return Name(names[-1], tuple(words)) if names else None


def _find_number(text: str) -> str:
    return found[0] if (found := re.search(r"[1-9]\d*", fold(text))) else ""


def _parse_pages(pages: str) -> tuple[str, str]:
    """The first page with its letters, such as "s12", and the last: "129" in "123-9"."""
    found = re.search(
        r"([a-z]*)0*(\d+)[a-z]*(?:\s*[-\u2010-\u2015\u2212~]+\s*[a-z]*(\d+))?", fold(pages)
    )
    if not found:
        return "", ""
    letters, first, last = found.groups("")
    last = first[: max(len(first) - len(last), 0)] + last if last else ""
    return letters + first, "" if last == first else last
