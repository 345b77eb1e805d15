"""Keeping keys out of what is shown and stored."""

import re
from collections.abc import Iterable, Mapping

_SURELY_A_KEY = re.compile(r"API_?KEY$")
_PERHAPS_A_KEY = re.compile(r"(_KEY|TOKEN|SECRET|PASSWORD)$")
_RANDOM_LOOKING = re.compile(r"(?=.*\d)[^/]|\S{24}")
_SHORTEST = 8


def secrets_in(environment: Mapping[str, str]) -> list[str]:
    """A PARTITION_KEY of "customer_id" is none, and must stay in a text."""
    return [
        value
        for name, value in environment.items()
        if _SURELY_A_KEY.search(name)
        or (_PERHAPS_A_KEY.search(name) and _RANDOM_LOOKING.match(value))
    ]


def redact(text: str, secrets: Iterable[str]) -> str:
    """A stand-in such as "ollama" or "12345678" is an ordinary word or number too, and stays."""
    for secret in secrets:
        ordinary = secret.isalpha() or secret.isdigit()
        if len(secret) >= _SHORTEST * (2 if ordinary else 1):
            text = text.replace(secret, "***")
    return text
