"""Converting a llama-like model's safetensors and tokenizer to a quantised GGUF file."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from research_assistant.errors import import_extra
from research_assistant.events import Listener, Progress
from research_assistant.models.embedded.families import FAMILIES

QUANTS = ("Q8_0", "Q4_0")
DESCRIPTION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
OPTIONAL_FILES = ("chat_template.jinja",)
_BLOCK = 32
# llama.cpp has its text splitters built in, and a file picks one by name.
_SPLITTERS = {("ByteLevel",): "gpt-2", ("Digits", "ByteLevel"): "smollm"}


@dataclass(frozen=True)
class _Tensor:
    """One tensor to convert: where it is stored, and its name and shape."""

    shard: Path
    source: str
    name: str
    shape: tuple[int, ...]


class Converter:
    """One model's converter. It checks the small files first, so a refusal costs no big download.

    Raises ValueError with the reason why the model can't be converted.
    """

    def __init__(self, files: Mapping[str, Path], quant: str) -> None:
        self._gguf = import_extra("gguf", "local")
        self._safetensors = import_extra("safetensors", "local")
        import_extra("ml_dtypes", "local")  # Importing it teaches numpy bfloat16.
        self._quant = quant
        self._config = json.loads(files["config.json"].read_bytes())
        self._architecture = self._config.get("model_type")
        if self._architecture not in FAMILIES:
            raise ValueError(
                f"its architecture is {self._architecture}, and only {', '.join(FAMILIES)} can be "
                "converted"
            )
        family = FAMILIES[self._architecture]
        for name, value in family.assumes.items():
            if self._config.get(name, value) != value:
                raise ValueError(f"its {name} is not {value}")
        self._scales = {name: float(self._config[key]) for name, key in family.scales.items()}
        self._rope = self._config.get("rope_scaling") or self._config.get("rope_parameters") or {}
        if self._rope.get("rope_type", self._rope.get("type", "default")) != "default":
            raise ValueError("it scales its rotary positions")
        self._heads = self._config["num_attention_heads"]
        self._key_heads = self._config.get("num_key_value_heads") or self._heads
        self._tokenizer = Tokenizer(files, family.splitter)

    def write(self, shards: Sequence[Path], target: Path, task: str, listener: Listener) -> None:
        """Write `target`, which appears only once it is whole."""
        partial = target.with_suffix(".partial")
        try:
            with closing(self._gguf.GGUFWriter(partial, self._architecture)) as writer:
                self._describe(writer)
                self._write_tensors(writer, list(self._list_tensors(shards)), task, listener)
            partial.replace(target)
        except self._safetensors.SafetensorError as error:
            raise ValueError(f"its weights are damaged ({error})") from error
        finally:
            partial.unlink(missing_ok=True)

    def _describe(self, writer: Any) -> None:
        config = self._config
        head_size = config.get("head_dim") or config["hidden_size"] // self._heads
        writer.add_file_type(self._gguf.LlamaFileType[f"MOSTLY_{self._quant}"])
        writer.add_quantization_version(self._gguf.GGML_QUANT_VERSION)
        writer.add_context_length(config["max_position_embeddings"])
        writer.add_embedding_length(config["hidden_size"])
        writer.add_feed_forward_length(config["intermediate_size"])
        writer.add_block_count(config["num_hidden_layers"])
        writer.add_head_count(self._heads)
        writer.add_head_count_kv(self._key_heads)
        writer.add_key_length(head_size)
        writer.add_value_length(head_size)
        writer.add_rope_dimension_count(head_size)
        theta = self._rope.get("rope_theta", config.get("rope_theta", 1e4))
        writer.add_rope_freq_base(float(theta))
        writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
        writer.add_vocab_size(config["vocab_size"])
        for name, value in self._scales.items():
            getattr(writer, f"add_{name}")(value)
        self._tokenizer.write(writer, config["vocab_size"])

    def _list_tensors(self, shards: Sequence[Path]) -> Iterator[_Tensor]:
        layers = self._config["num_hidden_layers"]
        names = self._gguf.get_tensor_name_map(self._gguf.MODEL_ARCH.LLAMA, layers)
        for shard in shards:
            with self._safetensors.safe_open(shard, "numpy") as file:
                for source in sorted(file.keys()):
                    if source.endswith("rotary_emb.inv_freq"):
                        continue  # llama.cpp computes these itself.
                    name = names.get_name(source, try_suffixes=(".weight", ".bias"))
                    if name is None:
                        raise ValueError(f"llama has no place for its tensor {source}")
                    yield _Tensor(shard, source, name, tuple(file.get_slice(source).get_shape()))

    def _write_tensors(
        self, writer: Any, tensors: list[_Tensor], task: str, listener: Listener
    ) -> None:
        import numpy as np

        for tensor in tensors:
            kind = self._choose_type(tensor)
            size = int(np.prod(self._gguf.quant_shape_to_byte_shape(tensor.shape, kind)))
            writer.add_tensor_info(tensor.name, tensor.shape, np.dtype("float32"), size, kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        done, total = 0, len(tensors)
        try:
            for tensor in tensors:
                listener(Progress(task=task, done=done, total=total, unit="tensors"))
                data = self._gguf.quantize(self._load(tensor), self._choose_type(tensor))
                writer.write_tensor_data(data)
                done += 1
        finally:
            listener(Progress(task=task, done=done, total=total, unit="tensors", finished=True))

    def _choose_type(self, tensor: _Tensor) -> Any:
        kinds = self._gguf.GGMLQuantizationType
        if len(tensor.shape) == 1 or tensor.shape[-1] % _BLOCK:
            return kinds.F32
        # The embedding and output tables stay at 8 bits, as their errors directly change the token.
        return kinds[self._quant] if tensor.name.startswith("blk.") else kinds.Q8_0

    def _load(self, tensor: _Tensor) -> Any:
        # Opened anew each time, so that pages already read don't stay mapped.
        with self._safetensors.safe_open(tensor.shard, "numpy") as file:
            values = file.get_tensor(tensor.source).astype("float32")
        heads = {"attn_q": self._heads, "attn_k": self._key_heads}.get(tensor.name.split(".")[-2])
        if heads is None:
            return values
        # Hugging Face rotates a head's first half with its second; llama.cpp rotates neighbours.
        halves = values.reshape(heads, 2, -1, *values.shape[1:])
        return halves.swapaxes(1, 2).reshape(values.shape)


class Tokenizer:
    """A byte-level BPE tokenizer. Raises ValueError for one that llama.cpp would get wrong."""

    def __init__(self, files: Mapping[str, Path], splitter: str | None) -> None:
        self._data = json.loads(files["tokenizer.json"].read_bytes())
        self._settings = json.loads(files["tokenizer_config.json"].read_bytes())
        outer = self._data.get("pre_tokenizer") or {}
        steps = tuple(step.get("type") for step in outer.get("pretokenizers", [outer]))
        self._splitter = splitter or _SPLITTERS.get(steps)
        is_bpe = self._data["model"].get("type") == "BPE"
        if not is_bpe or self._data.get("normalizer") or not self._splitter:
            raise ValueError("its tokenizer is not of the SmolLM or GPT-2 kind")
        self._template = self._settings.get("chat_template")
        if "chat_template.jinja" in files:
            self._template = files["chat_template.jinja"].read_text(encoding="utf-8")
        if not self._template:
            raise ValueError("it has no chat template, so it is not a chat model")

    def write(self, writer: Any, size: int) -> None:
        """Add the tokenizer to a GGUF writer, padded to the model's `size` tokens."""
        tokens, kinds = self._build_vocabulary(size)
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

    def _build_vocabulary(self, size: int) -> tuple[list[str], list[int]]:
        kind = import_extra("gguf", "local").TokenType
        tokens = [f"[PAD{index}]" for index in range(size)]
        kinds = [kind.UNUSED] * size
        for text, index in self._data["model"]["vocab"].items():
            tokens[index], kinds[index] = text, kind.NORMAL
        for added in self._data.get("added_tokens", []):
            tokens[added["id"]] = added["content"]
            kinds[added["id"]] = kind.CONTROL if added["special"] else kind.USER_DEFINED
        return tokens, kinds
