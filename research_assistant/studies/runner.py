"""Working through jobs on a few threads. Each saves its answer before it takes another."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait

from research_assistant import waiting
from research_assistant.deadline import Deadline
from research_assistant.studies.jobs import Job

_TICK_SECONDS = 0.1
_STAGGER_SECONDS = 0.007
_WIND_DOWN_SECONDS = 10.0


def run_jobs(
    jobs: Sequence[Job], work: Callable[[Job], None], concurrency: int, tick: Callable[[], None]
) -> None:
    """After an error no job starts, but those under way end. An interrupt cancels them."""
    pending = list(reversed(jobs))
    deadline = Deadline.current().within()

    def drain() -> None:
        try:
            while not deadline.expired and (job := _take(pending)):
                work(job)
        except BaseException as error:
            pending.clear()
            if not isinstance(error, Exception):
                deadline.cancel()
            raise

    workers: list[Future[None]] = []
    try:
        for _ in range(min(concurrency, len(jobs))):
            workers.append(waiting.start(drain, deadline))
            # Started all at once, they would stay in step, and want the processor together.
            wait(workers[-1:], _STAGGER_SECONDS)
        while wait(workers, _TICK_SECONDS).not_done:
            tick()
    finally:
        deadline.cancel()
        wait(workers, _WIND_DOWN_SECONDS)
    errors = [error for worker in workers if (error := worker.exception())]
    if errors:
        raise min(errors, key=lambda error: isinstance(error, waiting.Expired))


def _take(pending: list[Job]) -> Job | None:
    try:
        return pending.pop()
    except IndexError:
        return None
