"""Read a model's architecture and context length from its GGUF header.

`gguf.GGUFReader` would first spend seconds on the vocabulary, at every start.
"""

import os
import struct
from pathlib import Path
from typing import BinaryIO

from research_assistant.errors import ModelError

_STRING, _ARRAY = 8, 9
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_LONGEST_KEY = 65535


def read_header(path: Path) -> tuple[str, int]:
    """The model's architecture, and the number of tokens that it was trained to attend to."""
    try:
        with path.open("rb") as file:
            return _find_context_length(file)
    except (OSError, ValueError, KeyError, OverflowError, struct.error) as error:
        raise ModelError(
            f"{path} can't be read as a GGUF model ({error}). Replace it with a whole copy."
        ) from error


def _find_context_length(file: BinaryIO) -> tuple[str, int]:
    if file.read(4) != b"GGUF":
        raise ValueError("it starts with something else")
    _version, _tensors, entries = struct.unpack("<IQQ", file.read(20))
    for _ in range(entries):
        key = file.read(min(_read_number(file, "Q"), _LONGEST_KEY))
        kind = _read_number(file, "I")
        if key.endswith(b".context_length"):
            return key.decode().partition(".")[0], _read_number(file, _NUMBERS[kind])
        _skip(file, kind)
    raise ValueError("it states no context length")


def _read_number(file: BinaryIO, code: str) -> int:
    return int(struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0])


def _skip(file: BinaryIO, kind: int) -> None:
    if kind == _ARRAY:
        inner, count = _read_number(file, "I"), _read_number(file, "Q")
        if inner in _NUMBERS:
            file.seek(count * struct.calcsize(_NUMBERS[inner]), os.SEEK_CUR)
        else:
            for _ in range(count):
                _skip(file, inner)
    else:
        size = _read_number(file, "Q") if kind == _STRING else struct.calcsize(_NUMBERS[kind])
        file.seek(size, os.SEEK_CUR)
