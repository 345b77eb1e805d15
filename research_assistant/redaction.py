"""Keeping keys out of what is shown and stored."""

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_SURELY_A_KEY = re.compile(r"API_?KEY$")
_PERHAPS_A_KEY = re.compile(r"(_KEY|TOKEN|SECRET|PASSWORD)$")
_RANDOM_LOOKING = re.compile(r"(?=.*\d)[^/]|\S{24}")
_MIN_SECRET_CHARS = 8


def find_secrets(environment: Mapping[str, str]) -> list[str]:
    """Find the values that look like secrets. A PARTITION_KEY of "customer_id" does not."""
    return [
        value
        for name, value in environment.items()
        if _SURELY_A_KEY.search(name)
        or (_PERHAPS_A_KEY.search(name) and _RANDOM_LOOKING.match(value))
    ]


def is_distinctive(secret: str) -> bool:
    """Whether a secret is too long to be an ordinary word or number."""
    ordinary = secret.isalpha() or secret.isdigit()
    return len(secret) >= _MIN_SECRET_CHARS * (2 if ordinary else 1)


def redact(text: str, secrets: Iterable[str], *, error: bool = False) -> str:
    """Replace each secret with ***. Call it before truncating, as half a key is not recognised.

    A secret such as "ollama" or "12345678" is an ordinary word or number too. It is masked only
    in a server's `error`, which often quotes what was refused, and only as a whole word.
    """
    for secret in sorted(filter(None, map(str.strip, secrets)), key=len, reverse=True):
        if is_distinctive(secret):
            text = text.replace(secret, "***")
        elif error:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
    return text


def redact_all(value: Any, secrets: Sequence[str]) -> Any:
    """The value with every text in it redacted, however deep in dataclasses and collections."""
    if not secrets:
        return value
    if isinstance(value, str):
        return redact(value, secrets)
    if type(value) in (tuple, list):
        return type(value)(redact_all(item, secrets) for item in value)
    if isinstance(value, dict):
        return {name: redact_all(item, secrets) for name, item in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(value, **redact_all(vars(value), secrets))
    return value
