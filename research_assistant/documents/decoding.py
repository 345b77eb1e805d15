"""Finding the encoding of bytes, when what is declared may be missing or wrong."""

import codecs
import re
from collections.abc import Iterator

from research_assistant.errors import DocumentError

_SAMPLE = 100_000
# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
# Software that declares the first commonly writes the second.
_SUPERSETS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "iso8859-1": "cp1252",
    "ascii": "cp1252",
}
# Where each standard keeps its punctuation and everyday characters. Statistical detection
# misjudges short texts, but a wrong guess seldom stays inside these ranges.
_EVERYDAY = {
    "gb18030": ((0xA1A1, 0xA3FE), (0xB0A1, 0xD7FE)),
    "cp932": ((0x8140, 0x8396), (0x889F, 0x9872)),
    "euc_jp": ((0xA1A1, 0xA5FE), (0xB0A1, 0xCFFE)),
    "cp950": ((0xA140, 0xC67E),),
    "cp949": ((0xA1A1, 0xA3FE), (0xB0A1, 0xC8FE)),
}
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_UNLIKE_WESTERN = re.compile(
    r"[^\x00-\x7f]{3}|[^\x00-\x7fÀ-ÿŒœŠšŽž‘’“”–—…•€£§©®™«»°±²³µ·½¿¡ºª\xa0]"
)


def decode(data: bytes, declared: str | None = None) -> str:
    """Text with Unix line ends. Raises `DocumentError` for binary or undecodable data."""
    return decode_exactly(data, declared).replace("\r\n", "\n").replace("\r", "\n")


def decode_exactly(data: bytes, declared: str | None = None) -> str:
    """Text with the line ends that it was saved with."""
    for encoding in _candidates(data, declared):
        text = _attempt(data, encoding)
        if text is not None:
            break
    else:
        text = _damaged_utf8(data) or _legacy(data, declared)
    sample = text[:_SAMPLE]
    if len(_CONTROL.findall(sample)) > len(sample) / 50:
        raise DocumentError("it holds binary data, not text")
    return text


def _candidates(data: bytes, declared: str | None) -> Iterator[str]:
    """The Unicode encodings that the bytes themselves point to."""
    yield from (encoding for mark, encoding in _MARKS.items() if data.startswith(mark))
    sample = data[:_SAMPLE]
    even, odd = sample[::2].count(0), sample[1::2].count(0)
    if abs(even - odd) > len(sample) / 20:
        yield "utf-16-be" if even > odd else "utf-16-le"
    if (name := _codec(declared)) and name.startswith("iso2022"):
        yield name
    yield "utf-8"


def _attempt(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except (UnicodeError, LookupError):
        return None


def _codec(declared: str | None) -> str | None:
    try:
        name = codecs.lookup(declared or "").name
    except (LookupError, ValueError):
        return None
    return _SUPERSETS.get(name, name)


def _damaged_utf8(data: bytes) -> str | None:
    """UTF-8 with a few stray bytes, each shown as U+FFFD."""
    text = data.decode("utf-8-sig", errors="replace")
    return text if text.count("\ufffd") * 5 <= len(_NON_ASCII.findall(text)) else None


def _legacy(data: bytes, declared: str | None) -> str:
    name = _codec(declared)
    # Servers declare Latin-1 and UTF-8 by default, whatever they send.
    believed = name and name != "cp1252" and not name.startswith("utf")
    stated = _attempt(data, name) if name and believed else None
    if stated and (name not in _EVERYDAY or _everyday_share(stated, name) >= 0.7):
        return stated
    western = _attempt(data, "cp1252") or ""
    runs = re.findall(r"[^\x00-\x7f]+", western)[:2000]
    plausible = sum(bool(_UNLIKE_WESTERN.search(run)) for run in runs) <= len(runs) / 20
    # Accents mostly stand alone; a pair of them might be one East Asian character.
    if runs and plausible and sum(len(run) == 1 for run in runs) >= len(runs) / 2:
        return western
    fallback = western if plausible or name == "cp1252" else None
    text = _east_asian(data) or stated or fallback or _detected(data)
    if text is None:
        raise DocumentError(
            "it holds binary data, or text in an unknown encoding; save it as UTF-8"
        )
    return text


def _east_asian(data: bytes) -> str | None:
    readings = {name: text for name in _EVERYDAY if (text := _attempt(data, name))}
    shares = {name: _everyday_share(text, name) for name, text in readings.items()}
    # Korean fills only the first part of the Chinese range, and puts spaces between words.
    if shares.get("cp949", 0) > 0.98 and re.search("[가-힣] [가-힣]", readings["cp949"]):
        return readings["cp949"]
    best = max(shares, key=shares.__getitem__, default=None)
    return readings[best] if best and shares[best] >= 0.7 else None


def _everyday_share(text: str, encoding: str) -> float:
    characters = _NON_ASCII.findall(text)[:2000]
    codes = [int.from_bytes(each.encode(encoding, errors="replace")) for each in characters]
    everyday = sum(any(low <= code <= high for low, high in _EVERYDAY[encoding]) for code in codes)
    return everyday / max(len(codes), 1)


def _detected(data: bytes) -> str | None:
    from charset_normalizer import from_bytes

    best = from_bytes(data, preemptive_behaviour=False).best()
    return None if best is None else str(best)
