"""The families of llama-like models that can be converted, and how each differs."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Family:
    """The ways in which one family of models differs from llama."""

    splitter: str | None = None
    """llama.cpp's name for its pre-tokenizer, where the tokenizer's own file does not tell."""
    scales: Mapping[str, str] = field(default_factory=dict)
    """Constants that llama lacks: each one's name in GGUF, and in config.json."""
    assumes: Mapping[str, object] = field(default_factory=dict)
    """Values in config.json that llama.cpp takes for granted."""
    system_flags: str = ""
    """Switches that its chat template reads from the system message, and then removes."""


FAMILIES = {
    "llama": Family(),
    # Without /system_override the template starts with the date, so cached prompts expire daily.
    "smollm3": Family(
        splitter="smaug-bpe",
        assumes={"no_rope_layer_interval": 4},
        system_flags=" /no_think /system_override",
    ),
    "granite": Family(
        splitter="refact",
        scales={
            "attention_scale": "attention_multiplier",
            "embedding_scale": "embedding_multiplier",
            "residual_scale": "residual_multiplier",
            "logit_scale": "logits_scaling",
        },
    ),
}
"""By `model_type` in config.json, which for these is also the architecture's name in GGUF."""
