"""A DeBERTa-v3 of seeded random weights, small enough to make in a test."""

import json

import numpy as np
from safetensors.numpy import save_file

CONFIG = {
    "model_type": "deberta-v2",
    "vocab_size": 6,
    "hidden_size": 8,
    "pooler_hidden_size": 8,
    "intermediate_size": 8,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "max_position_embeddings": 32,
    "position_buckets": 8,
    "layer_norm_eps": 1e-7,
    "relative_attention": True,
    "share_att_key": True,
    "position_biased_input": False,
    "pos_att_type": ["p2c", "c2p"],
    "norm_rel_ebd": "layer_norm",
    "id2label": {"0": "entailment", "1": "neutral", "2": "contradiction"},
}


def write_model(folder):
    """Write the configuration and the weights."""
    shapes = {
        "deberta.embeddings.word_embeddings.weight": (6, 8),
        "deberta.encoder.rel_embeddings.weight": (16, 8),
        "classifier.weight": (3, 8),
        "classifier.bias": (3,),
    }
    linear, norms = ["pooler.dense"], ["deberta.embeddings", "deberta.encoder"]
    for layer in ("deberta.encoder.layer.0", "deberta.encoder.layer.1"):
        outputs = [f"{layer}.attention.output", f"{layer}.output"]
        linear += [f"{layer}.attention.self.{part}_proj" for part in ("query", "key", "value")]
        linear += [f"{name}.dense" for name in (*outputs, f"{layer}.intermediate")]
        norms += outputs
    shapes |= {f"{name}.weight": (8, 8) for name in linear} | {f"{n}.bias": (8,) for n in linear}
    shapes |= {f"{name}.LayerNorm.{part}": (8,) for name in norms for part in ("weight", "bias")}
    draw = np.random.RandomState(0).normal
    weights = {
        name: draw(name.endswith("Norm.weight"), 0.4, shape).astype(np.float16)
        for name, shape in shapes.items()
    }
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(CONFIG))
