"""Writing a namespace to a socket as a dump. `src/sandbox/dump/` describes dumps and reads this.

A part of the form `group` is one group of variables: a pickled header, and then a pickle for each variable, or for
each slice of a single long one. A `bundle` is a pickled list of tiny groups. `history` is JSON,
in which each module's settings are a pickle in Base64.
"""

import base64
import contextlib
import io
import itertools
import json
import os
import pickle
import struct
import sys
from collections.abc import Callable, Iterator
from typing import Any

from aleph._worker import module_settings, pickling, sharing
from aleph._worker.namespace import Namespace
from aleph._worker.output import printable
from aleph._worker.provenance import describe
from aleph._worker.sharing import Group
from aleph._worker.watchdog import EndlessPickleError, Watchdog

_CHUNK_BYTES = 4 << 20
# Groups below this size share a part, so that a thousand counters are not a thousand files.
_TINY_GROUP_BYTES = 16 << 10
# A dump of only the small variables takes those up to the first size, until it holds the second.
_SMALL_VARIABLE_BYTES = 1 << 20
_SMALL_DUMP_BYTES = 8 << 20
# A pickler remembers every object that it has written. Slices bound that memory.
_SLICE_LENGTHS: dict[type, int] = {list: 50_000, dict: 50_000, str: 1 << 20}


class AbandonedError(BaseException):
    """The server has closed the socket. Not an `Exception`, so that no variable is blamed for it."""


class _Stream:
    """The socket, as a file that cuts what is written into chunks."""

    def __init__(self, socket: int) -> None:
        self._socket = socket
        self._buffer = bytearray()
        self._has_sent_chunks = False

    def send(self, event: dict[str, Any], body: bytes | bytearray = b"") -> None:
        header = json.dumps(event).encode()
        try:
            for piece in (struct.pack("<QQ", len(header), len(body)) + header, body):
                written = 0
                while written < len(piece):
                    written += os.write(self._socket, memoryview(piece)[written:])
        except OSError:
            raise AbandonedError from None

    def write(self, data: Any) -> None:
        rest = pickle.PickleBuffer(data).raw()
        while rest:
            room = _CHUNK_BYTES - len(self._buffer)
            self._buffer += rest[:room]
            rest = rest[room:]
            if len(self._buffer) == _CHUNK_BYTES:
                self.end_chunk()

    def end_chunk(self) -> None:
        if self._buffer:
            self.send({"kind": "chunk"}, self._buffer)
            self._buffer = bytearray()
            self._has_sent_chunks = True

    def end_part(self, form: str, names: list[str]) -> None:
        self.end_chunk()
        self.send({"kind": "part", "form": form, "names": names})
        self._has_sent_chunks = False

    def discard_part(self) -> None:
        self._buffer = bytearray()
        self.send({"kind": "discard"})
        self._has_sent_chunks = False

    def take_if_tiny(self) -> bytes | None:
        if self._has_sent_chunks or len(self._buffer) >= _TINY_GROUP_BYTES:
            return None
        content = bytes(self._buffer)
        self._buffer.clear()
        return content


