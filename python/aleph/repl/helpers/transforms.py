"""Changed copies of the context, which itself stays as it is."""

from aleph.repl.helpers._text import as_string, as_text, takes_string

__all__ = [
    "truncate",
    "wrap_text",
    "dedent_text",
    "indent_text",
    "normalize_whitespace",
    "remove_punctuation",
    "to_lower",
    "to_upper",
    "to_title",
]


def truncate(ctx: object, max_len: int = 100, suffix: str = "...") -> str:
    """At most `max_len` characters, of which the last are `suffix` if some were cut."""
    text = as_text(ctx)
    max_len = max(max_len, 0)
    if text.char_count <= max_len:
        return text.string()
    kept = text.chars(0, max(max_len - len(suffix), 0))
    return (kept + suffix)[:max_len]


def wrap_text(ctx: object, width: int = 80) -> str:
    """What `textwrap.fill` gives."""
    import textwrap

    return textwrap.fill(as_string(ctx), width)


def dedent_text(ctx: object) -> str:
    """What `textwrap.dedent` gives."""
    import textwrap

    return textwrap.dedent(as_string(ctx))


@takes_string
def indent_text(ctx: object, prefix: str = "  ") -> str:
    """The lines with `prefix` before each, blank ones too."""
    return as_text(ctx).indented(prefix)


def normalize_whitespace(ctx: object) -> str:
    """The lines, each trimmed and with single spaces between its words."""
    return as_text(ctx).with_single_spaces()


def remove_punctuation(ctx: object) -> str:
    """Only the word characters and the white space."""
    return as_text(ctx).without_punctuation()


def to_lower(ctx: object) -> str:
    """The text in lower case."""
    return as_string(ctx).lower()


def to_upper(ctx: object) -> str:
    """The text in upper case."""
    return as_string(ctx).upper()


def to_title(ctx: object) -> str:
    """The text in title case."""
    return as_string(ctx).title()
