"""`Aleph`: one question about any amount of data."""

import functools
import sys
from collections.abc import Callable
from dataclasses import asdict, fields
from datetime import datetime
from typing import Any

from aleph._contexts import prepare
from aleph._core import Loop, read_config
from aleph._threads import in_thread, never
from aleph.providers import LLMProvider, get_provider
from aleph.providers.base import BuiltInProvider
from aleph.repl.sandbox import SandboxConfig
from aleph.types import (
    ActionType,
    AlephResponse,
    Budget,
    ExecutionResult,
    ParsedAction,
    SubQueryResult,
    TrajectoryStep,
)

_OVERRIDES = ("root_model", "sub_model", "budget", "temperature")


class Aleph:
    """The model writes cells over the data, sees their output, and ends with an answer.

    `provider` is anthropic, openai, cli, llamacpp or an object like `LLMProvider`. A provider, model
    or budget that is `None` comes from the environment. Sub-query answers are cached for as long as
    this object lives.
    """

    def __init__(
        self,
        provider: str | LLMProvider | BuiltInProvider | None = None,
        root_model: str | None = None,
        sub_model: str | None = None,
        budget: Budget | None = None,
        sandbox_config: SandboxConfig | None = None,
        system_prompt: str | None = None,
        enable_caching: bool = True,
        log_trajectory: bool = True,
        context_var_name: str = "ctx",
        output_feedback: str = "full",
        *,
        api_key: str | None = None,
        base_url: str | None = None,
        temperature: float | None = None,
    ) -> None:
        self.provider = get_provider(provider) if isinstance(provider, str) else provider
        self.root_model = root_model
        self.sub_model = sub_model
        self.budget = budget or _budget_from_environment()
        self.sandbox_config = sandbox_config or SandboxConfig()
        self.system_prompt = system_prompt
        self.enable_caching = enable_caching
        self.log_trajectory = log_trajectory
        self.context_var_name = context_var_name
        self.output_feedback = output_feedback
        self.temperature = temperature
        access = {"api_key": api_key, "base_url": base_url}
        self._access = {name: value for name, value in access.items() if value}
        self._start_new_cache()

    async def complete(self, query: str, context: object, **overrides: Any) -> AlephResponse:
        """Answer `query` from `context`. A run that fails says so in its response; cancelling the task stops it.

        `context` is a string, a `pathlib.Path` to a file or folder, a `ContextCollection` or any
        picklable value. `overrides` are `root_model`, `sub_model`, `budget` and `temperature`.
        """
        solve = self._prepared(query, context, overrides)
        if self._is_built_in():
            return await in_thread(solve)
        from aleph.providers._bridge import Bridge

        bridge = Bridge(self.provider)
        window = bridge.context_limit(overrides.get("root_model") or self.root_model)
        try:
            return await in_thread(functools.partial(solve, function=bridge, options={"context_limit": window}))
        finally:
            bridge.cancel()

    def complete_sync(self, query: str, context: object, **overrides: Any) -> AlephResponse:
        """`complete`, for a program without an event loop. Ctrl-C stops it."""
        if _is_in_event_loop():
            raise RuntimeError("complete_sync() cannot run inside a running event loop. Use `await complete(...)`")
        if self._is_built_in():
            return self._prepared(query, context, overrides)(never)
        import asyncio

        return asyncio.run(self.complete(query, context, **overrides))

    def _is_built_in(self) -> bool:
        """Whether the core can ask the model itself, which it cannot once `complete` is replaced."""
        method = getattr(self.provider, "complete", None)
        return self.provider is None or getattr(method, "__func__", None) is BuiltInProvider.complete

    def _start_new_cache(self) -> None:
        self._loop = Loop()
        self._cached_provider = self.provider

    def _prepared(self, query: str, context: object, overrides: dict[str, Any]) -> Callable[..., AlephResponse]:
        """The run as a blocking call, with the settings as they are now."""
        if unknown := overrides.keys() - _OVERRIDES:
            raise TypeError(f"unknown argument {min(unknown)!r}; complete() takes {', '.join(_OVERRIDES)}")
        if self.provider is not self._cached_provider:
            self._start_new_cache()
        config = self._run_config(overrides)
        provider_options = self.provider._options if isinstance(self.provider, BuiltInProvider) else {}

        def solve(
            is_cancelled: Callable[[], bool],
            function: Callable[..., Any] | None = None,
            options: dict[str, Any] = provider_options,
        ) -> AlephResponse:
            data, shape = prepare(context)
            response, steps = self._loop.solve(
                query, data, shape=shape, config=config, options=options, function=function, is_cancelled=is_cancelled
            )
            return AlephResponse(**response, trajectory=[_step(**step) for step in steps])

        return solve

    def _run_config(self, overrides: dict[str, Any]) -> dict[str, Any]:
        """The settings, under the names that `AlephConfig` gives them."""
        chosen = {name: getattr(self, name) if overrides.get(name) is None else overrides[name] for name in _OVERRIDES}
        budget = chosen.pop("budget")
        provider_config = self.provider._config if isinstance(self.provider, BuiltInProvider) else {}
        sandbox = self.sandbox_config
        return {
            **asdict(budget),
            **chosen,
            **provider_config,
            **self._access,
            "system_prompt": self.system_prompt,
            "enable_caching": self.enable_caching,
            "log_trajectory": self.log_trajectory,
            "context_var_name": self.context_var_name,
            "output_feedback": self.output_feedback,
            "enable_code_execution": sandbox.enable_code_execution,
            "allowed_imports": list(sandbox.allowed_imports),
            "sandbox_timeout_seconds": sandbox.timeout_seconds,
            "max_output_chars": sandbox.max_output_chars,
            "unrestricted_sandbox": sandbox.unrestricted,
        }


def _budget_from_environment() -> Budget:
    config = read_config(None)
    return Budget(**{limit.name: config[limit.name] for limit in fields(Budget)})


def _is_in_event_loop() -> bool:
    # Importing asyncio is slow, and a program that has not done so runs no loop.
    asyncio = sys.modules.get("asyncio")
    return asyncio is not None and asyncio._get_running_loop() is not None


def _step(timestamp: str, action: dict[str, str], result: Any, **rest: Any) -> TrajectoryStep:
    kind = ActionType(action["action_type"])
    if kind is ActionType.TOOL_CALL:
        result = SubQueryResult(**result)
    elif isinstance(result, dict):
        result = ExecutionResult(*(result[field.name] for field in fields(ExecutionResult)))
    parsed = ParsedAction(kind, action["content"], action["raw_response"])
    return TrajectoryStep(timestamp=datetime.fromisoformat(timestamp), action=parsed, result=result, **rest)
