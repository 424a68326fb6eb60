"""Awaiting a blocking call of the core."""

import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


async def in_thread(work: Callable[[Callable[[], bool]], T]) -> T:
    """Run `work(is_cancelled)` on a thread of its own. Cancelling the task makes `is_cancelled` true."""
    import asyncio
    import contextvars
    from concurrent.futures import ThreadPoolExecutor

    # The loop's own pool is small, and would deadlock if the work waited for another job in it.
    pool = ThreadPoolExecutor(1)
    cancelled = threading.Event()
    try:
        future = pool.submit(contextvars.copy_context().run, work, cancelled.is_set)
        return await asyncio.wrap_future(future)
    finally:
        cancelled.set()
        pool.shutdown(wait=False)


def never() -> bool:
    """The `is_cancelled` of a call that nothing cancels."""
    return False
