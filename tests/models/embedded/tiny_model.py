"""A llama model with random weights, small enough to convert and serve in a moment."""

import json

import ml_dtypes
import numpy as np
from safetensors.numpy import save

WIDTH, HEADS, KEY_HEADS, VOCABULARY, CONTEXT = 64, 4, 2, 264, 512
_KEYS = WIDTH // HEADS * KEY_HEADS
SHAPES = {
    "model.embed_tokens": (VOCABULARY, WIDTH),
    "model.norm": (WIDTH,),
    "model.layers.0.input_layernorm": (WIDTH,),
    "model.layers.0.post_attention_layernorm": (WIDTH,),
    "model.layers.0.self_attn.q_proj": (WIDTH, WIDTH),
    "model.layers.0.self_attn.k_proj": (_KEYS, WIDTH),
    "model.layers.0.self_attn.v_proj": (_KEYS, WIDTH),
    "model.layers.0.self_attn.o_proj": (WIDTH, WIDTH),
    "model.layers.0.mlp.gate_proj": (96, WIDTH),
    "model.layers.0.mlp.up_proj": (96, WIDTH),
    "model.layers.0.mlp.down_proj": (WIDTH, 96),
}
GRANITE = {
    "model_type": "granite",
    "attention_multiplier": 0.25,
    "embedding_multiplier": 12,
    "residual_multiplier": 0.5,
    "logits_scaling": 8,
}
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def tensors():
    random = np.random.default_rng(0)
    return {
        f"{name}.weight": random.normal(0, 0.1, shape).astype(ml_dtypes.bfloat16)
        for name, shape in SHAPES.items()
    }


def tokenizer():
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [*map(chr, [*printable, *range(256, 512 - len(printable))]), "th"]
    return {
        "model": {
            "type": "BPE",
            "vocab": {token: index for index, token in enumerate(tokens)},
            "merges": [["t", "h"]],
        },
        "added_tokens": [
            {"id": 257, "content": "<|im_start|>", "special": True},
            {"id": 258, "content": "<|im_end|>", "special": True},
        ],
        "pre_tokenizer": {"type": "ByteLevel"},
    }


def repository(**changes):
    """The model's files by name, in two shards, with `changes` made to its configuration."""
    config = {
        "model_type": "llama",
        "hidden_size": WIDTH,
        "intermediate_size": 96,
        "num_hidden_layers": 1,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KEY_HEADS,
        "max_position_embeddings": CONTEXT,
        "rms_norm_eps": 1e-5,
        "vocab_size": VOCABULARY,
    }
    settings = {"bos_token": "<|im_start|>", "eos_token": "<|im_end|>", "chat_template": TEMPLATE}
    items = list(tensors().items())
    return {
        "config.json": json.dumps(config | changes).encode(),
        "tokenizer.json": json.dumps(tokenizer()).encode(),
        "tokenizer_config.json": json.dumps(settings).encode(),
        "model-00001-of-00002.safetensors": save(dict(items[:5])),
        "model-00002-of-00002.safetensors": save(dict(items[5:])),
    }
