"""Sending a request: within the deadline, again after a passing fault, and with less if need be."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from research_assistant import waiting
from research_assistant.agents.billing import bill_unused
from research_assistant.agents.decisions import Decision, get_first
from research_assistant.agents.pictures import SentPictures, leave_out
from research_assistant.agents.request import Request
from research_assistant.agents.token_stream import TokenStream
from research_assistant.agents.turn import Turn
from research_assistant.errors import ModelError
from research_assistant.events import Notice
from research_assistant.models.failures import (
    ContextOverflow,
    ServerFailure,
    call_with_retries,
    describe_error,
    find_status,
    is_overflow,
    quote_error,
)
from research_assistant.models.unused import collect_unused
from research_assistant.models.vision import Vision

NO_REPLY = "Most of it went on waiting for the model's server."
"""In the error of a timeout that looks like an outage, which a study runs again."""

Invoke = Callable[[dict[str, Any], list[BaseCallbackHandler]], Decision]
"""Runs the pipeline once, with the prompt's variables and these further callbacks."""

_ABOUT_PICTURES = re.compile(r"image|vision|multi.?modal|content (part|type)|concatenate", re.I)
"""In the errors of servers, such as llama.cpp's, that report a picture as a fault of their own."""


class _PicturesRefused(ModelError):
    """The signal that a request with pictures was refused, perhaps because of them."""

    def __init__(self, error: Exception) -> None:
        self.error = error


def send(invoke: Invoke, request: Request, turn: Turn) -> Decision:
    """Get the model's reply. Others that were paid for on the way are added to the turn's bill."""
    reply = None
    with collect_unused() as unused:
        try:
            if turn.model.vision and any(round_.pictures for round_ in request.rounds):
                decision = _send_with_pictures(invoke, request, turn, turn.model.vision)
            else:
                decision = _send_until_it_fits(invoke, request, turn)
            reply = get_first(decision).reply
            return decision
        finally:
            bill_unused(turn, turn.model, unused, reply)


def _send_with_pictures(invoke: Invoke, request: Request, turn: Turn, vision: Vision) -> Decision:
    """Servers word a refusal in many ways, so the pictures are blamed only if fewer then pass."""
    rounds = [
        replace(
            r, pictures=leave_out(r.pictures, "refused", lambda p: p.source.number in turn.refused)
        )
        for r in request.rounds[:-1]
    ]
    rounds.append(request.rounds[-1])
    request = replace(request, rounds=rounds, most_pictures=vision.most_pictures)
    sent, complaint = SentPictures(), ""
    while True:
        try:
            decision = _send_until_it_fits(partial(_invoke_noting, invoke, sent), request, turn)
            break
        except _PicturesRefused as refusal:
            complaint = quote_error(refusal.error, turn.model)
            if not request.most_pictures:  # They are not ours: a user's prompt has them.
                raise ServerFailure(f"{turn.model.place} failed: {complaint}.") from None
            several = min(len(sent.uris), request.most_pictures) > 1
            request = replace(request, most_pictures=1 if several else 0)
    if complaint:
        vision.learn(request.most_pictures)
    vision.is_confirmed |= bool(sent.uris)
    pictures = [picture for round_ in request.rounds for picture in round_.pictures]
    turn.seen |= {each.source.number for each in pictures if each.rendering.uri in sent.uris}
    unseen = [each for each in request.rounds[-1].pictures if each.rendering.uri not in sent.uris]
    if not request.most_pictures:
        turn.refused |= {each.source.number for each in unseen}
    if unseen:
        why = "The request had no room for it, or its prompt takes only text."
        why = f"{turn.model.place} refused it: {complaint}." if complaint else why
        names = "; ".join(dict.fromkeys(each.name for each in unseen))
        vision.listener(Notice(f"`{turn.model.name}` has not seen the picture of {names}. {why}"))
    return decision


def _invoke_noting(
    invoke: Invoke, sent: SentPictures, variables: dict[str, Any], handlers: list[Any]
) -> Decision:
    sent.uris.clear()
    try:
        return invoke(variables, [*handlers, sent])
    except Exception as error:
        status, said = find_status(error), describe_error(error)
        is_named = status in (None, 500, 501) and _ABOUT_PICTURES.search(said)
        is_refusal = (is_named or status in (400, 404, 415, 422)) and not is_overflow(error)
        if sent.uris and (is_refusal or status == 413):
            raise _PicturesRefused(error) from None
        raise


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
