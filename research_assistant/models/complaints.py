"""What a server said in refusing a request, taken out of the JSON or HTML that it came in."""

import ast
import html
import json
import re
from collections.abc import Iterator
from contextlib import suppress

_MESSAGES = ("message", "msg", "detail", "error", "errors", "loc", "metadata", "raw")
"""The fields that hold words. A gateway puts its provider's own error under `metadata.raw`."""
_LONGEST_PARSED = 100_000


def read_complaint(error: Exception) -> str:
    """An error's message. Clients write a reply's body into theirs, as a Python dict."""
    said = _read_words(getattr(error, "body", None) or str(error))
    return said or type(error).__name__


def _read_words(body: object) -> str:
    if isinstance(body, str):
        if title := re.search(r"<title>([^<]+)</title>", body, re.IGNORECASE):
            return html.unescape(title[1])
        if (parsed := _parse_data(body)) is None:
            return body
        body = parsed
    found = list(_list_texts(body, _MESSAGES)) or list(_list_texts(body, None))
    return ": ".join(dict.fromkeys(found))


def _list_texts(value: object, fields: tuple[str, ...] | None) -> Iterator[str]:
    if isinstance(value, dict):
        value = [each for name, each in value.items() if fields is None or name in fields]
    if isinstance(value, list | tuple):
        for each in value:
            yield from _list_texts(each, fields)
    elif isinstance(value, str) and value.strip():
        yield _read_words(value) if value.startswith(("{", "[{")) else value


def _parse_data(text: str) -> object:
    """The object with which a text ends, written as JSON or as Python; None if it has none."""
    if len(text) < _LONGEST_PARSED and (found := re.search(r"\[?\{", text)):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(data := parse(text[found.start() :]), dict | list):
                    return data
    return None
