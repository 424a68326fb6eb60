"""Turning a context into text, and a helper's arguments into a pattern."""

import re
from typing import Any

from aleph._core import Text

Regex = str | re.Pattern[str]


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
        return ctx.string()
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
