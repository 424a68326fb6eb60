"""Line by line, over the whole context. Nothing is capped."""

import re

from aleph._core import Text
from aleph.repl.helpers._text import Regex, as_pattern, as_text, takes_string

__all__ = [
    "grep",
    "grep_v",
    "grep_c",
    "uniq",
    "strip_lines",
    "non_blank_lines",
    "blank_lines",
    "sort_lines",
    "number_lines",
    "columns",
]


@takes_string
def grep(ctx: object, pattern: Regex, flags: int = 0) -> list[str]:
    """The lines that match."""
    return as_text(ctx).matching_lines(as_pattern(pattern, flags), False)


@takes_string
def grep_v(ctx: object, pattern: Regex, flags: int = 0) -> list[str]:
    """The lines that do not match."""
    return as_text(ctx).matching_lines(as_pattern(pattern, flags), True)


@takes_string
def grep_c(ctx: object, pattern: Regex, flags: int = 0) -> int:
    """The number of lines that match."""
    total, _, _ = as_text(ctx).page(as_pattern(pattern, flags), {})
    return total


def uniq(ctx: object) -> list[str]:
    """The lines, without those that repeat the line before."""
    return as_text(ctx).unrepeated_lines()


def strip_lines(ctx: object) -> list[str]:
    """The lines, without white space at their ends."""
    return as_text(ctx).stripped_lines()


def non_blank_lines(ctx: object) -> list[str]:
    """The lines that hold more than white space."""
    return as_text(ctx).non_blank_lines()


def blank_lines(ctx: object) -> list[int] | list[str]:
    """The numbers of the lines that hold only white space; in a folder, `path:number`."""
    text = as_text(ctx)
    numbers = text.blank_line_numbers()
    if not text.paths():
        return numbers
    places = (text.place(number - text.base) for number in numbers)
    return [f"{path}:{number}" for number, path, _ in places]


def sort_lines(ctx: object, reverse: bool = False, numeric: bool = False) -> list[str]:
    """The lines, sorted as text or by the first number in each (0 if it has none)."""
    return as_text(ctx).sorted_lines(bool(reverse), bool(numeric))


def number_lines(ctx: object, start: int | None = None) -> str:
    """The text with `N: ` before each line. N starts at the context's first number, or else at 1."""
    default = ctx.base if isinstance(ctx, Text) else 1
    return as_text(ctx).numbered(default if start is None else start)


def columns(ctx: object, col: int, delim: Regex = r"\s+") -> list[str]:
    """Field `col`, from 0, of each line split at the regex `delim`. Shorter lines are skipped."""
    if delim == r"\s+" and col >= 0:
        return as_text(ctx).fields(col)
    return as_text(ctx).column(re.compile(delim), col)
