"""Asking other models. Answers are cached, so a cell that is run again pays only for what is missing."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from aleph.repl.helpers._text import Regex, as_string, without_surrogates

HELPER_NAMES = ("sub_query", "sub_query_batch", "sub_query_map", "sub_query_strict", "budget")
SERVER_HELPER_NAMES = ("set_backend", "get_config")

Ask = Callable[[dict[str, Any], str, type[Exception]], tuple[Any, Any]]
"""Sends a call and its text to the server, and gives a value and an attachment. A refusal raises the given type."""

_OPTION_TYPES = {"model": str, "retry_prompt": str, "max_retries": int}
_FLAG_LETTERS = {re.ASCII: "a", re.IGNORECASE: "i", re.DOTALL: "s", re.VERBOSE: "x"}


class SubQueryError(RuntimeError):
    """A sub-query failed. An error is never returned as if it were an answer."""

    def __init__(self, message: str, results: Iterable[Any] = (), errors: dict[int, str] | None = None) -> None:
        super().__init__(message)
        self.results = list(results)
        """The answers in order, with `None` where a call failed."""
        self.errors = errors or {}
        """Why each failed, by its index."""


class SubQueryValidationError(SubQueryError, ValueError):
    """The model answered, but not in the form that was asked for."""


class SubQueries:
    """But for `fan_out`, its public methods are helpers, so `help()` shows their docs."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def sub_query(
        self,
        prompt: str,
        context_slice: object = None,
        *,
        model: str | None = None,
        schema: object = None,
        cache: bool = True,
    ) -> Any:
        """One model's answer to the prompt. It sees `context_slice` and nothing else of the context.

        With a JSON Schema as `schema`, the reply is checked, retried and returned as a Python value.
        `cache=False` asks again. A failure raises `SubQueryError`.
        """
        return self.fan_out([prompt], [context_slice], model=model, schema=schema, cache=cache)[0]

    def sub_query_batch(
        self,
        prompt: str,
        context_slices: Iterable[object],
        limit: int | None = None,
        *,
        model: str | None = None,
        schema: object = None,
        cache: bool = True,
    ) -> list[Any]:
        """One prompt over many slices, in parallel; the answers in order.

        If some fail, the rest finish, and the `SubQueryError` has `.results` and `.errors`.
        """
        slices = as_list("context_slices", context_slices)
        return self.sub_query_map([prompt] * len(slices), slices, limit, model=model, schema=schema, cache=cache)

    def sub_query_map(
        self,
        prompts: Iterable[str],
        context_slices: Iterable[object] | None = None,
        limit: int | None = None,
        parallel: bool = True,
        *,
        model: str | None = None,
        schema: object = None,
        cache: bool = True,
    ) -> list[Any]:
        """Many prompts, each with its own slice if there are slices. `limit` asks only the first ones."""
        tasks = as_list("prompts", prompts)
        slices = [None] * len(tasks) if context_slices is None else as_list("context_slices", context_slices)
        if len(slices) != len(tasks):
            raise ValueError(f"context_slices must have the same length as prompts: {len(slices)} and {len(tasks)}")
        if limit is not None and limit <= 0:
            raise ValueError("limit must be > 0")
        left_out = len(tasks[limit:]) if limit else 0
        most_at_once = None if parallel else 1
        return self.fan_out(
            tasks[:limit], slices[:limit], left_out, model=model, schema=schema, cache=cache, most_at_once=most_at_once
        )

    def sub_query_strict(
        self,
        prompt: str,
        context_slice: object = None,
        validate_regex: Regex | None = None,
        max_retries: int | None = None,
        retry_prompt: str | None = None,
        *,
        model: str | None = None,
        schema: object = None,
        cache: bool = True,
    ) -> Any:
        """`sub_query`, asked again up to `max_retries` times until the regex finds a match in the reply."""
        if max_retries is not None and max_retries < 0:
            raise ValueError("max_retries must be >= 0")
        (answer,) = self.fan_out(
            [prompt],
            [context_slice],
            model=model,
            schema=schema,
            cache=cache,
            validate_regex=_regex_source(validate_regex),
            max_retries=max_retries,
            retry_prompt=retry_prompt,
        )
        return answer

    def budget(self) -> dict[str, Any]:
        """The model calls, tokens and cost that are spent, and what is left."""
        report, _ = self._ask({"kind": "budget"}, "", RuntimeError)
        return dict(report)

    def set_backend(self, name: str) -> str:
        """Choose who answers: auto, api, claude, codex, gemini, kimi or aider."""
        confirmation, _ = self._ask({"kind": "set_backend", "name": str(name)}, "", ValueError)
        return str(confirmation)

    def get_config(self) -> dict[str, Any]:
        """The backend and its settings."""
        report, _ = self._ask({"kind": "get_config"}, "", RuntimeError)
        return dict(report)

    def fan_out(
        self,
        prompts: list[Any],
        slices: list[Any],
        left_out: int = 0,
        *,
        schema: object = None,
        cache: bool = True,
        **options: Any,
    ) -> list[Any]:
        """Ask each prompt about its slice. `left_out` counts those that a limit cut, for the reply's notice."""
        import json

        _check_types(prompts, options)
        if not prompts:
            return []
        schema_text = schema if schema is None or isinstance(schema, str) else json.dumps(schema)
        stream, lengths = _as_stream(prompts, slices)
        options = {**options, "schema": schema_text, "cache": bool(cache)}
        call = {"kind": "sub_query", "lengths": lengths, "left_out": left_out, "options": options}
        answers, _ = self._ask(call, stream, SubQueryError)

        parse = str if schema is None else json.loads
        results = [parse(answer["Ok"]) if "Ok" in answer else None for answer in answers]
        failures = {index: answer["Err"] for index, answer in enumerate(answers) if "Err" in answer}
        if failures:
            raise _error(results, failures)
        return results


