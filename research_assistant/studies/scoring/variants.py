"""Other ways to write an expected answer that is text, which a person would take for the same."""

import re
from collections.abc import Iterator

_LEAD_IN = re.compile(
    r"^(?:(?:in|on|at|by|from|to|of|as|for|during|within|with|about|around|approximately|his|her"
    r"|their|its|they['’]re|they are|it['’]s|it is|he was|she was|sir|dame|dr\.?|mr\.?|the) )+",
    re.IGNORECASE,
)
_NAME = r"[^\Wa-z\d_][\w'’.-]*"
_FULL_NAME = re.compile(rf"({_NAME}) (?:(?:{_NAME}|[\"“'‘][^\"”'’]+[\"”'’]) ){{1,2}}({_NAME})")
_SEPARATOR = re.compile(
    r" ?(?:[,;] (?:and |& )?|[，、；]|\b(?:and|AND)\b|&) ?|(?<=\w\w)[和与](?=\w\w)"
)
_ORDERED = re.compile(
    r"\b(?:order|rank|sequence|respectively|sorted)|顺序|排序|依次|分别", re.IGNORECASE
)


def list_variants(expected: str) -> Iterator[str]:
    """The answer itself, then without a leading "in" or "Sir", or without a middle name."""
    yield expected
    bare = _LEAD_IN.sub("", expected).strip()
    if bare and bare != expected:
        yield bare
    if name := _FULL_NAME.fullmatch(bare):
        yield f"{name[1]} {name[2]}"


def split_items(expected: str, question: str) -> list[str]:
    """The items of a list whose order does not matter; none for any other answer."""
    items = [item.strip(" .") for item in _SEPARATOR.split(expected) if item.strip(" .")]
    wordy = all(re.search(r"[^\W\d]{2}", item) for item in items)
    return items if len(items) > 1 and wordy and not _ORDERED.search(question) else []
