"""Turning a context into text, and a helper's arguments into a pattern."""

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from aleph._core import Text

Regex = str | re.Pattern[str]
_Helper = TypeVar("_Helper", bound=Callable[..., Any])

STRING_TAKERS: set[Callable[..., Any]] = set()
"""The helpers that are marked with `takes_string`."""


def takes_string(helper: _Helper) -> _Helper:
    """Marks a helper whose first argument after the context may be a string, such as a pattern or a path.

    In a cell, the others refuse a string there: the caller must have meant it as the text to read.
    """
    STRING_TAKERS.add(helper)
    return helper


def as_pattern(pattern: Regex, flags: int = 0) -> re.Pattern[str]:
    if isinstance(flags, bool):
        raise TypeError("flags takes the flags of re, such as re.IGNORECASE, not True or False")
    return re.compile(pattern, flags)


def is_abridged(value: object) -> bool:
    """Whether `str` would leave out the middle, as it does for the arrays of numpy and pandas."""
    return type(value).__module__.partition(".")[0] in ("numpy", "pandas") and bool(getattr(value, "ndim", 0))


def as_string(ctx: object) -> str:
    if isinstance(ctx, str):
        return ctx
    if isinstance(ctx, Text):
        return ctx.string(keep=True)
    if ctx is None:
        return ""
    if isinstance(ctx, (bytes, bytearray)):
        return ctx.decode(errors="replace")
    if is_abridged(ctx):
        table: Any = ctx
        return str(table.to_csv()) if hasattr(table, "to_csv") else as_string(table.tolist())
    if isinstance(ctx, (dict, list, tuple)):
        import json

        try:
            return json.dumps(ctx, indent=2, ensure_ascii=False, default=str)
        except (TypeError, ValueError):
            # JSON has no keys like (1, 2), and no cycles.
            pass
    if hasattr(ctx, "__fspath__"):
        raise TypeError("a helper takes text, not a path; pass path.read_text(), or use REPLEnvironment(path)")
    return str(ctx)


def as_text(ctx: object) -> Text:
    """The context, indexed. Its lines are numbered from 0 unless it is a `Text` already."""
    if isinstance(ctx, Text):
        return ctx
    string = as_string(ctx)
    try:
        return Text(string)
    except UnicodeEncodeError:
        return Text(re.sub("[\ud800-\udfff]", "\ufffd", string))


def sparse_matches(
    text: Text, compiled: re.Pattern[str], string: Callable[[], str], limit: int | None = None
) -> Iterator[re.Match[str]] | None:
    """What `finditer` gives, from the places where the core says a match may start; None if `re` alone is quicker."""

    def matches(starts: list[int]) -> Iterator[re.Match[str]]:
        whole, end = string() if starts else "", 0
        for start in starts:
            if start >= end and (match := compiled.match(whole, start)):
                end = match.end()
                yield match

    starts = text.match_starts(compiled, limit)
    return None if starts is None else matches(starts)


def as_found(matches: Iterator[re.Match[str]], groups: int) -> list[Any]:
    """What `findall` makes of matches."""
    return [match.groups("") if groups > 1 else match[groups] or "" for match in matches]
