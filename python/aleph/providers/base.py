"""What a provider is, and the part that the built-in ones share."""

import functools
import math
from typing import Any, Protocol

from aleph._core import Loop
from aleph._threads import in_thread
from aleph.types import Message

_BYTES_PER_TOKEN = 4
_ASSUMED_CONTEXT_TOKENS = 60_000
_ASSUMED_OUTPUT_TOKENS = 8192


class ProviderError(RuntimeError):
    """The model could not be asked, or its reply was empty or cut short."""


class LLMProvider(Protocol):
    """A model of your own. Only `complete` has to exist; it may also be a plain function."""

    @property
    def provider_name(self) -> str: ...

    async def complete(
        self,
        messages: list[Message],
        model: str,
        max_tokens: int = 4096,
        temperature: float = 0.0,
        stop_sequences: list[str] | None = None,
        timeout_seconds: float | None = None,
    ) -> tuple[str, int, int, float]:
        """The reply, the tokens in and out, and the cost in dollars."""

    def count_tokens(self, text: str, model: str) -> int: ...

    def get_context_limit(self, model: str) -> int:
        """The model's window, in tokens. The conversation is kept within half of it."""

    def get_output_limit(self, model: str) -> int: ...


class BuiltInProvider:
    """Settings for one of the core's backends. What is left as `None` comes from the environment."""

    provider_name = ""

    def __init__(
        self, api_key: str | None = None, base_url: str | None = None, http_client: None = None, **options: object
    ) -> None:
        if http_client is not None:
            raise TypeError("http_client is not supported: Aleph has its own. For a proxy, set HTTPS_PROXY")
        self._config = {"provider": self.provider_name, "api_key": api_key or None, "base_url": base_url or None}
        self._options = options
        self._loop = Loop()

    async def complete(
        self,
        messages: list[Message],
        model: str,
        max_tokens: int = 4096,
        temperature: float | None = None,
        stop_sequences: list[str] | None = None,
        timeout_seconds: float | None = None,
    ) -> tuple[str, int, int, float]:
        """One reply, with retries. The cost is 0 unless the provider reports it."""
        options: dict[str, Any] = dict(self._options)
        if timeout_seconds:
            options["timeout_seconds"] = timeout_seconds
        converse = functools.partial(
            self._loop.converse,
            messages,
            max_tokens=max_tokens,
            stop_sequences=stop_sequences or [],
            config=self._config | {"root_model": model or None, "temperature": temperature},
            options=options,
        )
        try:
            return await in_thread(lambda is_cancelled: converse(is_cancelled=is_cancelled))
        except (RuntimeError, ValueError) as error:
            raise ProviderError(str(error)) from None

    def count_tokens(self, text: str, model: str) -> int:
        """An estimate. Budgets use the provider's own count."""
        return math.ceil(len(text.encode(errors="replace")) / _BYTES_PER_TOKEN)

    def get_context_limit(self, model: str) -> int:
        """The window that Aleph assumes. If the provider refuses a conversation, it is compacted further."""
        limit = self._options.get("context_limit")
        return limit if isinstance(limit, int) else _ASSUMED_CONTEXT_TOKENS

    def get_output_limit(self, model: str) -> int:
        return _ASSUMED_OUTPUT_TOKENS
