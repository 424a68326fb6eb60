"""The server's signal to stop. It raises inside a cell and is ignored anywhere else."""

import signal
from collections.abc import Callable
from types import FrameType
from typing import Any


class Interrupted(BaseException):
    """Not an `Exception`, so that the usual `except Exception` lets it pass."""


def allow_during(work: Callable[..., str | None], *arguments: Any) -> str | None:
    """Run `work`. The signal raises only while this function is on the stack."""
    return work(*arguments)


def install() -> None:
    signal.signal(signal.SIGUSR1, _interrupt)


def _interrupt(_signal: int, frame: FrameType | None) -> None:
    # A flag would leave a moment between the cell's end and its clearing. The stack cannot.
    while frame is not None:
        if frame.f_code is allow_during.__code__:
            raise Interrupted
        frame = frame.f_back
