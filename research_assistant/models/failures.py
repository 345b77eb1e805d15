"""Explaining a failed request to a model, and retrying it when that can help."""

import random
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TypeVar

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.errors import ModelError, ResearchAssistantError, StyleError
from research_assistant.events import Progress
from research_assistant.models.complaints import read_complaint
from research_assistant.models.model import Model
from research_assistant.models.unused import note_unused
from research_assistant.network import explain_failure, read_retry_after
from research_assistant.waiting import Expired

T = TypeVar("T")

ATTEMPTS = 7
FIRST_PAUSE = 0.5
_LONGEST_HOLD = 120.0
_PATIENCE = 60.0
"""How much longer a study waits for a server that has failed every attempt at a request."""
_PING = "Reply with OK."
_RETRYING = "Trying the model again"
_QUOTED_CHARS = 600

Announce = Callable[[int, str], None]
"""Takes the number of the next attempt, and the cause of the last one's failure."""

_OVERFLOW = re.compile(
    r"context.?(length|size|window|overflow)|maximum context|too many tokens"
    r"|(prompt|input)( is)? too long|prompt exceeds max|range of input length|model token limit"
    r"|input tokens exceed|reduce the length|exceeds the maximum number of tokens"
    r"|no user query found in messages",
    re.IGNORECASE,
)
_NO_FUNCTIONS = re.compile(
    r"""role.{0,80}\bfunction\b|\bfunction\b.{0,20}role|\bfunctions\b|function_call|/responses"""
    r"|thought_signature"
)
_NO_TOOLS = re.compile(
    r"(support|unknown|unrecognized|not permitted|not allowed|invalid role).{0,80}\btools?\b"
    r"|\btools?\b.{0,80}(support|not permitted|not allowed|not enabled|requires)|auto-tool-choice"
)
_NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|model.{0,80}(not exist|not found)"
)
_NO_CREDIT = re.compile(
    r"credit balance is too low|billing_error|specified .{0,20}usage limits|insufficient.balance"
    r"|arrearage|bill.{0,4}overdue|free allocated quota|freetieronly|余额不足"
)
_PER_MINUTE = re.compile(r"#token-limit|increase your quota limit|per.minute|\b[tr]pm\b", re.I)
"""Signs of a limit that soon passes. DashScope gives one OpenAI's code for spent credit."""
_BAD_KEY = re.compile(r"api.key.(not valid|invalid|expired)|anthropic authentication failed")


class ContextOverflow(Exception):
    """The error for a request that was longer than the model's context."""

    def __init__(self, message: str, context_tokens: int | None = None) -> None:
        super().__init__(message)
        self.context_tokens = context_tokens
        """How many tokens are known to fit."""


class ServerFailure(Exception):
    """The error for a server that gave no reply to this question, though it may to another."""


class _KeptFailing(ServerFailure):
    """The error for a request whose every attempt failed, by its own fault or the server's."""

    def __init__(self, message: str, since: float) -> None:
        super().__init__(message)
        self.since = since


def call_with_retries(
    request: Callable[[], T], model: Model, deadline: Deadline, channel: str = "text"
) -> T:
    """Make a request, retrying after transient faults until `deadline` or `ATTEMPTS`.

    `channel` is how the request offers its tools, which the server may not know. In a study, a
    server that is down raises `ModelError`, so that no question is taken to have failed.
    """
    with _track_attempts(model) as announce:
        retry = partial(_retry, request, model, deadline, channel, announce)
        if not (throttle := model.throttle):
            return retry()
        patience = min(deadline.remaining, _PATIENCE)
        wait_for_server = partial(_wait_for_server, model, deadline, patience, announce)
        while True:
            began = time.monotonic()
            try:
                return retry()
            except _KeptFailing as failure:
                with deadline.pause():
                    if not throttle.check_server(failure.since, wait_for_server):
                        raise
            except Expired:
                if not (deadline.cancelled or model.embedded) and throttle.record_timeout():
                    with deadline.pause():
                        throttle.check_server(began, wait_for_server)
                raise


