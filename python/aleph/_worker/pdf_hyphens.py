"""Joining the words that a PDF splits at a line's end. The document's own spelling decides on the hyphen."""

import re
from collections.abc import Iterator

# PDFium joins the lines around a hyphen that ends one, and leaves this mark in its place.
_BREAK = "[\x02\ufffe]"
_SPLIT_WORD = re.compile(rf"\b(\w+){_BREAK}(?=(\w*))")
_SHORTEST_COMPOUND_PART = 4
"""Shorter halves are often words only by chance, as in `be-low`."""


def join_split_words(pages: list[str]) -> Iterator[str]:
    if not any(re.search(_BREAK, page) for page in pages):
        return iter(pages)
    spelling = _Spelling("".join(pages).lower())
    return (_SPLIT_WORD.sub(spelling.join, page) if re.search(_BREAK, page) else page for page in pages)


class _Spelling:
    """The words and the compounds that a document has in one piece."""

    def __init__(self, document: str) -> None:
        unsplit = re.sub(rf"\w+{_BREAK}\w+", "", document)
        self._words = set(re.findall(r"\w+", unsplit))
        self._compounds = set(re.findall(r"(?=\b(\w+-\w+))", document))

    def join(self, split: re.Match[str]) -> str:
        """What replaces the first half and the mark."""
        return split[1] + "-" if self._keeps_hyphen(split) else split[1]

    def _keeps_hyphen(self, split: re.Match[str]) -> bool:
        left = split[1].lower()
        right = split[2].lower()
        joined = left + right
        if joined in self._words:
            return False
        if f"{left}-{right}" in self._compounds or not joined.isalpha():
            return True
        # In a longer compound or an address, a line breaks at a hyphen that was there.
        before = split.string[split.start() - 1 : split.start()]
        after = split.string[split.end(2) : split.end(2) + 1]
        if before in ("-", "/") or after in ("-", "/"):
            return True
        return all(len(half) >= _SHORTEST_COMPOUND_PART and half in self._words for half in (left, right))
