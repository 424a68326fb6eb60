"""Comparing texts that you pass in."""

import re

from aleph.repl.helpers._text import as_string

__all__ = ["diff", "similarity", "common_lines", "diff_lines", "embed_text"]


def _lines(ctx: object) -> list[str]:
    text = as_string(ctx)
    return text.removesuffix("\n").split("\n") if text else []


def _lines_with_ends(ctx: object) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", as_string(ctx))


def diff(ctx1: object, ctx2: object, context_lines: int = 3) -> str:
    """A unified diff; empty if the texts are the same."""
    import difflib

    changes = difflib.unified_diff(_lines_with_ends(ctx1), _lines_with_ends(ctx2), n=context_lines)
    # Otherwise a last line without a line break would run into the next line of the diff.
    return "".join(line if line.endswith("\n") else line + "\n" for line in changes)


def similarity(ctx1: object, ctx2: object) -> float:
    """The ratio of `difflib.SequenceMatcher`, from 0 to 1."""
    import difflib

    return difflib.SequenceMatcher(None, as_string(ctx1), as_string(ctx2)).ratio()


def common_lines(ctx1: object, ctx2: object) -> list[str]:
    """The lines that both texts have, once each."""
    second = set(_lines(ctx2))
    return [line for line in dict.fromkeys(_lines(ctx1)) if line in second]


def diff_lines(ctx1: object, ctx2: object) -> dict[str, list[str]]:
    """`{only_in_first, only_in_second}`: the lines that just one text has, once each."""
    first = dict.fromkeys(_lines(ctx1))
    second = dict.fromkeys(_lines(ctx2))
    return {
        "only_in_first": [line for line in first if line not in second],
        "only_in_second": [line for line in second if line not in first],
    }


def embed_text(text: str, dim: int = 256) -> list[float]:
    """Hashed counts of ASCII words, as a unit vector. It compares words, not meaning."""
    import collections
    import hashlib
    import math

    if dim <= 0:
        raise ValueError("dim must be > 0")
    vector = [0.0] * dim
    words = re.findall(r"[a-z0-9_]{2,}", as_string(text).lower())
    for word, count in collections.Counter(words).items():
        digest = hashlib.blake2b(word.encode(), digest_size=4).digest()
        vector[int.from_bytes(digest, "little") % dim] += count
    length = math.sqrt(sum(weight * weight for weight in vector)) or 1.0
    return [weight / length for weight in vector]
