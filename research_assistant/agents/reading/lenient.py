"""JSON as models write it, read only where it has one meaning.

The json-repair package is no use here: it closes cut-off strings and invents missing values, which
would turn half a query into one that runs.
"""

import json
import re
from typing import Any

_MAX_DEPTH = 64
_SPACE = re.compile(r"(?:\s++|//[^\n]*+|/\*[^*]*+\*/)*+")
_WORD = re.compile(r"[\w.+-]++")
_WORDS = {"true": True, "false": False, "null": None, "none": None}
_QUOTES = {'"': '"', "'": "'", "“": "”"}
_STOPS = {close: re.compile(rf"\\.|{close}", re.DOTALL) for close in ['"', "'", "”", '"""', "'''"]}
_AFTER_KEY = re.compile(r"\s*+[:：]")
_AFTER_ITEM = re.compile(r"\s*+(?:[,，\]]|$)")
_AFTER_MEMBER = re.compile(
    r"""\s*+(?:\}|$|//|/\*|[,，]\s*+(?:\}|$|//|/\*|"""
    r"""(?:"(?:[^"\\\n]|\\.)*+"|["'“]?[\w -]{1,80}+["'”]?)\s*+[:：]))"""
)
_LEFT_OVER = re.compile(r"""[^\n{]*?["']\s*+\}""")
_MORE_QUOTED = re.compile(r"""[^\n]*?["'}]""")
_KEYWORD = re.compile(r"\s*+(\w++)\s*+=\s*+")
_SEPARATOR = re.compile(r"\s*+,?\s*+")
_ESCAPE = re.compile(r"\\(u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u[0-9a-fA-F]{4}|.)", re.DOTALL)
_SIMPLE = {'"': '"', "'": "'", "\\": "\\", "/": "/", "n": "\n", "t": "\t", "r": "\r"}
_CONTROL = {"b": "\b", "f": "\f"}


class Unreadable(ValueError):
    """Text that has no reading as JSON, or more than one."""

    def __init__(self, cause: str, position: int) -> None:
        super().__init__(cause)
        self.position = position


def read_value(text: str, start: int = 0) -> tuple[Any, int, bool]:
    """The value that starts at `start`, where it ends, and whether it had to be mended."""
    scanner = _Scanner(text, start)
    value = scanner.read_value(0, None)
    end = scanner.at
    # An unescaped quote, as in "print("}")", ends the object early. Half of the code must not run.
    leftover = _MORE_QUOTED if scanner.guessed_quotes else _LEFT_OVER
    if text[start] in "{[" and leftover.match(text, end):
        raise Unreadable("a quote inside a string is not escaped", end)
    try:
        return json.loads(text[start:end]), end, False
    except (ValueError, RecursionError):
        return value, end, True


def read_keywords(text: str, start: int) -> tuple[dict[str, Any], int]:
    """Arguments as Python writes them, `a="x", b=2`, and where they end."""
    scanner, args = _Scanner(text, start), {}
    while keyword := _KEYWORD.match(text, scanner.at):
        scanner.at = keyword.end()
        args[keyword[1]] = scanner.read_value(0, None)
        if separator := _SEPARATOR.match(text, scanner.at):
            scanner.at = separator.end()
    return args, scanner.at


def read_whole(text: str) -> tuple[Any, bool]:
    """The one value that the text holds, and whether it had to be mended."""
    try:
        return json.loads(text), False
    except (ValueError, RecursionError):
        value, end, _ = read_value(text)
    if text[end:].strip(" \t\r\n}];"):
        raise Unreadable("there is more text after the JSON", end)
    return value, True


def unescape(body: str) -> str:
    """Decode a string's escapes. An unknown one, as in the pattern \\d+, stays as written."""
    known = _SIMPLE | _CONTROL
    careless = any(len(m[1]) == 1 and m[1] not in known for m in _ESCAPE.finditer(body))
    table = _SIMPLE if careless else known

    def decode(match: re.Match[str]) -> str:
        if len(match[1]) == 1:
            return table.get(match[1], match[0])
        try:
            return str(json.loads(f'"{match[0]}"'))
        except ValueError:
            return match[0]

    return _ESCAPE.sub(decode, body)


class _Scanner:
    def __init__(self, text: str, at: int) -> None:
        self.text, self.at = text, at
        self.guessed_quotes = False

    def read_value(self, depth: int, follower: re.Pattern[str] | None) -> Any:
        if depth > _MAX_DEPTH:
            raise Unreadable("it is nested too deeply", self.at)
        char = self._peek()
        if char == "{":
            return self._read_object(depth + 1)
        if char == "[":
            return self._read_array(depth + 1)
        if char in _QUOTES:
            return self._read_string(follower)
        word = self._read_word()
        if word.lower() in _WORDS:
            return _WORDS[word.lower()]
        try:
            return json.loads(word)
        except ValueError:
            raise Unreadable(f"`{word[:40]}` is not in quotes", self.at) from None

    def _peek(self) -> str:
        if space := _SPACE.match(self.text, self.at):
            self.at = space.end()
        return self.text[self.at : self.at + 1]

    def _take(self, *chars: str) -> bool:
        found = self._peek() in chars
        self.at += found
        return found

    def _read_word(self) -> str:
        match = _WORD.match(self.text, self.at)
        if not match:
            raise Unreadable("a name or value is missing", self.at)
        self.at = match.end()
        return match[0]

    def _read_object(self, depth: int) -> dict[str, Any]:
        self.at += 1
        members: dict[str, Any] = {}
        while not self._take("}"):
            key = self._read_string(None) if self._peek() in _QUOTES else self._read_word()
            if not self._take(":", "："):
                raise Unreadable(f"there is no colon after `{key[:40]}`", self.at)
            members[key] = self.read_value(depth, _AFTER_MEMBER)
            if not self._peek() and self.text.rstrip()[-1] in "\"'”]}":
                break  # Only the closing brace is missing.
            if not self._take(",", "，") and self._peek() != "}":
                raise Unreadable("a comma or closing brace is missing", self.at)
        return members

    def _read_array(self, depth: int) -> list[Any]:
        self.at += 1
        items = []
        while not self._take("]"):
            items.append(self.read_value(depth, _AFTER_ITEM))
            if not self._take(",", "，") and self._peek() != "]":
                raise Unreadable("a comma or closing bracket is missing", self.at)
        return items

    def _read_string(self, follower: re.Pattern[str] | None) -> str:
        """A string ends at the first quote that is followed by what JSON allows there."""
        triple = self.text[self.at : self.at + 3]
        close = triple if triple in _STOPS else _QUOTES[self.text[self.at]]
        start, inner = self.at + len(close), 0
        for stop in _STOPS[close].finditer(self.text, start):
            if stop[0] != close:
                continue
            if follower is None or follower.match(self.text, stop.end()):
                self.at = stop.end()
                if inner % 2:
                    raise Unreadable("a quote inside a string is not escaped", self.at)
                self.guessed_quotes |= inner > 0
                return unescape(self.text[start : stop.start()])
            if _AFTER_KEY.match(self.text, stop.end()):
                raise Unreadable("a comma is missing, or a quote is not escaped", stop.end())
            inner += 1
        raise Unreadable("a string is not closed", len(self.text))