@contextmanager
def _track_attempts(model: Model) -> Iterator[Announce]:
    """Tell the listener of each further attempt and, if there was one, of the end."""
    report, latest = partial(Progress, task=_RETRYING, total=ATTEMPTS, unit="attempts"), 0

    def announce(attempt: int, cause: str) -> None:
        nonlocal latest
        model.listener(report(done=(latest := attempt), detail=f"after {cause}"))

    try:
        yield announce
    finally:
        if latest:
            model.listener(report(done=latest, finished=True))


def _retry(
    request: Callable[[], T], model: Model, deadline: Deadline, channel: str, announce: Announce
) -> T:
    attempt, sent, failing_since, throttle = 0, 0.0, 0.0, model.throttle
    while True:
        attempt += 1
        try:
            with throttle.slot(deadline) if throttle else nullcontext():
                sent = time.monotonic()
                reply = request()
            if throttle:
                throttle.record_success(sent)
            return reply
        except (Expired, ResearchAssistantError, ContextOverflow):
            raise
        except Exception as error:
            if deadline.expired:
                raise Expired from None
            said = quote_error(error, model)
            _raise_if_permanent(error, said, model, channel)
            failing_since = failing_since or time.monotonic()
            is_limited = find_status(error) == 429
            if attempt == ATTEMPTS:
                text = f"{model.place} still failed after {attempt} attempts: {said}."
                if is_limited:
                    raise ServerFailure(text) from None
                raise _KeptFailing(text, failing_since) from None
            pause = _choose_pause(error, attempt, deadline)
            # A study finds a server's pace by meeting its limit, so one such refusal is routine.
            if attempt > 1 or not (throttle and is_limited):
                announce(attempt + 1, said)
            if throttle and is_limited:
                if pause <= _LONGEST_HOLD:
                    throttle.record_refusal(sent, pause)
                    continue  # The throttle does the waiting, outside the question's time.
                if pause > deadline.remaining:  # A batch retries errors, but not timeouts.
                    raise ServerFailure(f"{model.place} asks for a long wait: {said}.") from None
            deadline.sleep(pause)
            if deadline.expired:
                raise Expired(f"{model.place} last said: {said}.") from None


def _wait_for_server(model: Model, deadline: Deadline, seconds: float, announce: Announce) -> bool:
    """Send a trivial request until it gets a reply. Returns whether that took several attempts."""
    patience, said = deadline.within(seconds), "no reply came in time"
    for attempt in range(1, ATTEMPTS + 1):
        try:
            running = waiting.start(partial(model.chat.invoke, _PING), patience)
            note_unused(waiting.finish(running, patience))
            return attempt > 1
        except Exception as error:
            if patience.expired:
                break
            if find_status(error) == 429 or not is_transient(error):  # It is there to refuse.
                return attempt > 1
            said = quote_error(error, model)
            if attempt < ATTEMPTS:
                announce(attempt + 1, said)
                patience.sleep(_choose_pause(error, attempt, patience))
    if deadline.cancelled:
        raise Expired
    raise ModelError(
        f"{model.place} is down: even a trivial request to `{model.name}` keeps failing: {said}. "
        "Check the server, or wait until it is back."
    )


def is_overflow(error: Exception) -> bool:
    """Whether the server refused a request as too long."""
    status, text = find_status(error), f"{type(error).__name__} {describe_error(error)}"
    return status != 429 and (status == 413 or _OVERFLOW.search(text) is not None)


def describe_error(error: Exception) -> str:
    """Return an error's message, with the reply's body if the client left that out."""
    words, body = str(error) or type(error).__name__, getattr(error, "body", None)
    return words if not body or str(body) in words else f"{words} {body}"


def quote_error(error: Exception, model: Model) -> str:
    """A failure as people are told of it: its own message in quotation marks, and its status."""
    words = " ".join(model.redact(read_complaint(error)).split())
    words = words if len(words) <= _QUOTED_CHARS else f"{words[:_QUOTED_CHARS]}…"
    return f"“{words}” (status {status})" if (status := find_status(error)) else f"“{words}”"


def find_status(error: Exception) -> int | None:
    """The HTTP status of a refusal, wherever its client has put it."""
    for cause in _walk_causes(error):
        of_response = getattr(getattr(cause, "response", None), "status_code", None)
        for status in (getattr(cause, "status_code", 0), getattr(cause, "code", 0), of_response):
            if isinstance(status, int) and 400 <= status < 600:
                return status
    return None


