"""Finding what is there without a pattern."""

import operator
from collections.abc import Callable
from typing import NotRequired, TypedDict

from aleph.repl.helpers._text import as_text, takes_string

__all__ = ["semantic_search", "log_templates"]


class Passage(TypedDict):
    path: NotRequired[str]
    line: int
    page: NotRequired[int | str]
    score: float
    preview: str
    index: int
    start_char: int
    end_char: int


class LogTemplate(TypedDict):
    template: str
    count: int
    first_line: int
    last_line: int
    first_path: NotRequired[str]
    last_path: NotRequired[str]
    lines: NotRequired[list[int] | list[tuple[str, int]]]


class SharedIndex:
    """Stands for a context whose index the server holds. `ranked` is called as `Text.ranked` is."""

    def __init__(self, ranked: Callable[[str, int, int, int], list[Passage]]) -> None:
        self.ranked = ranked


@takes_string
def semantic_search(
    ctx: object, query: str, chunk_size: int = 1000, overlap: int = 100, top_k: int = 5, embed_dim: int = 256
) -> list[Passage]:
    """The passages that best match the query's words, by BM25: `[{line, score, preview}]`.

    It matches words and their stems, not meanings. `preview` is the best part, and `line` its first line.
    `embed_dim` is not used.
    """
    if min(chunk_size, overlap) < 0:
        raise ValueError("chunk_size must be > 0, and overlap must be >= 0")
    index = ctx if isinstance(ctx, SharedIndex) else as_text(ctx)
    return index.ranked(query, chunk_size, overlap, max(operator.index(top_k), 0))


def log_templates(ctx: object, lines: bool = False) -> list[LogTemplate]:
    """The kinds of line in a log, the commonest first: `[{template, count, first_line, last_line}]`.

    `<*>` stands for a value. `lines=True` adds each one's line numbers. In a folder, these are
    `(path, line)`, and there are `first_path` and `last_path`.
    """
    return as_text(ctx).templates(bool(lines))
