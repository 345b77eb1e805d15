"""The entailment model: a small English classifier of whether one text follows from another.

It is a DeBERTa-v3, which llama.cpp cannot run, so NumPy runs it from its publisher's weights.
"""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from research_assistant.errors import ModelError, import_extra
from research_assistant.events import Listener
from research_assistant.models.embedded.downloads import fetch_files
from research_assistant.network import disable_telemetry

MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
FILES = ("config.json", "tokenizer.json", "model.safetensors")
_WORDS = "embeddings.word_embeddings.weight"

Array = NDArray[Any]


def load_entailment(listener: Listener, name: str = MODEL) -> "EntailmentModel":
    """The model, which is downloaded on first use."""
    disable_telemetry()
    for module in ("safetensors", "tokenizers"):
        import_extra(module, "local")
    files = fetch_files(name, FILES, "entailment", listener)
    try:
        return EntailmentModel(*files)
    except Exception as error:  # The readers of these files share no base class.
        raise ModelError(f"Can't load {name}: {error}. Delete {files[0].parent}.") from error


class EntailmentModel:
    """A DeBERTa-v3 sequence classifier. Threads may share it."""

    def __init__(self, config: Path, tokenizer: Path, weights: Path) -> None:
        from safetensors.numpy import load_file
        from tokenizers import Tokenizer

        self._config: Mapping[str, Any] = json.loads(config.read_bytes())
        words: Any = Tokenizer.from_file(str(tokenizer))
        words.truncation = words.padding = None
        self._tokenizer = words.compile()
        self._weights: dict[str, Array] = {
            name.removeprefix("deberta."): each if _WORDS in name else each.astype(np.float32)
            for name, each in load_file(weights).items()
        }
        places = self._normalise(self._weights["encoder.rel_embeddings.weight"], "encoder")
        self._places = {
            layer: [self._project(places, layer, part) for part in ("query", "key")]
            for layer in (f"encoder.layer.{n}" for n in range(self._config["num_hidden_layers"]))
        }

    def classify(self, premise: str, sentence: str) -> dict[str, float]:
        """The probability of each label, such as "entailment". Empty if the texts are too long."""
        ids = [*self._tokenizer.encode(premise).ids, *self._tokenizer.encode(sentence).ids[1:]]
        if len(ids) > self._config["max_position_embeddings"]:
            return {}
        states = self._normalise(self._weights[_WORDS][ids].astype(np.float32), "embeddings")
        distances = self._bucket_distances(len(ids))
        for layer in self._places:
            seen = self._apply(
                self._attend(states, layer, distances), f"{layer}.attention.output.dense"
            )
            states = self._normalise(states + seen, f"{layer}.attention.output")
            inner = _gelu(self._apply(states, f"{layer}.intermediate.dense"))
            states += self._apply(inner, f"{layer}.output.dense")
            states = self._normalise(states, f"{layer}.output")
        shares = _softmax(self._apply(_gelu(self._apply(states[0], "pooler.dense")), "classifier"))
        return {label: float(shares[int(n)]) for n, label in self._config["id2label"].items()}

    def _attend(self, states: Array, layer: str, distances: Array) -> Array:
        """Attention of word to word, of word to distance, and of distance to word."""
        query, key, value = (self._project(states, layer, p) for p in ("query", "key", "value"))
        low, high = distances.min(), distances.max() + 1
        by_query, by_key = (each[:, low:high].swapaxes(1, 2) for each in self._places[layer])
        rows = np.arange(len(states)) * (high - low) - low
        scores = query @ key.swapaxes(1, 2)
        scores += (query @ by_key).reshape(len(query), -1).take(rows[:, None] + distances, 1)
        scores += (key @ by_query).reshape(len(key), -1).take(rows[None, :] + distances, 1)
        mixed: Array = _softmax(scores / math.sqrt(3 * query.shape[-1])) @ value
        return mixed.swapaxes(0, 1).reshape(states.shape)

    def _bucket_distances(self, count: int) -> Array:
        """The bucket of each pair of words' distance: exact when near, logarithmic when far."""
        buckets, most = self._config["position_buckets"], self._config["max_position_embeddings"]
        near, apart = buckets // 2, np.subtract.outer(np.arange(count), np.arange(count))
        far = np.log(np.maximum(abs(apart), near) / near) / math.log((most - 1) / near)
        signed = np.where(
            abs(apart) <= near, apart, np.sign(apart) * np.ceil(far * (near - 1) + near)
        )
        return np.asarray(signed + buckets, int).clip(0, 2 * buckets - 1)

    def _project(self, states: Array, layer: str, part: str) -> Array:
        projected = self._apply(states, f"{layer}.attention.self.{part}_proj")
        heads = self._config["num_attention_heads"]
        return projected.reshape(len(states), heads, -1).swapaxes(0, 1)

    def _apply(self, states: Array, name: str) -> Array:
        result: Array = states @ self._weights[f"{name}.weight"].T
        result += self._weights[f"{name}.bias"]
        return result

    def _normalise(self, states: Array, name: str) -> Array:
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        spread = np.sqrt(states.var(-1, keepdims=True) + self._config["layer_norm_eps"])
        return np.asarray((states - states.mean(-1, keepdims=True)) / spread * scale + shift)


def _gelu(x: Array) -> Array:
    """The usual approximation, as NumPy has no error function."""
    return np.asarray(0.5 * x * (1 + np.tanh(x * (0.7978845608 + 0.0356774081 * x * x))))


def _softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))
