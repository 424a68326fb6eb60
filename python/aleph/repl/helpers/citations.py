"""The form of a citation."""

import contextlib
import operator
from typing import Any, NotRequired, TypedDict

_SNIPPET_CHARS = 500
_LINE_NUMBER_LIMIT = 2**63


class Citation(TypedDict):
    snippet: str
    line_range: tuple[int, int] | None
    note: str | None
    path: NotRequired[str]
    page: NotRequired[int | str]


def cite(snippet: str, line_range: Any = None, note: str | None = None) -> Citation:
    """A citation record. Here there is no context to check it against; `cite` in a cell does that."""
    if not isinstance(snippet, str):
        raise TypeError(f"snippet must be the quoted text, not a {type(snippet).__name__}")
    lines = None if line_range is None else _as_line_range(line_range)
    return {"snippet": snippet[:_SNIPPET_CHARS], "line_range": lines, "note": note}


def _as_line_range(given: Any) -> tuple[int, int]:
    """One number stands for that line alone."""
    ends = (given, given) if isinstance(given, int) else given
    with contextlib.suppress(TypeError, ValueError):
        start, end = map(operator.index, ends)
        if 0 <= start <= end < _LINE_NUMBER_LIMIT:
            return start, end
    raise ValueError(f"line_range must be two line numbers with 0 <= start <= end, not {given!r}")
