"""Stopping a turn that has run out of time, money or steps, or whose model is going nowhere."""

from collections.abc import Iterator
from contextlib import contextmanager

from research_assistant.agents.reading.replies import CUT_OFF
from research_assistant.agents.reading.results import Reading
from research_assistant.agents.turn import Stopped, Turn
from research_assistant.errors import SettingsError
from research_assistant.models.failures import ServerFailure
from research_assistant.models.model import Model
from research_assistant.results import Usage
from research_assistant.waiting import Expired

CUT_OFF_ERROR = "The model's replies were cut off at the length limit. Raise `max_tokens`."

_REPEATS = 2
"""After the first repeated call the model is told; after this many it is made to answer."""
_CUT_OFFS = 3


def check_before_step(turn: Turn) -> None:
    """Stop at a limit, or set `must_answer` where the model gets one last reply."""
    check_budget(turn)
    if _is_out_of_steps(turn) and not turn.limits.asks_for_best_answer:
        raise _stop_at_step_limit(turn, "")
    repeats = sum(step.fault == "loop" for step in turn.steps)
    is_looping = repeats >= _REPEATS and turn.steps[-1].fault == "loop"
    turn.must_answer = _is_out_of_steps(turn) or is_looping


def check_budget(turn: Turn) -> None:
    """Stop if time or money has run out."""
    if turn.deadline.expired:
        raise Expired
    if turn.limits.cost and (turn.usage.cost or 0) >= turn.limits.cost:
        raise Stopped("budget", f"The cost reached ${turn.usage.cost:.4g}. Raise `max_cost`.")


def check_price(turn: Turn, model: Model) -> None:
    """Refuse `max_cost` if this model's reply had no price. Only a reply names the real model."""
    if turn.limits.cost and turn.usage.cost is None and not model.is_free:
        raise SettingsError(
            f"`max_cost` cannot be kept: the price of `{model.name}` is not known, or its server "
            "counts no tokens. Give `prices`, or limit the run with `max_steps` instead."
        )


def check_after_reply(turn: Turn, reading: Reading) -> None:
    """Stop if this reply was the model's last chance."""
    text, is_answer = reading.answer or "", not (reading.calls or reading.problem)
    if _is_out_of_steps(turn) and not (is_answer and turn.draft):
        raise _stop_at_step_limit(turn, text)
    if reading.problem == CUT_OFF:
        turn.cut_offs += 1
        if turn.cut_offs >= (2 if text else _CUT_OFFS) or turn.must_answer:
            raise Stopped("cut_off", CUT_OFF_ERROR, text)
    if turn.must_answer and not is_answer:
        error = "The model kept repeating a call, and gave no answer when told to."
        raise Stopped("step_limit", error)


def explain_stop(turn: Turn, cause: Stopped | ServerFailure | Expired) -> Stopped:
    """The status and error of a turn that ended so. A turn that was cancelled has none."""
    if isinstance(cause, Expired):
        if turn.deadline.cancelled:
            raise cause
        error = f"No answer within {turn.limits.seconds or 0:g} s. Raise `timeout`. {cause}"
        return Stopped("timeout", error.strip())
    return cause if isinstance(cause, Stopped) else Stopped("error", str(cause))


@contextmanager
def abandon_on_error(turn: Turn) -> Iterator[None]:
    """If the block raises, stop the turn, and leave its cost on the error for `get_spent`."""
    try:
        yield
    except BaseException as error:
        turn.deadline.cancel()
        vars(error)["spent"] = turn.usage
        raise


def get_spent(error: BaseException) -> Usage:
    """What had been paid for the turn that this error ended."""
    return getattr(error, "spent", Usage())


def _is_out_of_steps(turn: Turn) -> bool:
    return turn.limits.steps is not None and turn.iterations >= turn.limits.steps


def _stop_at_step_limit(turn: Turn, text: str) -> Stopped:
    error = f"Stopped after {turn.limits.steps} steps. Raise `max_steps`."
    return Stopped("step_limit", error, text)
