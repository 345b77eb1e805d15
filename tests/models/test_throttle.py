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
