"""Pickles for a worker, which can import installed packages but not the user's own modules."""

import contextlib
import io
import os
import sys
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def dumps(value: object) -> bytes:
    buffer = io.BytesIO()
    with contextlib.ExitStack() as cleanup:
        _Pickler(buffer, cleanup).dump(value)
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends the user's classes and functions by value, not by name."""

    def __init__(self, file: io.BytesIO, cleanup: contextlib.ExitStack) -> None:
        super().__init__(file)
        self._cleanup = cleanup

    def reducer_override(self, value: object) -> Any:
        module = sys.modules.get(value.__module__) if isinstance(value, (type, FunctionType)) else None
        if module and _is_users(module):
            self._send_by_value(module)
        return super().reducer_override(value)

    def _send_by_value(self, module: ModuleType) -> None:
        """The registry is the whole program's, so it is left as it was found."""
        if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self._cleanup.callback(cloudpickle.unregister_pickle_by_value, module)


def _is_users(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None) or _STANDARD_LIBRARY
    is_installed = file.startswith(_STANDARD_LIBRARY) or "site-packages" in file or "dist-packages" in file
    return not is_installed and module.__name__.partition(".")[0] != "aleph"
