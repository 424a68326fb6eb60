"""All the settings of the loop in one place, and an `Aleph` made from them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from aleph._core import read_config
from aleph.core import Aleph
from aleph.repl.sandbox import DEFAULT_ALLOWED_IMPORTS, SandboxConfig
from aleph.types import Budget

_NEVER_NONE = ("allowed_imports", "sandbox_timeout_seconds", "max_output_chars")
"""Where the core gives `None` for one of these, the field keeps its default."""


@dataclass
class AlephConfig:
    """A provider, model, key or URL that is `None` comes from the environment."""

    provider: str | None = None
    root_model: str | None = None
    sub_model: str | None = None
    api_key: str | None = field(default=None, repr=False)
    base_url: str | None = None
    max_tokens: int | None = None
    max_iterations: int | None = 100
    max_depth: int | None = 2
    max_wall_time_seconds: float | None = 300.0
    max_sub_queries: int | None = 100
    enable_code_execution: bool = True
    allowed_imports: list[str] = field(default_factory=lambda: list(DEFAULT_ALLOWED_IMPORTS))
    sandbox_timeout_seconds: float = 180.0
    max_output_chars: int = 50_000
    unrestricted_sandbox: bool = False
    context_var_name: str = "ctx"
    enable_caching: bool = True
    cache_backend: str = "memory"
    """Not used: there is no other."""
    log_trajectory: bool = True
    log_level: str = "INFO"
    """Not used: the library writes no log."""
    system_prompt: str | None = None
    output_feedback: str = "full"
    temperature: float | None = None

    @classmethod
    def from_env(cls) -> Self:
        """A variable that cannot be parsed raises `ValueError`."""
        return cls._from_values(read_config(None))

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """YAML by its suffix, and else JSON. An unknown key raises `TypeError`."""
        return cls._from_values(read_config(path))

    @classmethod
    def _from_values(cls, values: dict[str, Any]) -> Self:
        return cls(**{name: value for name, value in values.items() if value is not None or name not in _NEVER_NONE})

    def to_budget(self) -> Budget:
        return Budget(*(getattr(self, limit.name) for limit in fields(Budget)))

    def to_sandbox_config(self) -> SandboxConfig:
        return SandboxConfig(
            allowed_imports=list(self.allowed_imports),
            max_output_chars=self.max_output_chars,
            timeout_seconds=self.sandbox_timeout_seconds,
            enable_code_execution=self.enable_code_execution,
            unrestricted=self.unrestricted_sandbox,
        )


def create_aleph(config: AlephConfig | Mapping[str, Any] | str | os.PathLike[str] | None = None) -> Aleph:
    """An `Aleph` from settings, from a file of them, or with `None` from the environment."""
    if config is None:
        config = AlephConfig.from_env()
    elif isinstance(config, Mapping):
        config = AlephConfig(**config)
    elif not isinstance(config, AlephConfig):
        config = AlephConfig.from_file(config)
    return Aleph(
        provider=config.provider,
        root_model=config.root_model,
        sub_model=config.sub_model,
        budget=config.to_budget(),
        sandbox_config=config.to_sandbox_config(),
        system_prompt=config.system_prompt,
        enable_caching=config.enable_caching,
        log_trajectory=config.log_trajectory,
        context_var_name=config.context_var_name,
        output_feedback=config.output_feedback,
        api_key=config.api_key,
        base_url=config.base_url,
        temperature=config.temperature,
    )
