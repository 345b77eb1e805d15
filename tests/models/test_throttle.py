import threading

from research_assistant.deadline import Deadline
from research_assistant.models.throttle import Throttle


def test_waiting_for_a_place_uses_none_of_the_time():
    throttle, deadline = Throttle(most=1), Deadline(0.2)
    held = throttle.slot(Deadline())
    held.__enter__()
    threading.Timer(0.4, held.__exit__, (None, None, None)).start()
    with throttle.slot(deadline):  # It would raise `Expired` halfway if the clock ran.
        assert deadline.paused_seconds > 0


def test_pauses_that_overlap_leave_the_clock_running_afterwards():
    deadline = Deadline(5)
    first, second = deadline.pause(), deadline.pause()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert 0 < deadline.remaining <= 5
