"""What only the positions of a page's characters say: raised digits, and the columns of a table.

A `Layout` cuts each line of a page into `Cell`s at its wide gaps. Neighbouring lines that have several are a table.
"""

import ctypes
import itertools
import re
from typing import Any, NamedTuple

from pypdfium2 import raw

# These are in heights of a line.
_COLUMN_GAP = 0.8
_WIDEST_USUAL_CHAR = 0.5
_POWER_MARGIN = 1 / 4
"""How near a power stands to its base, and how far below the base's top it starts."""
_LEAST_RISE = 1 / 6

_SHORT_LINE_CHARS = 60
_FILLER = "\x01"
"""It keeps the offsets of later characters until the text is done."""

_LINE = re.compile(r"[^\r\n]+")
_WORD = re.compile(r"\S+")
_BREAK_BETWEEN_DIGITS = re.compile(r"(?<=\d)\r\n(?=[-−]?\d)")
_SEVERAL_DIGITS = re.compile(r"\d[-−]?\d+")


class Cell(NamedTuple):
    left: float
    right: float
    text: str


class _Phrase:
    """Words with no wide gap between them: their edges on the page, and their offsets in its text."""

    def __init__(self, left: float, right: float, start: int, end: int) -> None:
        self.left = left
        self.right = right
        self.start = start
        self.end = end


class Layout:
    def __init__(self, text_page: Any) -> None:
        # The handle is valid only while its owner lives.
        self._owner = text_page
        self._page = text_page.raw
        self._text: str = text_page.get_text_range(errors="replace")

    def text(self) -> str:
        if not self._has_same_offsets():
            return self._text.replace("\r\n", "\n")
        self._text = _BREAK_BETWEEN_DIGITS.sub(self._join_power, self._text)
        rows = [self._cells(*line.span()) for line in _LINE.finditer(self._text)]
        lines = []
        for _, neighbours in itertools.groupby(rows, key=lambda cells: len(cells) > 1):
            lines += _aligned(list(neighbours))
        return "\n".join(lines).replace(_FILLER, "")

    def _has_same_offsets(self) -> bool:
        """PDFium counts in UTF-16, where some characters take two places."""
        return len(self._text.encode("utf-16-le", "replace")) == 2 * len(self._text)

    def _box(self, offset: int) -> Any:
        box = raw.FS_RECTF()
        raw.FPDFText_GetLooseCharBox(self._page, raw.FPDFText_GetCharIndexFromTextIndex(self._page, offset), box)
        return box

    def _baseline(self, offset: int) -> float:
        x = ctypes.c_double()
        y = ctypes.c_double()
        raw.FPDFText_GetCharOrigin(self._page, raw.FPDFText_GetCharIndexFromTextIndex(self._page, offset), x, y)
        return y.value

    def _join_power(self, line_break: re.Match[str]) -> str:
        """PDFium can take a raised digit for the start of a line."""
        base = self._box(line_break.start() - 1)
        power = self._box(line_break.end())
        margin = (base.top - base.bottom) * _POWER_MARGIN
        is_adjacent = abs(power.left - base.right) < margin
        is_raised = base.bottom < power.bottom < base.top - margin
        return "^" + _FILLER if is_adjacent and is_raised else line_break[0]

    def _cells(self, start: int, end: int) -> list[Cell]:
        """Only a line that is short, or wide for its characters, is looked at word by word."""
        first = self._box(start)
        last = self._box(end - 1)
        height = first.top - first.bottom
        is_wide = last.right - first.left > (end - start) * height * _WIDEST_USUAL_CHAR
        is_short = end - start < _SHORT_LINE_CHARS
        if height <= 0 or not (is_wide or is_short):
            return [Cell(first.left, last.right, self._with_powers(start, end))]
        phrases = self._phrases(start, end, height * _COLUMN_GAP)
        if not phrases:
            return [Cell(0, 0, "")]
        return [Cell(each.left, each.right, self._with_powers(each.start, each.end)) for each in phrases]

    def _phrases(self, start: int, end: int, wide_gap: float) -> list[_Phrase]:
        phrases: list[_Phrase] = []
        for word in _WORD.finditer(self._text, start, end):
            left = self._box(word.start()).left
            right = self._box(word.end() - 1).right
            if phrases and left - phrases[-1].right < wide_gap:
                phrases[-1].right = right
                phrases[-1].end = word.end()
            else:
                phrases.append(_Phrase(left, right, word.start(), word.end()))
        return phrases

    def _with_powers(self, start: int, end: int) -> str:
        """A raised digit after a digit is a power or a note's mark, and not part of the number."""

        def mark(number: re.Match[str]) -> str:
            digits = number[0]
            raised = self._first_raised(range(start + number.start(), start + number.end()))
            return digits if raised is None else f"{digits[:raised]}^{digits[raised:]}"

        return _SEVERAL_DIGITS.sub(mark, self._text[start:end])

    def _first_raised(self, offsets: range) -> int | None:
        """Which of these characters starts a raised ending, if they have one."""
        first = self._box(offsets[0])
        threshold = self._baseline(offsets[0]) + (first.top - first.bottom) * _LEAST_RISE
        if self._baseline(offsets[-1]) <= threshold:
            return None
        baselines = [self._baseline(offset) for offset in offsets]
        # In turned text, every character is above the last.
        has_two_levels = len({round(baseline) for baseline in baselines}) == 2
        runs_rightwards = self._box(offsets[-1]).left > first.left
        if not (has_two_levels and runs_rightwards):
            return None
        return next(index for index, baseline in enumerate(baselines) if baseline > threshold)


def _aligned(rows: list[list[Cell]]) -> list[str]:
    """The rows as lines. The columns are the fullest row's."""
    if len(rows) == 1:
        return [" ".join(cell.text for cell in rows[0])]
    columns = max(rows, key=len)
    return [_tabbed(cells, columns) for cells in rows]


def _tabbed(cells: list[Cell], columns: list[Cell]) -> str:
    """Each cell under its nearest column, with a tab between columns. An empty cell keeps its tab."""
    if len(cells) == len(columns):
        return "\t".join(cell.text for cell in cells)
    texts = [""] * len(columns)
    first_free = 0
    for index, cell in enumerate(cells):
        later_cells = len(cells) - index - 1
        candidates = columns[first_free : len(columns) - later_cells]
        distances = [_distance(cell, column) for column in candidates]
        nearest = first_free + distances.index(min(distances))
        texts[nearest] = cell.text
        first_free = nearest + 1
    return "\t".join(texts)


def _distance(cell: Cell, column: Cell) -> float:
    """The gap between them, or 0 if they overlap."""
    return max(column.left - cell.right, cell.left - column.right, 0)
