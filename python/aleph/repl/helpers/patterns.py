"""Regexes over the context as one string, with the results of `re`."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from aleph._core import Text
from aleph.repl.helpers._text import (
    SURROGATE,
    Regex,
    as_found,
    as_pattern,
    as_text,
    found_groups,
    sparse_matches,
    takes_string,
)

__all__ = [
    "contains",
    "contains_any",
    "contains_all",
    "count_matches",
    "find_all",
    "first_match",
    "replace_all",
    "split_by",
    "between",
    "before",
    "after",
]

# Each helper asks the core first, which answers None where only `re` is exact.


def _first_span(text: Text, pattern: Regex, flags: int = 0) -> tuple[int, ...]:
    """The start and end of the first match; empty if there is none."""
    compiled = as_pattern(pattern, flags)
    span = text.first_match(compiled)
    if span is not None:
        return tuple(span)
    found = compiled.search(text.string(keep=True))
    return found.span() if found else ()


def _sparse_matches(text: Text, compiled: re.Pattern[str]) -> Iterator[re.Match[str]] | None:
    return sparse_matches(text, compiled, lambda: text.string(keep=True))


def _as_patterns(patterns: Iterable[Regex]) -> Iterable[Regex]:
    # Iterating a lone string would search for each of its characters.
    return [patterns] if isinstance(patterns, str) else patterns


@takes_string
def contains(ctx: object, pattern: Regex, flags: int = 0) -> bool:
    """Whether the pattern matches anywhere."""
    return bool(_first_span(as_text(ctx), pattern, flags))


@takes_string
def contains_any(ctx: object, patterns: Iterable[Regex], flags: int = 0) -> bool:
    """Whether one of the patterns matches."""
    text = as_text(ctx)
    return any(contains(text, pattern, flags) for pattern in _as_patterns(patterns))


@takes_string
def contains_all(ctx: object, patterns: Iterable[Regex], flags: int = 0) -> bool:
    """Whether each of the patterns matches."""
    text = as_text(ctx)
    return all(contains(text, pattern, flags) for pattern in _as_patterns(patterns))


@takes_string
def count_matches(ctx: object, pattern: Regex, flags: int = 0) -> int:
    """The number of matches. `grep_c` counts lines instead."""
    text = as_text(ctx)
    compiled = as_pattern(pattern, flags)
    count = text.count_matches(compiled)
    if count is not None:
        return count
    matches = _sparse_matches(text, compiled) or compiled.finditer(text.string(keep=True))
    return sum(1 for _ in matches)


@takes_string
def find_all(ctx: object, pattern: Regex, flags: int = 0) -> list[Any]:
    """What `re.findall(pattern, ctx, flags)` gives."""
    text = as_text(ctx)
    compiled = as_pattern(pattern, flags)
    found = text.find_all(compiled, found_groups(compiled))
    if found is not None:
        return found
    matches = _sparse_matches(text, compiled)
    return compiled.findall(text.string(keep=True)) if matches is None else as_found(matches, compiled.groups)


@takes_string
def first_match(ctx: object, pattern: Regex, flags: int = 0) -> str | None:
    """The text of the first match, or None."""
    text = as_text(ctx)
    span = _first_span(text, pattern, flags)
    return text.chars(span[0], span[1]) if span else None


@takes_string
def replace_all(ctx: object, pattern: Regex, replacement: str | Callable[[re.Match[str]], str], flags: int = 0) -> str:
    """What `re.sub` gives. The context stays as it is."""
    text = as_text(ctx)
    compiled = as_pattern(pattern, flags)
    if isinstance(replacement, str) and "\\" not in replacement and not re.search(SURROGATE, replacement):
        replaced = text.replace(compiled, replacement)
        if replaced is not None:
            return replaced
    return compiled.sub(replacement, text.string(keep=True))


@takes_string
def split_by(ctx: object, pattern: Regex, flags: int = 0) -> list[str]:
    """What `re.split` gives."""
    text = as_text(ctx)
    compiled = as_pattern(pattern, flags)
    parts = None if compiled.groups else text.split(compiled)
    return compiled.split(text.string(keep=True)) if parts is None else parts


@takes_string
def between(ctx: object, start_pattern: str, end_pattern: str, include_markers: bool = False) -> list[str]:
    """The shortest stretches from one pattern to the other, across lines."""
    text = as_text(ctx)
    compiled = re.compile(f"{_enclosed(start_pattern)}(.*?){_enclosed(end_pattern)}", re.DOTALL)
    group = 0 if include_markers else re.compile(start_pattern).groups + 1
    found = text.find_all(compiled, [group])
    if found is not None:
        return found
    return [match[group] for match in compiled.finditer(text.string(keep=True))]


def _enclosed(pattern: str) -> str:
    """The pattern as a group, with leading flags such as `(?i)` made local to it."""
    flags = re.match(r"\(\?([aims]+)\)", pattern)
    return f"(?{flags[1]}:{pattern[flags.end() :]})" if flags else f"(?:{pattern})"


@takes_string
def before(ctx: object, pattern: Regex) -> str:
    """The text before the first match; all of it if there is none."""
    text = as_text(ctx)
    span = _first_span(text, pattern)
    return text.chars(0, span[0] if span else None)


@takes_string
def after(ctx: object, pattern: Regex) -> str:
    """The text after the first match; nothing if there is none."""
    text = as_text(ctx)
    span = _first_span(text, pattern)
    return text.chars(span[1], None) if span else ""
