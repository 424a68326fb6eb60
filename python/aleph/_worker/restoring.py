"""Reading one part of a dump back into a namespace. `dumping.py` describes the forms."""

import base64
import gc
import importlib
import io
import json
import os
import pickle
from typing import Any

from aleph._values import decode
from aleph._worker import module_settings
from aleph._worker.namespace import Namespace
from aleph._worker.pickling import Environment, EnvironmentChangedError, Unpickler
from aleph._worker.provenance import describe

_Reader = io.BufferedReader
# In a part of the form `changes`, the server puts this in place of a name before the code of each cell.
_SOURCE_KEY = "__cell__"


class _Socket(io.RawIOBase):
    """A descriptor as a file. The guard would refuse `open`."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return os.readv(self._descriptor, [buffer])


def restore_part(namespace: Namespace, part: dict[str, Any], socket: int) -> str:
    """Set the variables that `part` names. Give those that could not be had, and why, as JSON."""
    loader = _Loader(namespace, part["environment"])
    was_collecting = gc.isenabled()
    # Collections would walk the new objects again and again.
    gc.disable()
    try:
        loader.load(part["form"], _Reader(_Socket(socket)))
    finally:
        os.close(socket)
        if was_collecting:
            gc.enable()
    names = loader.values if part["form"] == "changes" else part["names"]
    namespace.variables.update({name: loader.values[name] for name in names if name in loader.values})
    missing = [describe(name, namespace.sources.cells) for name in names if name not in loader.values]
    missing += [{"name": f"the settings of {module}", "source": ""} for module in loader.lost_settings]
    return json.dumps({"missing": missing, "causes": sorted(loader.causes)})


class _Loader:
    def __init__(self, namespace: Namespace, environment: Environment) -> None:
        self.values: dict[str, Any] = {}
        self.causes: set[str] = set()
        self.lost_settings: list[str] = []
        self._namespace = namespace
        self._environment = environment

    def load(self, form: str, file: _Reader) -> None:
        match form:
            case "history":
                self._load_history(json.load(file))
            case "plain" | "changes":
                self._load_lines(file)
            case "bundle":
                for group in pickle.load(file):
                    self._load_group(_Reader(io.BytesIO(group)))
            case "group":
                self._load_group(file)

    def _load_history(self, history: dict[str, Any]) -> None:
        if "cell_count" in history:
            self._namespace.sources.restore(history["cells"], history["cell_count"])
        else:
            # Earlier releases stored a list of every cell.
            for code in history["cells"]:
                self._namespace.sources.add(code)
        self._namespace.context.is_used_by_functions = history["functions_use_context"]
        if history["random_state"]:
            import random

            version, words, next_gaussian = history["random_state"]
            random.setstate((version, tuple(words), next_gaussian))
        for module, pickled in history.get("settings", {}).items():
            if not self._try_applying_settings(module, pickled):
                self.lost_settings.append(module)

    def _try_applying_settings(self, module: str, pickled: str | None) -> bool:
        if pickled is None:
            self.causes.add(pickle.PicklingError.__name__)
            return False
        try:
            settings = Unpickler(io.BytesIO(base64.b64decode(pickled)), self._environment).load()
            module_settings.BY_MODULE[module].apply(importlib.import_module(module), settings)
        except Exception as error:
            self._note(error)
            return False
        return True

    def _load_lines(self, file: _Reader) -> None:
        for line in filter(bytes.strip, file):
            try:
                name, value = decode(line.decode())
            except Exception as error:
                self._note(error)
                continue
            if name == _SOURCE_KEY:
                self._namespace.sources.add(value)
            else:
                self.values[name] = value

    def _load_group(self, file: _Reader) -> None:
        """A variable may refer to objects of those before it, so the first failure ends the group."""
        header = pickle.load(file)
        unpickler = Unpickler(file, self._environment)
        try:
            for name in header["names"]:
                self.values[name] = self._join_slices(file) if header["is_sliced"] else unpickler.load()
        except Exception as error:
            self._note(error)

    def _join_slices(self, file: _Reader) -> Any:
        value = Unpickler(file, self._environment).load()
        while file.peek(1):
            piece = Unpickler(file, self._environment).load()
            if type(value) is dict:
                value.update(piece)
            else:
                value += piece
        return value

    def _note(self, error: Exception) -> None:
        if isinstance(error, EnvironmentChangedError):
            self.causes.add(str(error))
        elif isinstance(error, ImportError) and error.name:
            self.causes.add(f"{error.name} is missing")
        else:
            self.causes.add(type(error).__name__)
