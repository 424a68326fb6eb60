"""Anthropic's Messages API, with prompt caching."""

from aleph.providers.base import BuiltInProvider


class AnthropicProvider(BuiltInProvider):
    provider_name = "anthropic"

    def __init__(
        self,
        api_key: str | None = None,
        base_url: str | None = None,
        anthropic_version: str | None = None,
        http_client: None = None,
        max_retries: int | None = None,
        backoff_base_seconds: float | None = None,
    ) -> None:
        super().__init__(
            api_key,
            base_url,
            http_client,
            anthropic_version=anthropic_version,
            max_retries=max_retries,
            backoff_base_seconds=backoff_base_seconds,
        )
