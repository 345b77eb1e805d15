"""Sending a request: within the deadline, again after a passing fault, and shorter if need be."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from research_assistant import waiting
from research_assistant.agents.billing import bill_unused
from research_assistant.agents.decisions import Decision, get_first
from research_assistant.agents.request import Request
from research_assistant.agents.token_stream import TokenStream
from research_assistant.agents.turn import Turn
from research_assistant.models.failures import ContextOverflow, ServerFailure, call_with_retries
from research_assistant.models.unused import collect_unused

NO_REPLY = "Most of it went on waiting for the model's server."
"""In the error of a timeout that looks like an outage, which a study runs again."""

Invoke = Callable[[dict[str, Any], list[BaseCallbackHandler]], Decision]
"""Runs the pipeline once, with the prompt's variables and these further callbacks."""


def send(invoke: Invoke, request: Request, turn: Turn) -> Decision:
    """Get the model's reply. Others that were paid for on the way are added to the turn's bill."""
    reply = None
    with collect_unused() as unused:
        try:
            decision = _send_until_it_fits(invoke, request, turn)
            reply = get_first(decision).reply
            return decision
        finally:
            bill_unused(turn, turn.model, unused, reply)


def _send_until_it_fits(invoke: Invoke, request: Request, turn: Turn) -> Decision:
    """After an overflow, the prompt is cut by a third, or more if the real context is known."""
    budget, began = request.budget.bytes, time.monotonic()
    variables, sent = request.fit_variables(budget)
    while True:
        try:
            attempt = partial(_try_once, partial(invoke, variables), request, turn)
            decision = call_with_retries(attempt, turn.model, turn.deadline, request.style.channel)
            request.budget.lower_to(budget)
            return decision
        except waiting.Expired as expired:
            silent = time.monotonic() - began > turn.seconds / 2 and not turn.model.embedded
            raise waiting.Expired(f"{NO_REPLY if silent else ''} {expired}".strip()) from None
        except ContextOverflow as overflow:
            budget = sent * 2 // 3
            if overflow.context_tokens:
                budget = min(budget, request.budget.compute_for(overflow.context_tokens))
            variables, shorter = request.fit_variables(budget)
            if shorter >= sent:
                raise ServerFailure(
                    "The question and its steps do not fit the model's context, even with "
                    f"every result shortened. Ask for less at once. It said: {overflow}"
                ) from None
            sent = shorter


def _try_once(invoke: Callable[..., Decision], request: Request, turn: Turn) -> Decision:
    """Run the pipeline on a thread, so that the deadline or an interrupt can end the wait."""
    if not request.streaming:
        return waiting.finish(waiting.start(partial(invoke, []), turn.deadline), turn.deadline)
    tokens, answer = TokenStream(request.style, turn.listener), None
    try:
        running = waiting.start(partial(invoke, [tokens]), turn.deadline)
        decision = waiting.finish(running, turn.deadline, tokens.tick)
        answer = None if isinstance(decision, list) else decision.log
        return decision
    finally:
        turn.has_streamed = tokens.close(answer)
