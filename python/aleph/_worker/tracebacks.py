"""Tracebacks that show the cells' own lines and none of Aleph's."""

import functools
import weakref
from collections.abc import Iterable
from types import CodeType

from aleph._worker.interrupts import Interrupted

# Old cells are kept only if they are needed, once the later ones have this much code.
_RECENT_CHARS = 64 << 10

# By address, since code objects of different cells can be equal.
_live_code: weakref.WeakValueDictionary[int, CodeType] = weakref.WeakValueDictionary()


def track_code(code: CodeType) -> None:
    """Its cell's source is kept for as long as it, or any function in it, can still run."""
    _live_code[id(code)] = code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            track_code(constant)


class Sources:
    """The code of the cells by their file names, since a function may fail long after its cell."""

    def __init__(self) -> None:
        self.cells: dict[str, str] = {}
        self.count = 0
        self._chars_since_pruning = 0

    def add(self, code: str) -> str:
        """Keep `code`, and return the file name to compile it under."""
        self.count += 1
        self._chars_since_pruning += len(code)
        name = f"<cell {self.count}>"
        self.cells[name] = code
        return name

    def restore(self, cells: dict[str, str], count: int) -> None:
        self.cells = cells
        self.count = count
        self._chars_since_pruning = sum(map(len, cells.values()))

    def prune(self, variables: Iterable[str]) -> None:
        """Now and then, drop the old cells that neither hold live code nor made one of `variables`."""
        if self._chars_since_pruning < _RECENT_CHARS:
            return
        from aleph._worker.provenance import binding_cells

        self._chars_since_pruning = 0
        needed = self._recent_cells() | binding_cells(variables, self.cells)
        needed.update(code.co_filename for code in _live_code.values())
        self.cells = {file: code for file, code in self.cells.items() if file in needed}

    def _recent_cells(self) -> set[str]:
        recent = set()
        room = _RECENT_CHARS
        for file, code in reversed(self.cells.items()):
            if room <= 0:
                break
            recent.add(file)
            room -= len(code)
        return recent

    def traceback(self, error: BaseException) -> str:
        earlier = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        if earlier is None or isinstance(earlier, Interrupted):
            return self._format(error)
        return f"{self._format(earlier)}\nWhile handling that:\n{self._format(error)}"

    def _format(self, error: BaseException) -> str:
        frames = self._cell_frames(error)
        if isinstance(error, Interrupted):
            return f"Stopped at:\n{frames}" if frames else ""
        heading = "Traceback (most recent call last):\n" if frames else ""
        return (heading + frames + _summary(error)).rstrip()

    def _cell_frames(self, error: BaseException) -> str:
        import traceback

        stack = traceback.StackSummary()
        # A deep recursion names one cell a thousand times.
        lines_of = functools.cache(self._lines)
        for frame, number in traceback.walk_tb(error.__traceback__):
            file = frame.f_code.co_filename
            if file in self.cells and number:
                line = lines_of(file)[number - 1]
                stack.append(traceback.FrameSummary(file, number, frame.f_code.co_name, line=line))
        return "".join(stack.format())

    def _lines(self, file: str) -> list[str]:
        """The cell's lines, as the compiler counts them."""
        return self.cells[file].replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _summary(error: BaseException) -> str:
    """The error's type and message. Aleph's own errors go by their bare names."""
    import traceback

    summary = "".join(traceback.format_exception_only(error))
    module = type(error).__module__
    return summary.removeprefix(f"{module}.") if module.startswith("aleph.") else summary
