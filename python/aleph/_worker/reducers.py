"""Reductions for the values that pickle and cloudpickle would bring back changed.

Saved pickles name the functions here whose names start with `restore_`. Keep those names and their parameters.
"""

import collections
import enum
import gc
import importlib
import itertools
import pickle
import sys
from collections.abc import Callable
from types import BuiltinMethodType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from aleph._worker.sharing import is_made_in_cell, is_plain_class

_VIEW_MAKERS: dict[type, Callable[..., Any]] = {
    type(method(kind())): method
    for kind in (dict, collections.OrderedDict)
    for method in (kind.keys, kind.values, kind.items)
}
# What these hold belongs to one process.
_UNSHARED_PACKAGES = ("__main__", "aleph", "builtins", "sys")


def module_attributes() -> dict[int, tuple[str, str]]:
    """By address, the module and the name of each public object that a pickle would otherwise copy."""
    places: dict[int, tuple[str, str]] = {}
    # The shortest path to an object is the likeliest to be its public one.
    for module_name in sorted(sys.modules, key=len):
        module = sys.modules[module_name]
        package = _package_of(module_name)
        if package in _UNSHARED_PACKAGES or not issubclass(type(module), ModuleType):
            continue
        for name, value in list(vars(module).items()):
            if not name.startswith("_") and id(value) not in places and _is_object_of(package, value):
                places[id(value)] = module_name, name
    return places


def _package_of(module_name: object) -> str:
    return str(module_name).partition(".")[0]


def _is_object_of(package: str, value: Any) -> bool:
    """Whether the package made it. A cell can also put a value of its own into a module."""
    kind = type(value)
    if kind is FunctionType:
        return "<" in value.__qualname__ and not is_made_in_cell(value)
    if kind in (MethodType, BuiltinMethodType):
        kind = type(value.__self__)
    return _package_of(kind.__module__) == package and not issubclass(kind, type) and not is_plain_class(kind)


def is_ordinary_class(kind: type) -> bool:
    """Whether a cell made it, and pickle needs no help with any of its objects."""
    return is_made_in_cell(kind) and not issubclass(kind, (type, BaseException, list, ModuleType))


def reduce(value: Any) -> Any:
    kind = type(value)
    if kind in _VIEW_MAKERS:
        return _VIEW_MAKERS[kind], (_viewed_mapping(value),)
    if kind is MappingProxyType:
        return restore_mapping_proxy, (_viewed_mapping(value),)
    if issubclass(kind, BaseException):
        return _reduce_exception(value)
    if issubclass(kind, list):
        _check_iteration_ends(value)
    if kind.__name__ == "Context" and (decimal := sys.modules.get("decimal")) and value is decimal.getcontext():
        return decimal.getcontext, ()
    return NotImplemented


def _viewed_mapping(view: Any) -> Any:
    # A view has no attribute that gives the mapping itself.
    return gc.get_referents(view)[0]


def _has_reduction_of(kind: Any, base: Any) -> bool:
    return kind.__reduce__ is base.__reduce__ and kind.__reduce_ex__ is base.__reduce_ex__


def _check_iteration_ends(items: list[Any]) -> None:
    """Pickle takes the items from `__iter__`. The watchdog would stop an endless one too, but after much writing."""
    kind = type(items)
    if kind.__iter__ is list.__iter__ or not _has_reduction_of(kind, list):
        return
    for _ in itertools.islice(items, list.__len__(items), None):
        raise pickle.PicklingError("the list yields more items than it holds")


def _builtin_base(kind: Any) -> Any:
    while kind.__module__ != "builtins":
        kind = kind.__base__
    return kind


def _reduce_exception(error: BaseException) -> Any:
    """Pickle would call the class with `args`, which are what its `__init__` passed on and not what it took."""
    kind: Any = type(error)
    has_constructor = isinstance(kind.__init__, FunctionType) or isinstance(kind.__new__, FunctionType)
    if not has_constructor or not _has_reduction_of(kind, _builtin_base(kind)):
        return NotImplemented
    _, arguments, *rest = kind.__reduce__(error)
    state: Any = rest[0] if rest else {}
    if isinstance(kind.__setstate__, FunctionType):
        return restore_exception, (kind, arguments), state or None
    own_state = object.__getstate__(error)
    slots = own_state[1] if isinstance(own_state, tuple) else {}
    return restore_exception, (kind, arguments), {**state, **slots}, None, None, restore_fields


def is_enum_of_cell(value: Any) -> bool:
    return issubclass(type(value), enum.EnumType) and is_made_in_cell(value)


def with_enum_members(kind: Any, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
    """Add the members' attributes and aliases to cloudpickle's reduction, which has only their values."""
    make, arguments, class_state, _, _, set_class_state = reduced
    data_type = kind._member_type_
    if data_type in (str, bytes, int, float) and any(data_type.__ne__(member, member.value) for member in kind):
        raise pickle.PicklingError("a member cannot be made from its value")
    members = {name: (member, dict(vars(member))) for name, member in kind.__members__.items()}
    return make, arguments, (set_class_state, class_state, members), None, None, restore_enum_members


def restore_enum_members(kind: Any, state: tuple[Any, ...]) -> None:
    set_class_state, class_state, members = state
    set_class_state(kind, class_state)
    for name, (member, attributes) in members.items():
        vars(member).update(attributes)
        kind._member_map_[name] = member


def restore_exception(kind: type, arguments: tuple[Any, ...]) -> Any:
    base = _builtin_base(kind)
    error = base.__new__(kind, *arguments)
    base.__init__(error, *arguments)
    return error


def restore_fields(target: object, fields: dict[str, Any]) -> None:
    """Bypasses the class's `__setattr__`, with which a frozen dataclass refuses."""
    for name, value in fields.items():
        object.__setattr__(target, name, value)


def restore_mapping_proxy(mapping: Any) -> Any:
    return MappingProxyType(mapping)


def restore_module_attribute(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)
