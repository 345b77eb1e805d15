"""Authors' names, in the many ways that exports list and order them."""

import re
from functools import lru_cache

from research_assistant.library.exports.fields import strip_html
from research_assistant.results import ET_AL

ORGANISATION = re.compile(
    r"\b(?:of|for|organi[sz]ation|group|team|society|consortium|committee|collaborat\w+|network"
    r"|investigators|association|institute|agency|council|administration|university|inc|ltd)\b",
    re.IGNORECASE,
)
_CHINESE = re.compile(r"[\u3400-\u9fff·]+")
_INITIALS = re.compile(r"(?:[^\W\d_]\.[ -]?)+|[^\W\d_]{1,3}|[^\W\d_]-[^\W\d_]")
_SUFFIX = re.compile(r"[JS]r\.?|II|III|IV|2nd|3rd|\dth")
# Scopus adds a number to each name, and RefWorks writes a missing given name as "null".
_NOT_NAME = re.compile(r" \(\d+\)$|, ?null$|\[[\d,]+\]$")


def parse_names(text: str) -> list[str]:
    """The names in a table's cell."""
    text = strip_html(text)
    if re.search("[;；]", text):
        names = re.split("[;；]", text)
    elif ORGANISATION.search(text) and "," not in text:
        names = [text]
    else:
        names = re.split(",? (?:and|&) ", text)
        if len(names) == 1 or any(name.count(",") != 1 for name in names):
            names = [name for part in names for name in _split_commas(part)]
    return [name for name in map(parse_name, names) if name]


@lru_cache(maxsize=4096)
def parse_name(name: str) -> str:
    """One name, from "Family, Given", "Family GH" or "Given Family"."""
    name = _NOT_NAME.sub("", name.strip())
    if name.rstrip(".") in ("others", "et al"):
        return ET_AL
    if "," not in name and not ORGANISATION.search(name):
        words = name.split()
        suffix = [words.pop()] if len(words) > 2 and _SUFFIX.fullmatch(words[-1]) else []
        initials: list[str] = []
        while len(words) > 1 and _is_initials(words[-1]):
            initials.insert(0, words.pop())
        # In capitals, "JOHN LEE" has no initials.
        is_word = name.isupper() and any(len(each) > 2 and each.isalpha() for each in initials)
        if initials and not is_word and not _is_initials(words[0]):
            name = ", ".join([" ".join(words), " ".join(initials), *suffix])
    return reorder_name(name)


def reorder_name(name: str) -> str:
    """A name as "Given Family", unless that would hide where a double family name starts."""
    family, _, given = map(str.strip, name.partition(","))
    if _CHINESE.fullmatch(family + given):
        return family + given
    plain = "," not in given and sum(word[:1].isupper() for word in family.split()) <= 1
    return f"{given} {family}".strip() if plain or not given else name.strip()


def invert_name(name: str) -> str:
    """A person's name as "Family, Given". The family name starts at a "van" or "de"."""
    words = name.split()
    if "," in name or len(words) < 2 or ORGANISATION.search(name):
        return name
    start = len(words) - 1
    while start > 1 and words[start - 1].islower():
        start -= 1
    return f"{' '.join(words[start:])}, {' '.join(words[:start])}"


def _split_commas(text: str) -> list[str]:
    """The names in "Kim J, Li X." or "Kim, J., Li, X.". But "Dos Santos, Ana" is one."""
    parts = [part for part in map(str.strip, re.split("[,，、]", text)) if part]
    if all(_CHINESE.fullmatch(part.replace(" ", "")) for part in parts):
        words = " ".join(parts).split()
        return words if min(map(len, words), default=0) > 1 else ["".join(words)]
    if len(parts) > 2 and all(map(_is_initials, parts[1::2])) and len(parts) % 2 == 0:
        return [", ".join(pair) for pair in zip(parts[::2], parts[1::2], strict=True)]
    # PubMed ends its list with a full stop.
    parts[-1] = parts[-1] if "." in text[:-1] else parts[-1].removesuffix(".")
    is_list = " " in parts[0] and any(map(_is_initials, parts[0].split()))
    whole = [p for p in parts if " " in p and not _is_initials(p.split()[-1]) and p[0].isupper()]
    is_list |= len(whole) > 2 or len(whole) == len(parts)
    return parts if is_list else [text]


def _is_initials(word: str) -> bool:
    return word.isupper() and bool(_INITIALS.fullmatch(word))