def _check_types(prompts: list[Any], options: dict[str, Any]) -> None:
    if not all(isinstance(prompt, str) for prompt in prompts):
        raise TypeError("a prompt must be a str; the data goes in the slice")
    for name, kind in _OPTION_TYPES.items():
        if not isinstance(options.get(name), kind | None):
            raise TypeError(f"{name} must be {kind.__name__} or None")


def _as_stream(prompts: list[str], slices: list[Any]) -> tuple[str, list[tuple[int, int | None]]]:
    """The texts joined, since they may be far larger than a message, and the lengths of each prompt and slice."""
    parts = []
    lengths = []
    for prompt, context_slice in zip(prompts, slices, strict=True):
        text = as_string(context_slice)
        parts += [prompt, text]
        lengths.append((len(prompt), None if context_slice is None else len(text)))
    return without_surrogates("".join(parts)), lengths


def _error(results: list[Any], failures: dict[int, Any]) -> SubQueryError:
    errors = {index: failure["message"] for index, failure in failures.items()}
    kind = SubQueryValidationError if all(failure["is_invalid"] for failure in failures.values()) else SubQueryError
    index, message = next(iter(errors.items()))
    if len(results) > 1:
        message = (
            f"{len(errors)} of {len(results)} sub-queries failed; see .results and .errors. The others are cached, "
            f"so running this again pays only for those. The first, at index {index}: {message}"
        )
    return kind(message, results, errors)


def as_list(name: str, items: Iterable[Any]) -> list[Any]:
    if isinstance(items, (str, bytes, dict)):
        raise TypeError(f"{name} must be a list, not a {type(items).__name__}")
    return list(items)


def _regex_source(regex: Regex | None) -> str | None:
    """The pattern as text, with the flags of a compiled one in front."""
    if not isinstance(regex, re.Pattern):
        return regex or None
    letters = "".join(letter for flag, letter in _FLAG_LETTERS.items() if regex.flags & flag)
    return f"(?{letters}){regex.pattern}" if letters else regex.pattern