class Dumper:
    def __init__(self, namespace: Namespace, socket: int) -> None:
        self._namespace = namespace
        self._stream = _Stream(socket)
        self._picklers = pickling.Picklers()
        self._watchdog = Watchdog(self._stream)
        self._variables = namespace.to_save()
        self._bundle: list[bytes] = []
        self._bundled_names: list[str] = []
        self._left_out: list[str] = []

    def dump(self, only_small: bool, skipped: list[str]) -> None:
        """`skipped` names the variables on which an earlier attempt crashed or hung."""
        self._left_out = [name for name in self._variables if name in skipped or name != printable(name)]
        for name in self._left_out:
            del self._variables[name]
        deferred = self._set_large_aside() if only_small else []
        with self._watchdog:
            self._write_history()
            for group in self._groups():
                self._write_group(group)
        if self._bundle:
            self._stream.write(pickle.dumps(self._bundle, pickling.PROTOCOL))
            self._stream.end_part("bundle", self._bundled_names)
        cells = self._namespace.sources.cells
        done = {
            "kind": "done",
            "environment": pickling.current_environment(),
            "left_out": [describe(name, cells) for name in self._left_out],
            "deferred": [describe(name, cells) for name in deferred],
        }
        self._stream.send(done)

    def _groups(self) -> list[Group]:
        with contextlib.suppress(MemoryError):
            return sharing.groups_of(self._variables)
        self._left_out += self._set_large_aside()
        return sharing.groups_of(self._variables)

    def _set_large_aside(self) -> list[str]:
        sizes = {name: sharing.size_within(value, _SMALL_VARIABLE_BYTES) for name, value in self._variables.items()}
        large = [name for name, size in sizes.items() if size is None]
        room = _SMALL_DUMP_BYTES
        for size, name in sorted((size, name) for name, size in sizes.items() if size is not None):
            room -= size
            if room < 0:
                large.append(name)
        for name in large:
            del self._variables[name]
        return large

    def _write_history(self) -> None:
        random = sys.modules.get("random")
        history = {
            "cells": self._namespace.sources.cells,
            "cell_count": self._namespace.sources.count,
            "functions_use_context": self._namespace.context.is_used_by_functions,
            "random_state": random.getstate() if random else None,
            "settings": {name: self._settings_of(name) for name in module_settings.BY_MODULE if name in sys.modules},
        }
        self._stream.write(json.dumps(history).encode())
        self._stream.end_part("history", [])

    def _settings_of(self, module: str) -> str | None:
        """`None` if they cannot be pickled."""
        file = io.BytesIO()
        try:
            settings = module_settings.BY_MODULE[module].read(sys.modules[module])
            self._watchdog.watch(self._picklers.plain(file).dump, settings)
        except (Exception, EndlessPickleError):
            return None
        return base64.b64encode(file.getvalue()).decode()

    def _write_group(self, group: Group) -> None:
        while failed := self._try_pickling(group):
            self._stream.discard_part()
            self._left_out.append(failed)
            group.names.remove(failed)
            if not group.names:
                return
        if tiny := self._stream.take_if_tiny():
            self._bundle.append(tiny)
            self._bundled_names += group.names
        else:
            self._stream.end_part("group", group.names)

    def _try_pickling(self, group: Group) -> str | None:
        """Give the name of the first variable that cannot be pickled."""
        is_sliced = group.is_tree and _has_slices(self._variables[group.names[0]])
        self._stream.write(pickle.dumps({"names": group.names, "is_sliced": is_sliced}, pickling.PROTOCOL))
        write_pickle = self._pickle_writer(group.is_plain)
        for name in group.names:
            self._stream.send({"kind": "begin", "name": name})
            try:
                if is_sliced:
                    self._pickle_slices(self._variables[name], group.is_plain)
                else:
                    write_pickle(self._variables[name])
            except (Exception, EndlessPickleError):
                return name
        return None

    def _pickle_writer(self, is_plain: bool) -> Callable[[Any], None]:
        """The pickles of one writer share objects. Plain data runs no code of a cell, so it needs no watchdog."""
        if is_plain:
            return self._picklers.plain(self._stream).dump
        pickler = self._picklers.full(self._watchdog)
        return lambda value: self._watchdog.watch(pickler.dump, value)

    def _pickle_slices(self, value: Any, is_plain: bool) -> None:
        for piece in _slices(value):
            self._pickle_writer(is_plain)(piece)
            # A change in one slice then leaves the chunks of the others as they were.
            self._stream.end_chunk()


def _has_slices(value: Any) -> bool:
    return type(value) in _SLICE_LENGTHS and len(value) > _SLICE_LENGTHS[type(value)]


def _slices(value: Any) -> Iterator[Any]:
    length = _SLICE_LENGTHS[type(value)]
    if type(value) is dict:
        items = iter(value.items())
        while piece := dict(itertools.islice(items, length)):
            yield piece
    else:
        for start in range(0, len(value), length):
            yield value[start : start + length]
