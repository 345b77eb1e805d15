"""How many passages fit in a request, and the total usage of many answers."""

import math
from collections.abc import Iterable
from dataclasses import replace

from research_assistant.agents.context_window import BYTES_PER_TOKEN, measure
from research_assistant.agents.sending import NO_REPLY
from research_assistant.models.model import Model
from research_assistant.results import UNSEEN, Answer, Source, Usage

_MOST_BYTES = 60_000
_MOST_EMBEDDED_BYTES = 6000
"""The embedded model reads slowly, and answers worse from more text than this."""


def choose_budget(model: Model) -> int:
    """How many bytes of passages one request may show. The rest is for instructions and reply."""
    most = _MOST_EMBEDDED_BYTES if model.embedded else _MOST_BYTES
    return min(most, model.context_tokens * BYTES_PER_TOKEN // 2)


def count_bytes(source: Source) -> int:
    return measure(source.text + source.locator + source.title[:120])


def fit_sources(sources: Iterable[Source], max_bytes: int) -> list[Source]:
    """As many of the sources as fit, the first of them even if it has to be cut."""
    chosen: list[Source] = []
    for source in sources:
        size = count_bytes(source)
        if not chosen and size > max_bytes:
            return [replace(source, text=source.text[: len(source.text) * max_bytes // size])]
        if size <= max_bytes:
            chosen.append(source)
            max_bytes -= size
    return chosen


def sum_usage(answers: Iterable[Answer]) -> Usage:
    """The answers' usage, added up."""
    return add_usage(answer.usage for answer in answers)


def sum_spending(answers: Iterable[Answer], other: Usage | None = None) -> Usage:
    """All that was paid for to get the answers: their usage, and that of runs they replaced.

    Beside a paid model, the embedded one counts as free.
    """
    spent = [(is_embedded(a), u) for a in answers for u in (a.usage, a.origin.replaced_usage)]
    spent += [(False, other)] if other else []
    is_paid = any(usage.cost for _, usage in spent)
    return add_usage(replace(u, cost=u.cost or 0.0) if free and is_paid else u for free, u in spent)


def is_unfinished(answer: Answer) -> bool:
    """Whether a study asks again for it: it failed, or timed out as the server never replied."""
    silent = not answer.usage.requests or NO_REPLY in (answer.error or "")
    return answer.status == "error" or (answer.status == "timeout" and silent)


def is_embedded(answer: Answer) -> bool:
    return answer.model.startswith("local:")


def add_usage(usages: Iterable[Usage]) -> Usage:
    """The total. Those with no request do not make its cost unknown."""
    every = list(usages)
    used = [usage for usage in every if usage.requests or usage.cost]
    if not used and any(math.isnan(usage.tokens) for usage in every):
        return replace(UNSEEN, requests=0)
    priced = used and all(usage.cost is not None for usage in used)
    return Usage(
        requests=sum(usage.requests for usage in used),
        input_tokens=sum(usage.input_tokens for usage in used),
        output_tokens=sum(usage.output_tokens for usage in used),
        cost=sum(usage.cost or 0 for usage in used) if priced else None,
    )
