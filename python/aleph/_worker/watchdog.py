"""Ending a pickle that would never end. Total time is no sign of one, since a large value may take minutes."""

import _thread
import contextlib
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

_TICK_SECONDS = 0.1
# A value may compute this long without output, and longer in a process that holds much data.
_STALL_SECONDS = 2
_MEMORY_BYTES_PER_STALL_SECOND = 50 << 20
# It may take this much longer if it only waits, as it does on a busy machine.
_WAIT_SECONDS = 30
# A bare `except` swallows the error. After this many, the process ends, and the server dumps without the variable.
_MAX_IGNORED_ERRORS = 10
_SPARE_OUTPUT_BYTES = 32 << 20
_OUTPUT_BYTES_PER_BYTE_OF_MEMORY = 2
# A longer write is one buffer, such as an array of zeros, which may take no memory yet.
_MAX_FRAME_BYTES = 128 << 10
_MAXRSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


class EndlessPickleError(BaseException):
    """Not an `Exception`, so that the value's own `except Exception` lets it pass."""


class Watchdog:
    """A file for a pickler. It raises when the output stalls, or is more than the process's memory can explain."""

    def __init__(self, file: Any) -> None:
        self._file = file
        memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _MAXRSS_UNIT_BYTES
        self._stall_seconds = _STALL_SECONDS + memory / _MEMORY_BYTES_PER_STALL_SECOND
        self._max_bytes = _SPARE_OUTPUT_BYTES + memory * _OUTPUT_BYTES_PER_BYTE_OF_MEMORY
        self._written_bytes = 0
        self._is_writing = False
        self._silent_seconds = 0.0
        self._busy_seconds = 0.0
        self._cpu_time_at_tick = 0.0
        self._raised_errors = 0
        self._is_watching = False
        self._is_closed = threading.Event()
        # The sandbox allows threads, but no timers.
        self._clock = threading.Thread(target=self._send_ticks)

    def __enter__(self) -> None:
        self._earlier_handler = signal.signal(signal.SIGALRM, self._tick)

    def __exit__(self, *_: object) -> None:
        self._is_closed.set()
        if self._clock.is_alive():
            self._clock.join()
        signal.signal(signal.SIGALRM, self._earlier_handler)

    def watch(self, dump: Callable[[Any], None], value: Any) -> None:
        """Call `dump` with `value`. Only what it writes to this file counts as progress."""
        if not self._clock.is_alive():
            # With no memory for a thread, the value is still worth saving.
            with contextlib.suppress(RuntimeError):
                self._clock.start()
        self._written_bytes = 0
        self._raised_errors = 0
        self._note_progress()
        self._is_watching = True
        try:
            dump(value)
        finally:
            self._is_watching = False

    def write(self, data: Any) -> None:
        size = memoryview(data).nbytes
        if size <= _MAX_FRAME_BYTES:
            self._written_bytes += size
        if self._written_bytes > self._max_bytes:
            raise EndlessPickleError
        self._is_writing = True
        try:
            self._file.write(data)
            self._note_progress()
        finally:
            self._is_writing = False

    def _note_progress(self) -> None:
        self._silent_seconds = 0
        self._busy_seconds = 0

    def _send_ticks(self) -> None:
        while not self._is_closed.wait(_TICK_SECONDS):
            _thread.interrupt_main(signal.SIGALRM)

    def _tick(self, _signal: int, _frame: FrameType | None) -> None:
        # A slow reader is not the value's fault, and half a message would spoil the dump.
        if self._is_writing or not self._is_watching:
            return
        cpu_time = time.process_time()
        # One long native call, such as the copy of an array, counts as a single tick.
        self._busy_seconds += min(cpu_time - self._cpu_time_at_tick, _TICK_SECONDS)
        self._cpu_time_at_tick = cpu_time
        self._silent_seconds += _TICK_SECONDS
        if self._busy_seconds > self._stall_seconds or self._silent_seconds > self._stall_seconds + _WAIT_SECONDS:
            self._interrupt()

    def _interrupt(self) -> None:
        if self._raised_errors == _MAX_IGNORED_ERRORS:
            os._exit(1)
        self._raised_errors += 1
        raise EndlessPickleError
