"""Calling the plain or async functions that a program has given its cells."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

    from aleph._core import Request


_answering: ContextVar[Caller] = ContextVar("answering")


class Caller:
    """Calls the functions of one `REPLEnvironment`.

    It must not hold that environment: the core holds the caller, and such a cycle would never be collected.
    """

    def __init__(self) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None
        """Where async functions run. If that is nowhere, each call gets a loop of its own."""

    def call(self, function: Callable[..., Any], *arguments: object, **keywords: object) -> Any:
        token = _answering.set(self)
        try:
            result = function(*arguments, **keywords)
            return self._wait_for(result) if isinstance(result, Awaitable) else result
        finally:
            _answering.reset(token)

    def refuse_reentry(self) -> None:
        if _answering.get(None) is self:
            raise RuntimeError("an injected function cannot use the REPLEnvironment whose cell is waiting for it")

    def answer(self, function: Callable[..., Any], request: Request) -> tuple[str, int, int, None]:
        """Answer a sub-query in the form of a backend. With no tokens and no cost, the core estimates them."""
        model = {} if request["model"] is None else {"model": request["model"]}
        answer = self.call(function, request["task"], request["slice"], **model)
        if not isinstance(answer, str):
            raise TypeError(f"the injected function returned {type(answer).__name__}, not a str")
        return answer, 0, 0, None

    def _wait_for(self, awaitable: Awaitable[Any]) -> Any:
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        async def wait() -> Any:
            return await awaitable

        if self.loop is not None and self.loop.is_running():
            return asyncio.run_coroutine_threadsafe(wait(), self.loop).result()
        # This thread may be inside a loop that `execute()` has blocked.
        with ThreadPoolExecutor(1) as elsewhere:
            return elsewhere.submit(copy_context().run, asyncio.run, wait()).result()


def unless_blocked(loop: asyncio.AbstractEventLoop | None) -> asyncio.AbstractEventLoop | None:
    """`loop`, unless it runs on this thread, which is about to wait for a cell."""
    if loop is None:
        return None
    import asyncio

    try:
        return None if asyncio.get_running_loop() is loop else loop
    except RuntimeError:
        return loop
