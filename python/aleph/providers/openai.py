"""OpenAI, or any server with its chat completions."""

from aleph.providers.base import BuiltInProvider


class OpenAIProvider(BuiltInProvider):
    provider_name = "openai"

    def __init__(
        self,
        api_key: str | None = None,
        base_url: str | None = None,
        organization: str | None = None,
        http_client: None = None,
        max_retries: int | None = None,
        backoff_base_seconds: float | None = None,
    ) -> None:
        super().__init__(
            api_key,
            base_url,
            http_client,
            organization=organization,
            max_retries=max_retries,
            backoff_base_seconds=backoff_base_seconds,
        )
