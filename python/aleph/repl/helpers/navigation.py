"""Reading and cutting the context. Only LF ends a line."""

import operator
import re
import sys
from collections.abc import Sequence
from typing import NotRequired, Self, TypedDict, overload

from aleph._core import Text
from aleph.repl.helpers._text import Regex, as_pattern, as_text, takes_string

__all__ = [
    "peek",
    "lines",
    "show",
    "head",
    "tail",
    "search",
    "chunk",
    "chunk_lines",
    "files",
    "file_text",
    "pages",
    "page_text",
]

# Above this size, `chunk_lines` reads each chunk only when it is used.
_EAGER_CHARS = 64_000_000


class SearchResult(TypedDict):
    match: str
    line_num: int
    context: str
    path: NotRequired[str]
    page: NotRequired[int | str]


class SearchResults(list[SearchResult]):
    total: int = 0
    """The number of matching lines, which may be more than were returned."""
    total_matches: int | None = None
    """The number of matches, where long lines or a text of one line hold more than `total`."""
    is_count_partial: bool = False
    """Whether counting stopped at ten million, so that `total_matches` is a lower bound."""


class LineChunk(str):
    line: int
    """The number of its first line, not counting a repeated header."""
    path: str | None
    page: int | str | None

    def __new__(cls, text: str, line: int = 0, path: str | None = None, page: int | str | None = None) -> Self:
        chunk = super().__new__(cls, text)
        chunk.line = line
        chunk.path = path
        chunk.page = page
        return chunk


class LineChunks(Sequence[LineChunk]):
    """Reads each chunk from the text when it is used."""

    def __init__(self, text: Text, places: list[list[int]]) -> None:
        self._text = text
        self._places = places

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, index: int) -> LineChunk: ...
    @overload
    def __getitem__(self, index: slice) -> "LineChunks": ...
    def __getitem__(self, index: int | slice) -> "LineChunk | LineChunks":
        if isinstance(index, slice):
            return LineChunks(self._text, self._places[index])
        header_start, header_end, start, end, line = self._places[index]
        header = self._text.bytes(header_start, header_end)
        return LineChunk(header + self._text.bytes(start, end), *self._text.place(line))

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
    return as_text(ctx).file(path).shown(first, first if last is None else last)


def head(ctx: object, n: int = 10) -> str:
    """The first `n` lines."""
    return as_text(ctx).lines(0, n)


def tail(ctx: object, n: int = 10) -> str:
    """The last `n` lines."""
    return as_text(ctx).lines(-n, None) if n else ""


@takes_string
def search(
    ctx: object,
    pattern: Regex,
    context_lines: int = 2,
    flags: int = 0,
    max_results: int | None = 20,
    offset: int | None = None,
) -> SearchResults:
    """`[{match, line_num, context}]` for the first matching lines. `.total` counts them all.

    In a folder, each also has `path`, and in a document `page`. Where long lines hold several
    matches, `.total_matches` counts those, and `offset` pages through them as `search_context` does:
    a long line then gives a result for each match, with a window around it as `match` and `context`.
    """
    if isinstance(context_lines, re.RegexFlag):
        raise TypeError("the second argument is context_lines; pass flags by name, as in flags=re.IGNORECASE")
    if context_lines < 0 or (max_results or 0) < 0:
        raise ValueError("context_lines and max_results must be >= 0")
    if (offset or 0) < 0:
        raise ValueError("offset must be >= 0")
    text = as_text(ctx)
    start = operator.index(offset or 0)
    end = sys.maxsize if max_results is None else start + operator.index(max_results)
    query = {"ranks": {"start": start, "end": end}, "later_matches": "count" if offset is None else "list"}
    total, hits, matches = text.page(as_pattern(pattern, flags), query)
    results = SearchResults()
    for line, lead in hits:
        window = None if offset is None else text.window(line, lead)
        results.append(_search_result(text, line, window, context_lines))
    results.total = total
    if matches:
        results.total_matches = matches["total"]
        results.is_count_partial = bool(matches["is_partial"])
    return results


def _search_result(text: Text, line: int, window: str | None, context_lines: int) -> SearchResult:
    """A `window` around the match takes the place of a long line and its neighbours."""
    number, path, page = text.place(line)
    result: SearchResult = {
        "match": window or text.lines_around(line, 0),
        "line_num": number,
        "context": window or text.lines_around(line, context_lines),
    }
    if path is not None:
        result["path"] = path
    if page is not None:
        result["page"] = page
    return result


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
    return [peek(text, start, start + chunk_size) for start in _chunk_starts(length, chunk_size, overlap)]


def _chunk_starts(length: int, chunk_size: int, overlap: int) -> range:
    """No chunk starts where it would only repeat the end of the one before."""
    if length == 0:
        return range(0)
    return range(0, max(length - overlap, 1), chunk_size - overlap)


def chunk_lines(ctx: object, max_chars: int) -> Sequence[LineChunk]:
    """Strings of whole lines that cover the text once. Each has `.line`, its first line's number.

    In a folder, a chunk holds one file at most, and has `.path`; in a document it has its first `.page`.
    A CSV record is never split, and the header opens every chunk. A line that is longer than
    `max_chars` is a chunk of its own. The result is a list, or for a very large text a sequence
    that reads each chunk when it is used.
    """
    if max_chars <= 0:
        raise ValueError("max_chars must be > 0")
    text = as_text(ctx)
    chunks = LineChunks(text, text.chunk_plan(max_chars))
    return list(chunks) if text.char_count <= _EAGER_CHARS else chunks


def files(ctx: object) -> list[str]:
    """The paths of a folder's files; none if the context is a single text."""
    return as_text(ctx).paths()


@takes_string
def file_text(ctx: object, path: str) -> str:
    """The text of one of a folder's files."""
    return as_text(ctx).file(path).string()


@takes_string
def pages(ctx: object, path: str | None = None) -> list[int | str]:
    """The numbers of a document's pages or slides, or the names of its sheets."""
    return as_text(ctx).file(path).pages()


@takes_string
def page_text(ctx: object, page: int | str, path: str | None = None) -> str:
    """The text of one page, slide or sheet."""
    return as_text(ctx).file(path).page_text(str(page))
