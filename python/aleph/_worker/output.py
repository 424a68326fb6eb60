"""`sys.stdout` and `sys.stderr` of a cell: streams that go to the server as they are written."""

import io
from typing import Literal, Self

from aleph._core import Link

_BUFFER_CHARS = 32 << 10
_MESSAGE_CHARS = 1 << 20
# The first lines are sent one by one, so that they survive a crash. Later ones are batched.
_EAGER_LINES = 200


def printable(text: str) -> str:
    """`text`, with escapes for the lone surrogates that UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


class Output(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, link: Link, stream: Literal["stdout", "stderr"]) -> None:
        self._link = link
        self._stream = stream
        self._parts: list[str] = []
        self._buffered_chars = 0
        self._eager_lines_left = 0

    def reopened(self) -> Self:
        """The same stream, ready for the next cell."""
        self._eager_lines_left = _EAGER_LINES
        return self

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        length = len(text)
        if length > _BUFFER_CHARS:
            self.flush()
            for start in range(0, length, _MESSAGE_CHARS):
                self._link.write(self._stream, printable(text[start : start + _MESSAGE_CHARS]))
            return length
        self._parts.append(text)
        self._buffered_chars += length
        if self._buffered_chars > _BUFFER_CHARS:
            self.flush()
        elif self._eager_lines_left and text.endswith("\n"):
            self._eager_lines_left -= 1
            self.flush()
        return length

    def flush(self) -> None:
        if self._parts:
            text = printable("".join(self._parts))
            self._parts = []
            self._buffered_chars = 0
            self._link.write(self._stream, text)

    def close(self) -> None:
        self.flush()
