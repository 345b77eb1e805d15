"""Decoding bytes as text, in the encoding that chardet finds."""

import re

from research_assistant.errors import DocumentError

# chardet mistakes form feeds, DOS's end mark and colour codes for binary data. It also trusts a
# Latin-1 label, which software often writes by default even for other encodings.
_MISLEADING = re.compile(rb"[\x0c\x1a]|\x1b(?=\[)|iso-8859-1\b", re.IGNORECASE)


def decode(data: bytes, declared: str | None = None) -> str:
    """Text with Unix line ends. Raises `DocumentError` for binary or undecodable data."""
    text = data.decode(detect_encoding(data, declared), errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def detect_encoding(data: bytes, declared: str | None = None) -> str:
    """The name of the encoding that the bytes are in. `declared` is a server's `charset`."""
    import chardet

    # chardet takes a hint only as an HTML tag, which would hide a BOM or misalign UTF-16.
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
