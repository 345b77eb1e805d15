"""A reranker: a small English cross-encoder that scores how well a text answers a question.

It is six layers of BERT, run in NumPy from the published weights, so it needs no deep-learning
library.
"""

import threading
from collections.abc import Sequence
from functools import cache
from typing import Any

from research_assistant.errors import import_extra
from research_assistant.events import Listener

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"

_FILES = ("model.safetensors", "tokenizer.json")
_LAYERS, _HEADS = 6, 12
_MOST_TOKENS = 192
_LOADING = threading.Lock()


class Reranker:
    """The cross-encoder. A text that scores above 0 probably answers; below -8 it is off topic."""

    def __init__(self, weights_file: str, tokenizer_file: str) -> None:
        tokenizers = import_extra("tokenizers", "local")
        self._weights = import_extra("safetensors.numpy", "local").load_file(weights_file)
        tokenizer = tokenizers.Tokenizer.from_file(tokenizer_file)
        tokenizer.truncation, tokenizer.padding = tokenizers.Truncation(_MOST_TOKENS), None
        self._tokenizer = tokenizer.compile()

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        return [self._score_pair(query, text) for text in texts]

    def _score_pair(self, query: str, text: str) -> float:
        import numpy as np

        tokens, weights = self._tokenizer.encode((query, text)), self._weights
        state = (
            weights["bert.embeddings.word_embeddings.weight"][tokens.ids]
            + weights["bert.embeddings.position_embeddings.weight"][: len(tokens.ids)]
            + weights["bert.embeddings.token_type_embeddings.weight"][tokens.type_ids]
        )
        state = self._normalise(state, "bert.embeddings")
        for layer in (f"bert.encoder.layer.{number}" for number in range(_LAYERS)):
            attended = self._attend(state, f"{layer}.attention.self")
            state = state + self._project(attended, f"{layer}.attention.output.dense")
            state = self._normalise(state, f"{layer}.attention.output")
            wide = self._project(state, f"{layer}.intermediate.dense")
            wide *= 0.5 + 0.5 * np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide))  # GELU
            state = state + self._project(wide, f"{layer}.output.dense")
            state = self._normalise(state, f"{layer}.output")
        pooled = np.tanh(self._project(state[0], "bert.pooler.dense"))
        return float(self._project(pooled, "classifier")[0])

    def _attend(self, state: Any, name: str) -> Any:
        import numpy as np

        query, key, value = (
            self._project(state, f"{name}.{part}").reshape(len(state), _HEADS, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        logits = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
        shares = np.exp(logits - logits.max(axis=-1, keepdims=True))
        shares /= shares.sum(axis=-1, keepdims=True)
        return (shares @ value).swapaxes(0, 1).reshape(state.shape)

    def _project(self, state: Any, name: str) -> Any:
        return state @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalise(self, state: Any, name: str) -> Any:
        centred = state - state.mean(axis=-1, keepdims=True)
        scaled = centred / ((centred * centred).mean(axis=-1, keepdims=True) + 1e-12) ** 0.5
        weights = self._weights
        return scaled * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]


def load_reranker(listener: Listener) -> Reranker:
    """The reranker, which is downloaded on first use. `ModelError` if it cannot be."""
    from research_assistant.models.embedded.downloads import fetch_files

    with _LOADING:
        return _open(*map(str, fetch_files(MODEL, _FILES, "rerankers", listener)))


_open = cache(Reranker)
