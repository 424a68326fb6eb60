"""Plain data as JSON text, for values that leave a worker.

Unlike a pickle, this text cannot make its reader run code: `decode` builds only the types below.
A JSON array is a Python list, and any other container is `{tag: content}`.
"""

import collections
import functools
import json
import math
import sys
from collections.abc import Callable
from typing import Any


class NotPlainError(Exception):
    """The value holds something that is not plain data."""


_MAX_DECIMAL_BITS = 1024
_MAX_DEPTH = 100
_FACTORIES = {kind.__name__: kind for kind in (int, float, str, list, set, dict, collections.Counter)}
_SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, collections.Counter, collections.OrderedDict)}
_HELPER_RESULTS = {"SearchResults": list, "LineChunks": list, "LineChunk": str.__str__}


def encode(value: object, *, strict: bool = False) -> str:
    """Encode `value`. Other data becomes an `Opaque`. With `strict` that raises `NotPlainError`."""
    return json.dumps(_Encoder(strict).tree(value), separators=(",", ":"), check_circular=False)


def decode(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_build)


class _Encoder:
    def __init__(self, strict: bool) -> None:
        self._strict = strict
        self._ancestors: set[int] = set()

    def tree(self, value: Any) -> object:
        kind = type(value)
        if value is None or kind is str or kind is bool:
            return value
        if kind is float:
            # JSON has no word for infinity or NaN.
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind is int:
            # Python refuses to print a very long integer in decimal.
            return value if value.bit_length() < _MAX_DECIMAL_BITS else {"int": hex(value)}
        identity = id(value)
        if identity in self._ancestors or len(self._ancestors) > _MAX_DEPTH:
            return self._opaque(value)
        self._ancestors.add(identity)
        tree = self._container(value, kind) or self._scalar(value, kind) or self._opaque(value)
        self._ancestors.remove(identity)
        return tree.get("plain", tree)

    def _each(self, values: Any) -> list[object]:
        return [self.tree(value) for value in values]

    def _items(self, mapping: Any) -> list[object]:
        return [self._each(mapping), self._each(mapping.values())]

    def _container(self, value: Any, kind: Any) -> dict[str, object] | None:
        name = kind.__name__
        if kind is list:
            return {"plain": self._each(value)}
        if _SEQUENCES.get(name) is kind:
            return {name: self._each(value)}
        if _MAPPINGS.get(name) is kind:
            return {name: self._items(value)}
        if kind is collections.deque:
            return {name: [self._each(value), value.maxlen]}
        if kind is collections.ChainMap:
            return {name: self._each(value.maps)}
        if kind is collections.defaultdict:
            known = [name for name, factory in _FACTORIES.items() if factory is value.default_factory]
            if known or value.default_factory is None or not self._strict:
                return {name: [known[0] if known else None, *self._items(value)]}
        if isinstance(value, tuple) and hasattr(kind, "_fields") and not (self._strict and _has_methods(kind)):
            return {"namedtuple": [name, list(kind._fields), self._each(value)]}
        if name in _HELPER_RESULTS and kind.__module__.startswith("aleph."):
            return self._helper_result(value, name)
        return None

    def _helper_result(self, value: Any, name: str) -> dict[str, object] | None:
        convert: Any = _HELPER_RESULTS[name]
        if not self._strict:
            return {"plain": self.tree(convert(value))}
        if name == "LineChunks":
            return None
        # What is saved comes back into a cell, where it needs its attributes.
        return {name: [self.tree(convert(value)), self.tree(vars(value))]}

    def _scalar(self, value: Any, kind: type) -> dict[str, object] | None:
        name = kind.__name__
        # A class of the cell's own may share a name with one of these.
        if getattr(sys.modules.get(kind.__module__), name, None) is not kind:
            return None
        match kind.__module__, name:
            case "builtins", "bytes" | "bytearray":
                return {name: value.hex()}
            case "builtins", "complex":
                return {name: self._each((value.real, value.imag))}
            case "builtins", "range":
                return {name: self._each((value.start, value.stop, value.step))}
            case "decimal", "Decimal":
                return {name: str(value)}
            case "fractions", "Fraction":
                return {name: self._each(value.as_integer_ratio())}
            case "datetime", "date":
                return {name: value.isoformat()}
            case "datetime", "timedelta":
                return {name: [value.days, value.seconds, value.microseconds]}
            case "datetime", "datetime" | "time":
                return {name: [value.isoformat(), value.fold, getattr(value.tzinfo, "key", None)]}
        return None

    def _opaque(self, value: object) -> dict[str, object]:
        if self._strict:
            raise NotPlainError
        try:
            text = repr(value)
        except Exception as error:
            text = f"<repr raised {type(error).__name__}>"
        return {"opaque": [type(value).__name__, text]}


