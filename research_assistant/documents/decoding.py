"""Decoding bytes as text, in the encoding that chardet finds."""

import re

from research_assistant.errors import DocumentError

# chardet takes form feeds, DOS's end mark and colour codes for binary data. It also believes a
# Latin-1 label, which software writes by default, whatever it sends.
_MISLEADING = re.compile(rb"[\x0c\x1a]|\x1b(?=\[)|iso-8859-1\b", re.IGNORECASE)


def decode(data: bytes, declared: str | None = None) -> str:
    """Text with Unix line ends. Raises `DocumentError` for binary or undecodable data."""
    return decode_exactly(data, declared).replace("\r\n", "\n").replace("\r", "\n")


def decode_exactly(data: bytes, declared: str | None = None) -> str:
    """Text with the line ends that it was saved with. `declared` is a server's `charset`."""
    return data.decode(encoding_of(data, declared), errors="replace")


def encoding_of(data: bytes, declared: str | None = None) -> str:
    """The name of the encoding that the bytes are in."""
    import chardet

    # chardet takes a declared encoding only as a tag, which must not hide or shift Unicode.
    unicode = data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")) or b"\0" in data
    tag = f'<meta charset="{declared}">'.encode() if declared and not unicode else b""
    sample = _MISLEADING.sub(b" ", tag + data)
    found = chardet.detect(
        sample,
        max_bytes=len(sample) or 1,
        prefer_superset=True,
        exclude_encodings=["hz", "utf-7"],  # These would read plain ASCII as escapes.
        no_match_encoding=None,
    )
    if not found["encoding"]:
        raise DocumentError(
            "it holds binary data, or text in an unknown encoding; save it as UTF-8"
        )
    return found["encoding"]
