"""Running things off the calling thread, while Interrupt still reaches the caller at once."""

import contextvars
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")


class OutOfTime(Exception):
    """A wait ran out. Not `TimeoutError`, which the awaited code may raise for its own reasons."""


def in_thread(job: Callable[[], T]) -> Future[T]:
    """Start `job` on a daemon thread. A pool's threads would block the exit if `job` hung."""
    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return future


def on_event_loop(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Start a coroutine. `asyncio.run` would raise in a kernel, whose own loop is busy with us."""
    import asyncio

    return asyncio.run_coroutine_threadsafe(coroutine, _event_loop())


def wait_for(
    future: Future[T], timeout: float | None = None, cancelled: threading.Event | None = None
) -> T:
    """The future's result. On a timeout or an interrupt, a coroutine behind it is cancelled."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    try:
        while not future.done():
            if cancelled and cancelled.is_set():
                raise KeyboardInterrupt
            left = deadline - time.monotonic()
            if left <= 0:
                raise OutOfTime
            wait([future], min(left, 0.1))  # short waits, because Windows cannot interrupt one
    except BaseException:
        future.cancel()
        raise
    return future.result()


@cache
def _event_loop() -> "AbstractEventLoop":
    """One loop for good, so that a client made in one call still works in the next."""
    import asyncio

    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            try:
                loop.run_forever()
            except (SystemExit, KeyboardInterrupt):
                continue  # a coroutine raised it, and that coroutine's future passes it on

    threading.Thread(target=serve, name="paicli-async", daemon=True).start()
    return loop
