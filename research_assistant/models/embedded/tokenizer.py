"""Carry a Hugging Face tokenizer over into a GGUF file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from research_assistant.errors import import_extra

# llama.cpp has its text splitters built in, and a file picks one by name.
_SPLITTERS = {("ByteLevel",): "gpt-2", ("Digits", "ByteLevel"): "smollm"}


class Tokenizer:
    """A byte-level BPE tokenizer. Raises ValueError for one that llama.cpp would get wrong."""

    def __init__(self, files: Mapping[str, Path], splitter: str | None) -> None:
        self._data = json.loads(files["tokenizer.json"].read_bytes())
        self._settings = json.loads(files["tokenizer_config.json"].read_bytes())
        self._splitter = _splitter(self._data, splitter)
        self._template = self._settings.get("chat_template")
        if "chat_template.jinja" in files:
            self._template = files["chat_template.jinja"].read_text(encoding="utf-8")
        if not self._template:
            raise ValueError("it has no chat template, so it is not a chat model")

    def write(self, writer: Any, size: int) -> None:
        """Add the tokenizer to a GGUF writer, padded to the model's `size` tokens."""
        tokens, kinds = self._vocabulary(size)
        merges = self._data["model"]["merges"]
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self._splitter)
        writer.add_token_list(tokens)
        writer.add_token_types(kinds)
        writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
        writer.add_add_bos_token(bool(self._settings.get("add_bos_token")))
        writer.add_chat_template(self._template)
        for role in ("bos", "eos", "unk", "pad"):
            token = self._settings.get(f"{role}_token")
            if token:
                text = token if isinstance(token, str) else token["content"]
                getattr(writer, f"add_{role}_token_id")(tokens.index(text))

    def _vocabulary(self, size: int) -> tuple[list[str], list[int]]:
        kind = import_extra("gguf", "local").TokenType
        tokens = [f"[PAD{index}]" for index in range(size)]
        kinds = [kind.UNUSED] * size
        for text, index in self._data["model"]["vocab"].items():
            tokens[index], kinds[index] = text, kind.NORMAL
        for added in self._data.get("added_tokens", []):
            tokens[added["id"]] = added["content"]
            kinds[added["id"]] = kind.CONTROL if added["special"] else kind.USER_DEFINED
        return tokens, kinds


def _splitter(data: Mapping[str, Any], known: str | None) -> str:
    outer = data.get("pre_tokenizer") or {}
    steps = tuple(step.get("type") for step in outer.get("pretokenizers", [outer]))
    splitter = known or _SPLITTERS.get(steps)
    if data["model"].get("type") != "BPE" or data.get("normalizer") or not splitter:
        raise ValueError("its tokenizer is not of the SmolLM or GPT-2 kind")
    return splitter
