"""Pickles of a cell's variables. Only a worker ever loads one.

Saved pickles name the functions here whose names start with `restore_`. Keep those names and their parameters.
"""

import collections
import contextlib
import functools
import importlib
import marshal
import pickle
import sys
from collections.abc import Callable
from importlib.util import MAGIC_NUMBER
from types import CellType, FunctionType, MethodType, ModuleType
from typing import IO, Any, TypedDict

from aleph._worker import reducers
from aleph._worker.sharing import HELPER_RESULTS, PLAIN_CLASSES, is_bare_named_tuple
from aleph._worker.tracebacks import track_code
from aleph.repl import helpers

PROTOCOL = 5

_FUNCTION_STATE = """
    __name__ __qualname__ __module__ __doc__ __defaults__ __kwdefaults__ __annotations__ __dict__
""".split()
_CACHED_FUNCTION: type = type(functools.lru_cache(len))
# With these, a pickle makes the classes of plain data and the modules that a cell imported.
_READ_BY_ANY_PYTHON = {
    (__name__, "restore_helper_result"),
    (__name__, "restore_module"),
    (__name__, "restore_named_tuple"),
    ("builtins", "getattr"),
    ("zoneinfo", "ZoneInfo"),
}


class Environment(TypedDict):
    """What a pickle of anything but plain data depends on."""

    python: str
    libraries: dict[str, str]


def current_environment() -> Environment:
    packages = [name for name in sys.modules if "." not in name and name not in sys.stdlib_module_names]
    versions = {name: _version_of(name) for name in packages if name not in ("aleph", "cloudpickle")}
    return {"python": _python_version(), "libraries": {name: version for name, version in versions.items() if version}}


def _python_version() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor} {MAGIC_NUMBER.hex()}"


def _version_of(package: str) -> str | None:
    version = getattr(sys.modules[package], "__version__", None)
    return version if isinstance(version, str) else None


class EnvironmentChangedError(Exception):
    """The pickle might load, but nothing says that it would mean the same."""


class Unpickler(pickle.Unpickler):
    """Refuses whatever comes from a Python or a library of another version than it was pickled with."""

    def __init__(self, file: IO[bytes], environment: Environment) -> None:
        super().__init__(file)
        self._environment = environment

    def find_class(self, module: str, name: str) -> Any:
        is_plain = name in PLAIN_CLASSES.get(module, ()) or (module, name) in _READ_BY_ANY_PYTHON
        if not is_plain and self._environment["python"] != _python_version():
            raise EnvironmentChangedError("Python has changed")
        package = module.partition(".")[0]
        if saved_version := self._environment["libraries"].get(package):
            importlib.import_module(package)
            if _version_of(package) != saved_version:
                raise EnvironmentChangedError(f"{package} has changed")
        return super().find_class(module, name)


class Picklers:
    """Makes the picklers of one dump."""

    def plain(self, file: Any) -> pickle.Pickler:
        """Plain data is spared the import of cloudpickle."""
        return _PlainPickler(file, PROTOCOL)

    def full(self, file: Any) -> pickle.Pickler:
        return self._full_class(file, PROTOCOL)

    @functools.cached_property
    def _full_class(self) -> type[pickle.Pickler]:
        return _full_pickler(reducers.module_attributes())


class _PlainPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return _reduce(value)


def _full_pickler(module_attributes: dict[int, tuple[str, str]]) -> type[pickle.Pickler]:
    import cloudpickle

    # By address, since a metaclass can make a class unhashable.
    ordinary_classes: dict[int, type] = {}

    class FullPickler(cloudpickle.Pickler):  # type: ignore[misc]
        """cloudpickle does the classes. Its own functions would see a copy of the namespace, and no helpers."""

        def reducer_override(self, value: Any) -> Any:
            kind = type(value)
            if id(kind) in ordinary_classes:
                return NotImplemented
            if reducers.is_ordinary_class(kind):
                ordinary_classes[id(kind)] = kind
            if place := module_attributes.get(id(value)):
                return reducers.restore_module_attribute, place
            for reduce in (_reduce, reducers.reduce):
                if (reduced := reduce(value)) is not NotImplemented:
                    return reduced
            reduced = super().reducer_override(value)
            return reducers.with_enum_members(value, reduced) if reducers.is_enum_of_cell(value) else reduced

    return FullPickler


def _namespace() -> dict[str, Any]:
    return vars(sys.modules["__main__"])


def _reduce(value: Any) -> Any:
    kind = type(value)
    if kind is FunctionType and value.__globals__ is _namespace():
        state = {name: getattr(value, name) for name in _FUNCTION_STATE}
        return _with_state(restore_function, (marshal.dumps(value.__code__), value.__closure__), state)
    if kind in (FunctionType, MethodType) and _namespace()["__builtins__"].get(value.__name__) == value:
        return restore_helper, (value.__name__,)
    if kind is CellType:
        return _with_state(restore_cell, (), _cell_state(value))
    if kind is _CACHED_FUNCTION and value.__module__ == "__main__":
        return restore_cached_function, (value.__wrapped__, value.cache_parameters())
    if kind is functools.cached_property:
        return _with_state(kind, (value.func,), {"attrname": value.attrname})
    if isinstance(value, ModuleType):
        submodules = [name for name in sys.modules if name.startswith(f"{value.__name__}.")]
        return restore_module, (value.__name__, submodules)
    if isinstance(value, type) and value.__name__ in HELPER_RESULTS and value is getattr(helpers, value.__name__):
        return restore_helper_result, (value.__name__,)
    if is_bare_named_tuple(value):
        return restore_named_tuple, (value.__name__, value._fields, value.__new__.__defaults__)
    return NotImplemented


def _with_state(make: Callable[..., Any], arguments: tuple[Any, ...], state: dict[str, Any]) -> tuple[Any, ...]:
    """The state is set once the object exists, so it may refer to the object."""
    return make, arguments, state, None, None, restore_attributes


def _cell_state(cell: CellType) -> dict[str, Any]:
    try:
        return {"cell_contents": cell.cell_contents}
    except ValueError:
        return {}


def restore_attributes(target: object, state: dict[str, Any]) -> None:
    for name, value in state.items():
        setattr(target, name, value)


def restore_cell() -> CellType:
    return CellType()


def restore_function(code: bytes, closure: tuple[CellType, ...] | None) -> Callable[..., Any]:
    compiled = marshal.loads(code)
    track_code(compiled)
    return FunctionType(compiled, _namespace(), closure=closure)


def restore_cached_function(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def restore_helper(name: str) -> Any:
    return _namespace()["__builtins__"][name]


def restore_helper_result(name: str) -> Any:
    return getattr(helpers, name)


def restore_named_tuple(name: str, fields: tuple[str, ...], defaults: tuple[Any, ...] | None) -> Any:
    return collections.namedtuple(name, fields, rename=True, defaults=defaults, module="__main__")


def restore_module(name: str, submodules: list[str]) -> ModuleType:
    module = importlib.import_module(name)
    for submodule in submodules:
        with contextlib.suppress(ImportError):
            importlib.import_module(submodule)
    return module
