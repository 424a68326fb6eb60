"""Reading and cutting the context. Only LF ends a line."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Self, TypedDict, overload

from aleph._core import Text
from aleph.repl.helpers._text import Regex, as_pattern, as_text

__all__ = ["peek", "lines", "show", "head", "tail", "search", "chunk", "chunk_lines"]

# Above this size, `chunk_lines` reads each chunk only when it is used.
_EAGER_CHARS = 64_000_000


class SearchResult(TypedDict):
    match: str
    line_num: int
    context: str


class SearchResults(list[SearchResult]):
    total: int = 0
    """The number of matching lines, which may be more than were returned."""


class LineChunk(str):
    line: int
    """The number of its first line, not counting a repeated header."""
    path: str | None

    def __new__(cls, text: str, line: int = 0, path: str | None = None) -> Self:
        chunk = super().__new__(cls, text)
        chunk.line, chunk.path = line, path
        return chunk


class LineChunks(Sequence[LineChunk]):
    def __init__(self, text: Text, header: str, places: list[tuple[int, int, int]]) -> None:
        self._text, self._header, self._places = text, header, places

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, index: int) -> LineChunk: ...
    @overload
    def __getitem__(self, index: slice) -> "LineChunks": ...
    def __getitem__(self, index: int | slice) -> "LineChunk | LineChunks":
        if isinstance(index, slice):
            return LineChunks(self._text, self._header, self._places[index])
        start, end, line = self._places[index]
        return LineChunk((self._header if start else "") + self._text.bytes(start, end), line)

    def __repr__(self) -> str:
        return f"<{len(self):,} chunks; index or iterate to read them>"


def peek(ctx: object, start: int = 0, end: int | None = None) -> str:
    """The characters `ctx[start:end]`."""
    return ctx[start:end] if isinstance(ctx, str) else as_text(ctx).chars(start or 0, end)


def lines(ctx: object, start: int = 0, end: int | None = None) -> str:
    """A Python slice of the lines, as one string: it counts from 0 and leaves out `end`."""
    return as_text(ctx).lines(start or 0, end)


def show(ctx: object, first: int, last: int | None = None, path: str | None = None) -> str:
    """The lines numbered `first` to `last`, both included, each after its number."""
    if path is not None:
        raise ValueError("this context is a single text, so it has no paths")
    return as_text(ctx).shown(first, first if last is None else last)


def head(ctx: object, n: int = 10) -> str:
    """The first `n` lines."""
    return as_text(ctx).lines(0, n)


def tail(ctx: object, n: int = 10) -> str:
    """The last `n` lines."""
    return as_text(ctx).lines(-n, None) if n else ""


def search(
    ctx: object, pattern: Regex, context_lines: int = 2, flags: int = 0, max_results: int | None = 20
) -> SearchResults:
    """`[{match, line_num, context}]` for the first matching lines. `.total` counts them all."""
    if isinstance(context_lines, re.RegexFlag):
        raise TypeError("the second argument is context_lines; pass flags by name, as in flags=re.IGNORECASE")
    if context_lines < 0 or (max_results or 0) < 0:
        raise ValueError("context_lines and max_results must be >= 0")
    text = as_text(ctx)
    total, hits = text.page(as_pattern(pattern, flags), 0, sys.maxsize if max_results is None else max_results)
    found: Iterable[SearchResult] = (
        {
            "match": text.lines(line, line + 1),
            "line_num": line + text.base,
            "context": text.lines(max(line - context_lines, 0), line + context_lines + 1),
        }
        for line, _ in hits
    )
    results = SearchResults(found)
    results.total = total
    return results


def chunk(ctx: object, chunk_size: int, overlap: int = 0) -> list[str]:
    """Pieces of exactly `chunk_size` characters, but for the last. It cuts through lines."""
    if chunk_size <= 0:
        raise ValueError("chunk_size must be > 0")
    if overlap < 0:
        raise ValueError("overlap must be >= 0")
    if overlap >= chunk_size:
        raise ValueError("overlap must be < chunk_size")
    text = ctx if isinstance(ctx, str) else as_text(ctx)
    length = len(text) if isinstance(text, str) else text.char_count
    starts = range(0, max(length - overlap, min(length, 1)), chunk_size - overlap)
    return [peek(text, start, start + chunk_size) for start in starts]


def chunk_lines(ctx: object, max_chars: int) -> Sequence[LineChunk]:
    """Strings of whole lines that cover the text once. Each has `.line`, its first line's number.

    A CSV record is never split, and the header opens every chunk. A line that is longer than
    `max_chars` is a chunk of its own. The result is a list, or for a very large text a sequence
    that reads each chunk when it is used.
    """
    if max_chars <= 0:
        raise ValueError("max_chars must be > 0")
    text = as_text(ctx)
    header, places = text.chunk_plan(max_chars)
    chunks = LineChunks(text, header, places)
    return list(chunks) if text.char_count <= _EAGER_CHARS else chunks