def _walk_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error and the chain of its causes."""
    seen: list[BaseException] = []
    while error is not None and error not in seen:
        yield error
        seen.append(error)
        error = error.__cause__


def _raise_if_permanent(error: Exception, said: str, model: Model, channel: str) -> None:
    text, status = f"{type(error).__name__} {describe_error(error)}".lower(), find_status(error)
    if status is None and (untrusted := explain_failure(error, None)):
        raise ModelError(f"{model.place} cannot be used: {untrusted}.") from None
    if fix := _diagnose(status, text, model, channel):
        raise type(fix)(f"{fix} It said: {said}.") from None
    if is_overflow(error):
        raise ContextOverflow(said) from None
    if "content_filter" in text or "content filter" in text:
        raise ServerFailure(f"The server's content filter stopped this question: {said}.") from None
    if not is_transient(error):
        raise ServerFailure(f"{model.place} failed: {said}.") from None


def _diagnose(status: int | None, text: str, model: Model, channel: str) -> ModelError | None:
    place = model.place
    is_spent = "insufficient_quota" in text and not _PER_MINUTE.search(text)
    if status == 402 or is_spent or _NO_CREDIT.search(text):
        return ModelError(
            f"{place} says that the quota is spent. Add credit, or use another `api_key`."
        )
    forbidden = status == 403 and not re.search("moderation|flagged", text)
    if status == 401 or forbidden or _BAD_KEY.search(text):
        return ModelError(f"{place} refused the key. Check `api_key` or {model.key_variable}.")
    by_client = status is None and text.startswith(("typeerror", "valueerror", "validationerror"))
    if (by_client or status in (400, 422)) and not _OVERFLOW.search(text):
        for name in model.options:
            # The Responses API calls `reasoning_effort` "reasoning.effort".
            if re.search(rf"\b{'.'.join(map(re.escape, name.lower().split('_')))}\b", text):
                if channel == "function_call" and _NO_FUNCTIONS.search(text):
                    break
                where = f"for `{model.name}`" if name == "temperature" else "in `model_options`"
                return ModelError(f"{place} refused `{name}` {where}. Change it, or leave it out.")
    if (by_client or status in (400, 404, 422, 500)) and not _OVERFLOW.search(text):
        legacy = channel == "function_call" and status != 500
        if legacy and _NO_FUNCTIONS.search(text) and "invalid schema" not in text:
            return StyleError(
                f'{place} has no legacy function calling. Use style="tools" or style="json".'
            )
        if channel != "text" and _NO_TOOLS.search(text):
            return StyleError(
                f'{place} has no native tool calls. Use style="json" or style="react".'
            )
    if status == 404 or (status == 400 and _NO_MODEL.search(text)):
        return ModelError(
            f"{place} does not know the model `{model.name}`. Check `model` or MODEL_NAME, "
            "and that `base_url` ends as the server's docs say (often /v1)."
        )
    return None


def is_transient(error: Exception) -> bool:
    """Whether the same request may succeed later."""
    if (status := find_status(error)) is not None:
        return status in (408, 409, 429) or status >= 500
    if getattr(error, "is_retryable", False):
        return True
    # Each provider's SDK has its own classes for a lost connection, and for an error that comes
    # in the middle of a stream, but names them alike.
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    transient = "Connection|Timeout|TransportError|^API(Status)?Error|^ResponseError"
    return re.search(transient, kinds) is not None


def _choose_pause(error: Exception, attempt: int, deadline: Deadline) -> float:
    """Return the wait that the server asked for, or else a backoff that fits the deadline."""
    for cause in _walk_causes(error):
        headers = getattr(getattr(cause, "response", None), "headers", None) or {}
        if (seconds := read_retry_after(headers)) is not None:
            return seconds
    # Gemini gives the wait in the reply's body.
    if delay := re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", describe_error(error)):
        return float(delay[1])
    share = deadline.remaining / 2 ** (ATTEMPTS - attempt)
    # The pauses must add up to over a minute, or every attempt would meet the same limit.
    first = FIRST_PAUSE * (3 if _PER_MINUTE.search(describe_error(error)) else 1)
    return min(first * 2 ** (attempt - 1), share) * random.uniform(0.7, 1)
