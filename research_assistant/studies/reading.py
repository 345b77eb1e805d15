"""How many passages fit in a request, and the total usage, for extractions and reports."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from research_assistant.agents.context_window import BYTES_PER_TOKEN, measure
from research_assistant.models.model import Model
from research_assistant.results import Answer, Source, Usage

_MOST_BYTES = 60_000
_MOST_EMBEDDED_BYTES = 6000
"""The embedded model reads slowly, and loses its way in more."""


def reading_room(model: Model) -> int:
    """How many bytes of passages one request may show. The rest is for instructions and reply."""
    most = _MOST_EMBEDDED_BYTES if model.embedded else _MOST_BYTES
    return min(most, model.context_tokens * BYTES_PER_TOKEN // 2)


def size_of(source: Source) -> int:
    return measure(source.text + source.locator + source.title[:120])


def fitting(sources: Iterable[Source], room: int) -> list[Source]:
    """As many of the sources as fit, the first of them even if it has to be cut."""
    chosen: list[Source] = []
    for source in sources:
        if not chosen and size_of(source) > room:
            source = replace(source, text=source.text[: len(source.text) * room // size_of(source)])
            return [source]
        if size_of(source) <= room:
            chosen.append(source)
            room -= size_of(source)
    return chosen


def total_usage(answers: Sequence[Answer]) -> Usage:
    """The sum. A run that never reached the model has no price, and leaves the cost known."""
    used = [answer.usage for answer in answers if answer.usage.requests or answer.usage.cost]
    priced = used and all(usage.cost is not None for usage in used)
    return Usage(
        requests=sum(usage.requests for usage in used),
        input_tokens=sum(usage.input_tokens for usage in used),
        output_tokens=sum(usage.output_tokens for usage in used),
        cost=sum(usage.cost or 0 for usage in used) if priced else None,
    )
