"""Decoding bytes as text, in the encoding that chardet finds."""

import re

from research_assistant.errors import DocumentError

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# A table of numbers has too few letters to judge by. Offered Thai, Cyrillic or Central European
# encodings too, chardet takes the µ, £ or ² of a Western table for one of their letters.
_GUESSED = ("cp1252", "cp1254", "gb18030", "big5", "cp932", "euc-jp", "iso2022-jp", "cp949")
# Words in those encodings look like this, and Western ones do not.
_NOT_WESTERN = re.compile(rb"(?<![a-zA-Z\xc0-\xff])[\xc0-\xff]{4}|[a-z][\xb3\xb9\xbf\xec][a-z]{2}")
# What a label stands for. Software writes the first three by default, whatever the encoding is.
_LABELS: dict[str | None, str | None] = {
    **dict.fromkeys(["ascii", "utf-8", "iso8859-1"]),
    "shift_jis_2004": "cp932",
    "euc_kr": "cp949",
}


def decode(data: bytes, *declared: str | None, errors: str = "strict") -> str:
    """Text with Unix line ends. Raises `DocumentError` for binary or undecodable data."""
    try:
        text = data.decode(detect_encoding(data, *declared), errors)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DocumentError(
            f"line {line} has a byte (0x{error.object[error.start]:02X}) that is not valid "
            f"{error.encoding.upper()}; retype that character, or save the file as UTF-8"
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def detect_encoding(data: bytes, *declared: str | None) -> str:
    """The name of the encoding that the bytes are in. `declared` are labels, such as a server's."""
    import chardet
    from chardet.registry import lookup_encoding

    names = (lookup_encoding(label) for label in declared if label)
    labelled = [meant for name in names if (meant := _LABELS.get(name, name))]
    encoding = chardet.detect(
        data,
        max_bytes=len(data) or 1,
        prefer_superset=True,
        include_encodings=[*_UNICODE, *(labelled or _GUESSED)],
        no_match_encoding=labelled[0] if labelled else "utf-8",
    )["encoding"]
    if not encoding:
        raise DocumentError("it holds binary data or control codes; save it as plain UTF-8 text")
    if _is_damaged_utf8(data, encoding):
        return "utf-8"
    if not labelled and encoding.startswith("Windows") and _NOT_WESTERN.search(data):
        raise DocumentError(
            "it seems to be in an old encoding, such as a Cyrillic or Central European one, that "
            "it does not name; save it as UTF-8"
        )
    return encoding


def _is_damaged_utf8(data: bytes, encoding: str) -> bool:
    """Whether a few stray bytes are all that made chardet rule out UTF-8."""
    if encoding.lower().startswith("utf") or data.isascii():
        return False
    text = data.decode(errors="replace")
    stray = text.count("\ufffd")
    sound = len(text) - len(text.encode("ascii", "ignore")) - stray
    # Chinese and Japanese bytes often pair up as UTF-8 by chance, and Western ones seldom do.
    return sound >= stray * (1 if encoding.startswith("Windows") else 4)