def _build(pairs: list[tuple[str, Any]]) -> object:
    ((tag, content),) = pairs
    # A range in place of a list would be expanded here, at no cost to its sender.
    parts = [content] if tag in _SEQUENCES or tag == "ChainMap" or type(content) is not list else content
    if any(type(part) is range for part in parts):
        raise ValueError("a range cannot stand for the items of a container")
    if tag in _SEQUENCES:
        return _SEQUENCES[tag](content)
    if tag in _MAPPINGS:
        mapping = dict(zip(*content, strict=True))
        return mapping if tag == "dict" else _MAPPINGS[tag](mapping)
    return _BUILDERS[tag](content)


def _moment(kind: str, content: list[Any]) -> object:
    text, fold, zone = content
    moment = _imported("datetime", kind).fromisoformat(text).replace(fold=fold)
    return moment if zone is None else moment.replace(tzinfo=_imported("zoneinfo", "ZoneInfo")(zone))


def _helper_result(kind: str, content: list[Any]) -> object:
    result = _imported("aleph.repl.helpers", kind)(content[0])
    vars(result).update(content[1])
    return result


@functools.lru_cache
def _named_tuple(name: str, *fields: str) -> Any:
    make: Any = collections.namedtuple
    return make(name, fields, rename=True)


@functools.lru_cache
def _has_methods(kind: Any) -> bool:
    usual = {*dir(_named_tuple("Usual")), *kind._fields}
    return any(name not in usual and not name.startswith("__") for name in dir(kind))


def _imported(module: str, name: str) -> Any:
    """Import on first use, so that a worker starts without these modules."""
    return getattr(__import__(module, fromlist=[name]), name)


_BUILDERS: dict[str, Callable[[Any], object]] = {
    "int": lambda digits: int(digits, 16),
    "float": float,
    "SearchResults": lambda parts: _helper_result("SearchResults", parts),
    "LineChunk": lambda parts: _helper_result("LineChunk", parts),
    "bytes": bytes.fromhex,
    "bytearray": bytearray.fromhex,
    "complex": lambda parts: complex(*parts),
    "range": lambda parts: range(*parts),
    "deque": lambda parts: collections.deque(*parts),
    "ChainMap": lambda maps: collections.ChainMap(*maps),
    "defaultdict": lambda parts: collections.defaultdict(_FACTORIES.get(parts[0]), zip(*parts[1:], strict=True)),
    "namedtuple": lambda parts: _named_tuple(parts[0], *parts[1])(*parts[2]),
    "Decimal": lambda text: _imported("decimal", "Decimal")(text),
    "Fraction": lambda parts: _imported("fractions", "Fraction")(int(parts[0]), int(parts[1])),
    "date": lambda text: _imported("datetime", "date").fromisoformat(text),
    "timedelta": lambda parts: _imported("datetime", "timedelta")(*parts),
    "datetime": lambda parts: _moment("datetime", parts),
    "time": lambda parts: _moment("time", parts),
    "opaque": lambda parts: _imported("aleph.types", "Opaque")(*map(str, parts)),
}
