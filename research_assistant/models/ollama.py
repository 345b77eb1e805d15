"""A check that a request fitted Ollama's context, as it silently drops what does not."""

import re
from collections.abc import Callable
from typing import Any

from research_assistant.models.failures import ContextOverflow
from research_assistant.models.truncation import walk_texts

CONTEXT_TOKENS = 16_384
"""The context to ask for. Ollama's usual default, 4,096, holds about one tool result."""
FINGERPRINT = "fp_ollama"
"""The `system_fingerprint` in replies from Ollama's OpenAI-compatible endpoint."""

_SMALLEST_CONTEXT = 2048
_MARGIN = 1.1
_TOKEN = re.compile(r"[A-Za-z]{1,8}|[^\w\s]{1,3}|\w|\n")


def check_fitted(name: str, sent: Any, running: Callable[[], Any]) -> None:
    """Raise `ContextOverflow` if the request that is being answered was too long.

    `running` gives the server's /api/ps, which has a model's real context once it is loaded.
    """
    texts = list(walk_texts(sent))
    # Prose takes about a token for four characters; figures and Chinese take far more.
    pieces = sum(len(_TOKEN.findall(text)) for text in texts)
    tokens = _MARGIN * max(pieces, sum(len(text) / 4 + 1 for text in texts))
    if tokens <= _SMALLEST_CONTEXT:
        return
    try:
        contexts = {model["name"].lower(): model["context_length"] for model in running()["models"]}
    except Exception:  # An older release, or a gateway in front of it, does not tell.
        return
    context = contexts.get(name.lower()) or contexts.get(f"{name.lower()}:latest")
    if context and tokens > context:
        raise ContextOverflow(
            f"Ollama gives `{name}` a context of {context:,} tokens. Start it with a larger "
            f'OLLAMA_CONTEXT_LENGTH, or use model="ollama:{name}" with `context_tokens`.',
            context_tokens=context,
        )
