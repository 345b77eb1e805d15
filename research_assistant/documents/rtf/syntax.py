"""RTF's syntax: nested groups of control words and bytes."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from research_assistant.errors import DocumentError

RTF_SIGNATURE = b"{\\rtf"

_TOKEN = re.compile(
    rb"\\([a-zA-Z]+)(-?\d{1,10})? ?|\\'([\da-fA-F]{2})|\\(.)|([{}])|([^\\{}\r\n]+)", re.DOTALL
)


class Word(NamedTuple):
    """A control word such as `\\fs24`, or a control symbol such as `\\~`."""

    name: str
    number: int | None = None


class Group(list["Word | bytearray | Group"]):
    """What stands between a pair of braces."""

    @property
    def name(self) -> str:
        """The first control word, which says what a special group holds."""
        first = next((each for each in self[:2] if each != Word("*")), None)
        return first.name if isinstance(first, Word) else ""

    @property
    def is_optional(self) -> bool:
        """Whether a reader that does not know the group must pass over it."""
        return self[:1] == [Word("*")]

    def groups(self, name: str = "") -> Iterator["Group"]:
        """The groups within it at any depth, or those of one name."""
        for each in self:
            if isinstance(each, Group):
                if name in ("", each.name):
                    yield each
                yield from each.groups(name)

    def get_words(self) -> dict[str, int | None]:
        """Its own control words."""
        return {each.name: each.number for each in self if isinstance(each, Word)}


def parse_rtf(data: bytes) -> Group:
    position = data.find(RTF_SIGNATURE, 0, 100)
    if position < 0:
        raise DocumentError("it is not a real .rtf file; get another copy, or rename it to .txt")
    open_groups = [Group()]
    while token := _TOKEN.search(data, position):
        position, group = token.end(), open_groups[-1]
        word, number, code, symbol, brace, text = token.groups()
        if word == b"bin":
            position += max(int(number or 0), 0)
        elif word:
            group.append(Word(word.decode(), int(number) if number else None))
        elif brace == b"{":
            open_groups.append(Group())
            group.append(open_groups[-1])
        elif brace:
            if len(open_groups) == 2:
                return group
            open_groups.pop()
        elif symbol and symbol not in b"\\{}":
            group.append(Word("par" if symbol in b"\r\n" else symbol.decode("latin-1")))
        else:
            # The two bytes of a Chinese character may be written in different ways.
            if not (group and isinstance(last := group[-1], bytearray)):
                group.append(last := bytearray())
            last += bytes.fromhex(code.decode()) if code else symbol or text
    raise DocumentError("it is damaged (it ends too soon); get another copy")
