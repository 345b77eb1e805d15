"""Waiting for blocking work in a way that a deadline or an interrupt can end."""

import asyncio
import contextvars
import functools
import os
import queue
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from research_assistant.deadline import POLL_SECONDS, Deadline

T = TypeVar("T")
Producer = Callable[[Callable[[T], None]], object]
"""Blocking work that passes each of its items to a callback."""

_caller_loop: contextvars.ContextVar[asyncio.AbstractEventLoop | None] = contextvars.ContextVar(
    "caller_loop", default=None
)

_STOP_SECONDS = 5.0
_IDLE_SECONDS = 2.0
_SLOW_POLL_SECONDS = 0.3
"""How soon a wait notices a cancellation. Faster polling slows a large batch down."""
_END: Any = object()


class Expired(Exception):
    """The error for work that was not done when its deadline passed."""


class _ThreadPool:
    """A pool of threads that are used again, as starting one is slow while others are busy.

    The standard pool has a fixed size, and waits at exit for work that was abandoned.
    """

    def __init__(self) -> None:
        self.idle: dict[queue.SimpleQueue[Callable[[], None]], bool] = {}

    def submit(self, job: Callable[[], None]) -> None:
        try:
            inbox = self.idle.popitem()[0]
        except KeyError:
            inbox = queue.SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), daemon=True).start()
        inbox.put(job)

    def _serve(self, inbox: queue.SimpleQueue[Callable[[], None]]) -> None:
        while True:
            try:
                job = inbox.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                if self.idle.pop(inbox, False):
                    return
                continue  # `submit` has just taken this thread, so a job is on its way.
            job()
            del job
            self.idle[inbox] = True


_pool = _ThreadPool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.idle.clear)


def start(work: Callable[[], T], deadline: Deadline) -> Future[T]:
    """Run `work` under `deadline` on a thread that never keeps the process alive."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            with deadline.apply():
                result = work()
        except BaseException as error:
            future.set_exception(error)
        else:
            future.set_result(result)

    _pool.submit(functools.partial(contextvars.copy_context().run, run))
    return future


def finish(future: Future[T], deadline: Deadline, tick: Callable[[], None] | None = None) -> T:
    """Wait for the future's result, or raise `Expired`. `tick` is called while waiting."""
    done = threading.Lock()
    done.acquire()
    future.add_done_callback(lambda _: done.release())
    pause = POLL_SECONDS if tick else _SLOW_POLL_SECONDS
    while not done.acquire(timeout=min(pause, deadline.remaining)):
        if deadline.expired:
            raise Expired
        if tick:
            tick()
    return future.result()


def choose_loop() -> asyncio.AbstractEventLoop:
    """The loop for the user's coroutines: that of an async caller, or else the background one."""
    return _caller_loop.get() or get_background_loop()


@functools.cache
def get_background_loop() -> asyncio.AbstractEventLoop:
    """An event loop on a thread of its own, which lasts as long as the process."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


async def run_in_thread(work: Callable[[], T]) -> T:
    """Await blocking work. Cancelling the task cancels the work's deadline."""
    deadline = Deadline.current().within()
    token = _caller_loop.set(asyncio.get_running_loop())
    try:
        future = start(work, deadline)
    finally:
        _caller_loop.reset(token)
    try:
        return await asyncio.wrap_future(future)
    finally:
        deadline.cancel()


def iterate(producer: Producer[T]) -> Iterator[T]:
    """Yield the producer's items as they come. Stopping early cancels its deadline."""
    items: queue.SimpleQueue[T] = queue.SimpleQueue()
    deadline = Deadline.current().within()
    future = start(lambda: producer(items.put), deadline)
    future.add_done_callback(lambda _: items.put(_END))
    try:
        yield from iter(items.get, _END)
        future.result()
    finally:
        deadline.cancel()
        wait([future], _STOP_SECONDS)


async def aiterate(producer: Producer[T]) -> AsyncIterator[T]:
    """The async form of `iterate`."""
    loop = asyncio.get_running_loop()
    items: asyncio.Queue[T] = asyncio.Queue()

    def put_item(item: T) -> None:
        loop.call_soon_threadsafe(items.put_nowait, item)

    task = loop.create_task(run_in_thread(lambda: producer(put_item)))
    task.add_done_callback(lambda _: items.put_nowait(_END))
    try:
        while (item := await items.get()) is not _END:
            yield item
        await task
    finally:
        task.cancel()
