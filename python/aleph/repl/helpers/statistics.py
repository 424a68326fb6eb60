"""Counts over the context."""

from aleph.repl.helpers._text import as_text

__all__ = [
    "line_count",
    "char_count",
    "word_count",
    "sentence_count",
    "paragraph_count",
    "unique_words",
    "word_frequency",
    "ngrams",
]


def line_count(ctx: object) -> int:
    """The number of lines. A final line break adds none."""
    return as_text(ctx).line_count


def char_count(ctx: object, include_whitespace: bool = True) -> int:
    """The number of characters, with or without spaces, tabs and line breaks."""
    text = as_text(ctx)
    return text.char_count if include_whitespace else text.count_visible_chars()


def word_count(ctx: object) -> int:
    """What `len(ctx.split())` gives."""
    return as_text(ctx).count_words()


def sentence_count(ctx: object) -> int:
    """The number of stretches between `.`, `!` and `?` that are not blank."""
    return as_text(ctx).count_sentences()


def paragraph_count(ctx: object) -> int:
    """The number of runs of lines between blank lines."""
    return as_text(ctx).count_paragraphs()


def unique_words(ctx: object, case_insensitive: bool = True) -> list[str]:
    """Each run of word characters once, in order of first appearance."""
    return as_text(ctx).vocabulary(bool(case_insensitive))


def word_frequency(ctx: object, top_n: int | None = 20, case_insensitive: bool = True) -> list[tuple[str, int]]:
    """`[(word, count)]`, commonest first. With `top_n=None`, every word."""
    return as_text(ctx).commonest_words(_limit(top_n), bool(case_insensitive))


def ngrams(ctx: object, n: int = 2, top_k: int | None = 20) -> list[tuple[tuple[str, ...], int]]:
    """`[(words, count)]` for the commonest runs of `n` lowercased words."""
    if n <= 0:
        raise ValueError("n must be > 0")
    return as_text(ctx).commonest_ngrams(n, _limit(top_k))


def _limit(top: int | None) -> int | None:
    return None if top is None else max(top, 0)
