"""A provider object as the function that the core calls, on its own threads."""

import asyncio
import inspect
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aleph._core import Request

_TURN_TOKENS = 8192
_SUB_QUERY_TOKENS = 4096


class Bridge:
    """Made on the loop that is to run the provider."""

    def __init__(self, provider: Any) -> None:
        self._provider = provider
        self._loop = asyncio.get_running_loop()
        self._pending: set[Future[Any]] = set()

    def context_limit(self, model: str | None) -> int | None:
        return self._limit("get_context_limit", model)

    def __call__(self, request: "Request") -> tuple[str, int, int, float | None]:
        """The reply, the tokens in and out, and the cost."""
        reply = self._provider.complete(
            messages=_messages(request),
            model=request["model"] or "default",
            max_tokens=self._max_tokens(request),
            temperature=request["temperature"] or 0.0,
        )
        if inspect.isawaitable(reply):
            reply = self._wait_for(reply)
        match reply:
            case (str() | None as text, tokens_in, tokens_out, cost):
                return text or "", int(tokens_in or 0), int(tokens_out or 0), float(cost) if cost else None
        raise TypeError("complete() must return (text, input_tokens, output_tokens, cost_usd)")

    def _max_tokens(self, request: "Request") -> int:
        usual = _TURN_TOKENS if request["conversation"] else _SUB_QUERY_TOKENS
        limits = (usual, request["max_tokens"], self._limit("get_output_limit", request["model"]))
        return min(limit for limit in limits if limit)

    def _limit(self, method_name: str, model: str | None) -> int | None:
        """A provider need not have the method."""
        method = getattr(self._provider, method_name, None)
        return int(method(model or "default")) if method else None

    def _wait_for(self, reply: Any) -> Any:
        async def wait() -> object:
            return await reply

        future = asyncio.run_coroutine_threadsafe(wait(), self._loop)
        self._pending.add(future)
        try:
            return future.result()
        finally:
            self._pending.discard(future)

    def cancel(self) -> None:
        """Stop the calls that a run has left behind."""
        for future in self._pending.copy():
            future.cancel()


def _messages(request: "Request") -> list[dict[str, str]]:
    if request["conversation"]:
        return request["conversation"]
    content = request["task"]
    if request["slice"] is not None:
        content += f"\n\nContext:\n{request['slice']}"
    return [{"role": "user", "content": content}]
