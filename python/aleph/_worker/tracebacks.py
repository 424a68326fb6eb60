"""Tracebacks that show the cells' own lines and none of Aleph's."""

import functools

from aleph._worker.interrupts import Interrupted


class Sources:
    """The code of every cell so far, since a function may fail long after its cell."""

    def __init__(self) -> None:
        self.cells: dict[str, str] = {}

    def add(self, code: str) -> str:
        """Keep `code`, and return the file name to compile it under."""
        name = f"<cell {len(self.cells) + 1}>"
        self.cells[name] = code
        return name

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
