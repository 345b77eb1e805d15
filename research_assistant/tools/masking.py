"""Keeping keys out of saved files."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from research_assistant.redaction import redact
from research_assistant.tools.outputs import open_output

_CHUNK_BYTES = 2**22
_MOST_UNPACKED = 2**28
_COMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_NOT_AN_ARCHIVE = (zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, OSError, RuntimeError)


def mask_outputs(outputs: Path, paths: Iterable[Path], secrets: Sequence[str]) -> None:
    """Mask the keys in files that a tool has written."""
    for path in paths if secrets else ():
        with suppress(OSError), open_output(outputs, path.relative_to(outputs), "r+b") as file:
            mask_file(file, secrets)


def mask_file(file: IO[bytes], secrets: Sequence[str]) -> None:
    """Put stars in the place of each key, also inside a workbook or a compressed file.

    The file is changed in place and a key keeps its length, so that a binary format stays
    readable, and so does a file that code still has open.
    """
    masks = {
        secret.encode(encoding, "replace"): ("*" * len(secret)).encode(encoding)
        for secret in sorted(map(str.strip, secrets), key=len, reverse=True)
        if redact(secret, [secret]) != secret
        for encoding in ("utf-8", "utf-16-le")
    }
    if not masks:
        return
    file.seek(0)
    start = file.read(16)
    file.seek(0)
    try:
        repacked = _repack(file, start, masks)
    except _NOT_AN_ARCHIVE:
        repacked = None
    if repacked is None:
        _mask_in_place(file, masks, has_checksums=start[8:12] == b"DUCK")
    elif repacked:
        file.seek(0)
        file.write(repacked)
        file.truncate()


def _mask(data: bytes, masks: dict[bytes, bytes]) -> bytes:
    for secret, stars in masks.items():
        data = data.replace(secret, stars.ljust(len(secret), b"*")[: len(secret)])
    return data


def _mask_in_place(file: IO[bytes], masks: dict[bytes, bytes], has_checksums: bool) -> None:
    overlap = max(map(len, masks))
    for offset in range(0, file.seek(0, io.SEEK_END), _CHUNK_BYTES):
        file.seek(offset)
        chunk = file.read(_CHUNK_BYTES + overlap)
        if (masked := _mask(chunk, masks)) != chunk:
            if has_checksums:
                raise OSError(0, "It holds a key, and masking that would damage it")
            file.seek(offset)
            file.write(masked)


def _repack(file: IO[bytes], start: bytes, masks: dict[bytes, bytes]) -> bytes | None:
    """An archive with its contents masked. Empty if it is to stay as it is; None if it is none."""
    if start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED:
                return b""
            members = {member: archive.read(member) for member in archive.infolist()}
        if all(_mask(data, masks) == data for data in members.values()):
            return b""
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for member, data in members.items():
                archive.writestr(member, _mask(data, masks))
        return packed.getvalue()
    for signature, compressor in _COMPRESSORS.items():
        if start.startswith(signature):
            with compressor.open(file, "rb") as unpacked:
                data = unpacked.read(_MOST_UNPACKED + 1)
            masked = _mask(data, masks)
            has_changed = masked != data and len(data) <= _MOST_UNPACKED
            return compressor.compress(masked) if has_changed else b""
    return None
