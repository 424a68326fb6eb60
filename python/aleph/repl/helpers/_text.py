"""Turning a context into text, and a helper's arguments into a pattern."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from aleph._core import Text

Regex = str | re.Pattern[str]
SURROGATE = "[\ud800-\udfff]"
"""A pattern for the characters that a `str` can hold and UTF-8 cannot."""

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
    package, _, _ = type(value).__module__.partition(".")
    return package in ("numpy", "pandas") and bool(getattr(value, "ndim", 0))


def as_string(ctx: object) -> str:
    """Any value as the text that helpers read: a table as CSV, and a list or a dict as JSON."""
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
        return Text(re.sub(SURROGATE, "\ufffd", string))


def without_surrogates(value: object) -> str:
    """The value as a string that can be sent to the server."""
    return as_text(value).string()


def sparse_matches(
    text: Text, compiled: re.Pattern[str], string: Callable[[], str], limit: int | None = None
) -> Iterator[re.Match[str]] | None:
    """What `finditer` gives, from the places where the core says a match may start; None if `re` alone is quicker."""

    def matches(starts: list[int]) -> Iterator[re.Match[str]]:
        if not starts:
            return
        whole = string()
        end = 0
        for start in starts:
            if start >= end and (match := compiled.match(whole, start)):
                end = match.end()
                yield match

    starts = text.match_starts(compiled, limit)
    return None if starts is None else matches(starts)


def found_groups(compiled: re.Pattern[str]) -> Sequence[int]:
    """The groups that `findall` gives: all that there are, or else the whole match."""
    return range(1, compiled.groups + 1) if compiled.groups else [0]


def as_found(matches: Iterator[re.Match[str]], groups: int) -> list[Any]:
    """What `findall` makes of matches."""
    if groups > 1:
        return [match.groups("") for match in matches]
    return [match[groups] or "" for match in matches]
