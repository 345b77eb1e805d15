"""What a reply cost, from the table that genai-prices ships."""

from functools import lru_cache

from langchain_core.messages import AIMessage

from research_assistant.models.model import Model


def price(model: Model, reply: AIMessage) -> float | None:
    """In US dollars; None when the model has no known price or the server counted no tokens."""
    used = reply.usage_metadata
    if model.embedded or not used:
        return None
    # A deployment or an alias has a name of the user's choosing; the reply names the real model.
    names = (reply.response_metadata.get("model_name"), model.name, model.name.partition(":")[2])
    name = next((name for name in names if name and _is_priced(name)), None)
    if name is None:
        return None
    from genai_prices import Usage, calc_price

    cached = min(used.get("input_token_details", {}).get("cache_read") or 0, used["input_tokens"])
    usage = Usage(
        input_tokens=used["input_tokens"],
        cache_read_tokens=cached,
        output_tokens=used["output_tokens"],
    )
    return float(calc_price(usage, name).total_price) or None


@lru_cache(maxsize=256)
def _is_priced(name: str) -> bool:
    from genai_prices import Usage, calc_price

    try:
        calc_price(Usage(input_tokens=1), name)
    except LookupError:
        return False
    return True
