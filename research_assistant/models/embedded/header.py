"""Read a model's architecture, and its context's length and size, from its GGUF header.

`gguf.GGUFReader` would first spend seconds on the vocabulary, at every start.
"""

import os
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from research_assistant.errors import ModelError

_STRING, _ARRAY = 8, 9
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_LONGEST_KEY = 65535
_SIZES = (
    *("context_length", "block_count", "embedding_length", "attention.head_count"),
    *("attention.head_count_kv", "attention.key_length", "attention.value_length"),
)


@dataclass(frozen=True)
class Header:
    """What a GGUF file says of its model."""

    architecture: str
    context_tokens: int
    """The number of tokens that it was trained to attend to."""
    token_bytes: int
    """The memory that each token of a context takes, if every layer attends to all of them."""


def read_header(path: Path) -> Header:
    try:
        with path.open("rb") as file:
            return _parse_header(file)
    except (OSError, ValueError, KeyError, OverflowError, struct.error) as error:
        raise ModelError(
            f"{path} can't be read as a GGUF model ({error}). Replace it with a whole copy."
        ) from error


def _parse_header(file: BinaryIO) -> Header:
    if file.read(4) != b"GGUF":
        raise ValueError("it starts with something else")
    _version, _tensors, entries = struct.unpack("<IQQ", file.read(20))
    architecture, sizes = "", {}
    for _ in range(entries):
        key = file.read(min(_read_number(file, "Q"), _LONGEST_KEY)).decode(errors="replace")
        owner, _dot, name = key.partition(".")
        if architecture and owner == "tokenizer":
            break
        if (kind := _read_number(file, "I")) in _NUMBERS and name in _SIZES:
            sizes[name] = _read_number(file, _NUMBERS[kind])
            architecture = owner if name == "context_length" else architecture
        else:
            _skip(file, kind)
    if not architecture:
        raise ValueError("it states no context length")
    return Header(architecture, sizes["context_length"], _measure_token(sizes))


def _measure_token(sizes: dict[str, int]) -> int:
    """The bytes of one token's keys and values, which llama.cpp keeps as 16-bit numbers."""
    heads = sizes.get("attention.head_count") or 1
    usual = sizes.get("embedding_length", 0) // heads
    width = sizes.get("attention.key_length", usual) + sizes.get("attention.value_length", usual)
    return 2 * width * sizes.get("attention.head_count_kv", heads) * sizes.get("block_count", 1)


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
