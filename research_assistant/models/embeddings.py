"""The embedding model that the `embeddings` setting names."""

import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from langchain_core.embeddings import Embeddings

from research_assistant.errors import ModelError, SettingsError, import_extra
from research_assistant.events import Listener
from research_assistant.models.http_clients import NO_KEY, OPENAI_URL, make_openai_clients
from research_assistant.models.providers import key_variable
from research_assistant.network import check_reachable, disable_telemetry
from research_assistant.redaction import find_secrets, redact

T = TypeVar("T")

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
_LOCAL_FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
_LOCAL_TOKENS = 512
_MODEL_FIELDS = ("model", "model_name", "model_id", "deployment", "dimensions")
_ADDRESS_FIELD = re.compile(r"(?:url|base|endpoint|host)$")
_ACCOUNT_FIELD = re.compile(r"api_?(?:key|token)|credentials|region|project")


class Embedder:
    """A LangChain `Embeddings` with a name, whose every failure is a `ModelError`."""

    def __init__(
        self,
        setting: Any,
        environment: Mapping[str, str],
        listener: Listener,
        secrets: Sequence[str] = (),
    ) -> None:
        self._secrets = [*find_secrets(environment), *secrets]
        if setting == "local":
            self._model: Embeddings = LocalEmbeddings(listener)
        elif isinstance(setting, str) and all(setting.partition(":")):
            self._model = _load_provider_model(setting, environment)
        elif hasattr(setting, "embed_documents") and hasattr(setting, "embed_query"):
            self._model = setting
        else:
            raise SettingsError(
                f'`embeddings` cannot be {setting!r}. Give "local", "provider:name" such as '
                '"openai:text-embedding-3-small", or a LangChain `Embeddings`.'
            )
        self.name = name_embeddings(setting)

    def check_offline(self, allow_hosts: Iterable[str]) -> None:
        check_embeddings_offline(self._model, allow_hosts)

    def understands(self, text: str) -> bool:
        """Whether the model can embed this text usefully. The local one knows only English."""
        if not isinstance(self._model, LocalEmbeddings):
            return True
        return len(re.findall("[A-Za-z]+", text)) > len(re.findall(r"[^\W\d\x00-\u024f]", text))

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        masked = [redact(text, self._secrets) for text in texts]
        vectors = self._call_model(lambda: self._model.embed_documents(masked))
        if len(vectors) != len(texts):
            raise ModelError(f"`{self.name}` gave {len(vectors)} vectors for {len(texts)} texts.")
        return vectors

    def embed_query(self, text: str) -> list[float]:
        return self._call_model(lambda: self._model.embed_query(redact(text, self._secrets)))

    def _call_model(self, embed: Callable[[], T]) -> T:
        try:
            return embed()
        except ModelError:
            raise
        except Exception as error:  # Each provider's client has errors of its own.
            cause = redact(f"{type(error).__name__}: {error}", self._secrets, error=True)[:300]
        raise ModelError(f"The embedding model `{self.name}` failed ({cause}).")


def check_embeddings_offline(model: Any, allow_hosts: Iterable[str]) -> None:
    """Refuse a model that sends text to another machine, unless its host is allowed.

    LangChain has no way to ask a model where it runs, so its fields are read: an address says
    where, and an account without an address means some hosted service.
    """
    fields = {name.lower(): value for name, value in getattr(model, "__dict__", {}).items()}
    for inner in fields.values():  # Such as the model behind `CacheBackedEmbeddings`.
        if isinstance(inner, Embeddings):
            check_embeddings_offline(inner, allow_hosts)
    named = (value for name, value in fields.items() if _ADDRESS_FIELD.search(name))
    urls = [str(value) for value in named if "://" in str(value)] or _find_usual_url(model, fields)
    for url in urls:
        check_reachable(url, allow_hosts, "the embedding model")
    if not urls and any(_ACCOUNT_FIELD.search(name) for name in fields):
        raise SettingsError(
            f"`offline` keeps your text from {type(model).__name__}, a hosted embedding model. Use "
            '`embeddings="local"`, or give the model its address and add that to `allow_hosts`.'
        )


def _find_usual_url(model: Any, fields: Mapping[str, Any]) -> list[str]:
    """Where a client connects when it is given no address, for those that may stay here."""
    if "openai_api_base" in fields:
        return [os.environ.get("OPENAI_BASE_URL") or OPENAI_URL]
    if "Ollama" in type(model).__name__:
        host = fields.get("base_url") or os.environ.get("OLLAMA_HOST") or "localhost"
        return [host if "://" in host else f"http://{host}"]
    return []


def name_embeddings(setting: Any) -> str:
    """What the `embeddings` setting is called in the index and in a stored study."""
    if isinstance(setting, str):
        return setting
    values = (getattr(setting, field, None) for field in _MODEL_FIELDS)
    return " ".join([type(setting).__name__, *(str(v) for v in values if isinstance(v, str | int))])


class LocalEmbeddings(Embeddings):
    """A small English model that runs here, on ONNX Runtime. It is downloaded on first use."""

    def __init__(self, listener: Listener) -> None:
        disable_telemetry()
        for module in ("onnxruntime", "tokenizers", "huggingface_hub"):
            import_extra(module, "semantic")
        self._listener = listener
        self._lock = threading.Lock()
        self._parts: tuple[Any, Any] | None = None

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        # One at a time: a quantised model's vector depends a little on the rest of its batch.
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        import numpy as np

        with self._lock:
            session, tokenizer = self._parts = self._parts or self._load()
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return list(session.run(None, inputs)[0][0].mean(axis=0).tolist())

    def _load(self) -> tuple[Any, Any]:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        from research_assistant.models.embedded.downloads import fetch_files

        model, vocabulary = fetch_files(LOCAL_MODEL, _LOCAL_FILES, "embeddings", self._listener)
        tokenizer = Tokenizer.from_file(str(vocabulary))
        tokenizer.truncation, tokenizer.padding = Truncation(_LOCAL_TOKENS), None
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # ONNX Runtime's idle threads would otherwise take the cores from the embedded chat model.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = ["CPUExecutionProvider"]
        session = onnxruntime.InferenceSession(str(model), options, providers=providers)
        return session, tokenizer.compile()


def _load_provider_model(name: str, environment: Mapping[str, str]) -> Embeddings:
    from langchain.embeddings import init_embeddings

    provider = name.partition(":")[0]
    options: dict[str, Any] = {}
    if key := environment.get(key_variable(provider, environment)):
        options["api_key"] = key
    if provider == "openai":
        url = environment.get("OPENAI_BASE_URL")
        if url:
            options = {"api_key": NO_KEY, "base_url": url} | options
        # LangChain's length check downloads a vocabulary, and sends ids that other servers refuse.
        options["check_embedding_ctx_length"] = False
        options |= make_openai_clients(url or OPENAI_URL)
    try:
        return init_embeddings(name, **options)
    except Exception as error:  # An unknown provider, a missing package, a missing key.
        cause = redact(" ".join(str(error).split()), find_secrets(environment), error=True)[:400]
        raise SettingsError(f"`embeddings` cannot be {name!r}: {cause}") from None
