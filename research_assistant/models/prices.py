"""The cost of a reply, from the table that genai-prices ships."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from langchain_core.messages import AIMessage

from research_assistant.models.model import Model

_PROPRIETARY = re.compile(r"gpt-(?!oss)|chatgpt|o\d|codex|claude|gemini|grok", re.IGNORECASE)
"""Models with closed weights: any server must buy them from their maker, so that price holds."""
_CACHE_WRITES = ("cache_creation", "ephemeral_5m_input_tokens")


def compute_cost(model: Model, reply: AIMessage) -> float | None:
    """A reply's cost in US dollars; None with no known price, or no count of tokens."""
    return compute_cost_at(model.name, model.url, reply, model.prices, embedded=model.embedded)


def compute_cost_at(
    name: str,
    url: str | None,
    reply: AIMessage,
    prices: Mapping[str, float] | None,
    *,
    embedded: bool,
) -> float | None:
    """The cost of a reply of this model at this address: as listed, or else at `prices`."""
    if not (used := reply.usage_metadata):
        return None
    listed = None if embedded else _compute_listed_cost(name, url, reply)
    if listed is not None or not prices:
        return listed
    return (used["input_tokens"] * prices["input"] + used["output_tokens"] * prices["output"]) / 1e6


def _compute_listed_cost(name: str, url: str | None, reply: AIMessage) -> float | None:
    used, metadata = reply.usage_metadata, reply.response_metadata
    provider = metadata.get("model_provider")
    if not used or provider == "ollama":
        return None
    details: dict[str, Any] = dict(used.get("input_token_details", {}))
    tier = metadata.get("service_tier")
    if tier in ("flex", "priority") or details.get("ephemeral_1h_input_tokens"):
        return None  # These are not billed at the usual rates.
    # A deployment or an alias has a name of the user's choosing; the reply names the real model.
    names = (metadata.get("model_name"), name, name.partition(":")[2])
    listings = (_find_listing(each, url, provider) for each in names if each)
    if (listing := next(filter(None, listings), None)) is None:
        return None
    from genai_prices import Usage, calc_price

    read = min(details.get("cache_read") or 0, used["input_tokens"])
    written = sum(details.get(kind) or 0 for kind in _CACHE_WRITES)
    usage = Usage(
        input_tokens=used["input_tokens"],
        cache_read_tokens=read,
        cache_write_tokens=min(written, used["input_tokens"] - read),
        output_tokens=used["output_tokens"],
    )
    return float(calc_price(usage, listing[0], provider_id=listing[1]).total_price) or None


def is_listed(name: str, url: str) -> bool:
    """Whether the model has a known price at this address."""
    return _find_listing(name, url, None) is not None


@lru_cache(maxsize=256)
def _find_listing(name: str, url: str | None, provider: str | None) -> tuple[str, str] | None:
    """Find a model and its seller in the price table: the one at this address, or its maker."""
    from genai_prices import Usage, calc_price

    places: list[dict[str, Any]] = [{"provider_api_url": url}] if url else []
    if provider and not url:
        places.append({"provider_id": provider})
    if not url or _PROPRIETARY.match(name):
        places.append({})
    for place in places:
        try:
            return name, calc_price(Usage(input_tokens=1), name, **place).provider.id
        except LookupError:
            continue
    return None
