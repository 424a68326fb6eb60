"""Which variables hold the same objects. Those must be pickled together, or each would come back with a copy."""

import collections
import gc
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import FrameType, FunctionType, GeneratorType, ModuleType
from typing import Any

PLAIN_CLASSES = {
    "builtins": "bool bytearray bytes complex dict float frozenset int list object range set str tuple".split(),
    "collections": "ChainMap Counter OrderedDict defaultdict deque".split(),
    "datetime": "date datetime time timedelta timezone".split(),
    "decimal": ["Decimal"],
    "fractions": ["Fraction"],
}
"""By module, the classes whose pickles every later Python reads."""
HELPER_RESULTS = ("SearchResults", "LineChunk")

_SCALARS = frozenset({str, bytes, int, float, bool, complex, type(None)})
_CONTAINERS = frozenset({list, dict, tuple, set, frozenset})
_NAMED_TUPLE_MEMBERS = frozenset(vars(collections.namedtuple("Empty", ())))
_BATCH_OBJECTS = 20_000
_USUAL_OBJECT_BYTES = 64
# Below this length, two variables with one string may as well come back with a copy each.
_SHARED_STRING_CHARS = 4096


@dataclass
class Group:
    names: list[str]
    """Those with plain data come first, so that they can be read even if the others cannot."""
    is_plain: bool
    is_tree: bool
    """No container in it is reached twice, so it can be pickled a slice at a time."""


def is_made_in_cell(value: Any) -> bool:
    """Whether a cell defined this function or class."""
    if isinstance(value, FunctionType) and value.__globals__ is vars(sys.modules["__main__"]):
        return True
    return bool(value.__module__ == "__main__")


def is_bare_named_tuple(kind: Any) -> bool:
    """Whether this class is just what `collections.namedtuple` makes, and so counts as plain data."""
    if not isinstance(kind, type) or kind.__bases__ != (tuple,) or kind.__module__ != "__main__":
        return False
    fields = vars(kind).get("_fields")
    return fields is not None and vars(kind).keys() - {*fields, "__slotnames__"} <= _NAMED_TUPLE_MEMBERS


def groups_of(variables: dict[str, Any]) -> list[Group]:
    """Split the variables so that no two groups share an object."""
    finder = _SharingFinder()
    for name, value in variables.items():
        finder.add(name, value)
    members = collections.defaultdict(list)
    for name in variables:
        members[finder.leader_of(name)].append(name)
    groups = []
    for names in members.values():
        is_plain = finder.not_plain.isdisjoint(names)
        if not is_plain and len(names) > 1:
            names.sort(key=lambda name: not _is_plain(variables[name]))
        groups.append(Group(names, is_plain, is_tree=len(names) == 1 and names[0] not in finder.with_repeats))
    return groups


def size_within(value: object, limit: int) -> int | None:
    """Roughly the bytes that `value` takes, or `None` as soon as they pass `limit`."""
    size = 0
    seen = set()
    pending = [value]
    while pending:
        item = pending.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        size += _own_size(item)
        if size > limit:
            return None
        pending += _parts_of(item)
    return size


def _own_size(value: Any) -> int:
    if type(value) in _SCALARS or type(value) in _CONTAINERS or type(value) is bytearray:
        return sys.getsizeof(value)
    if _is_array(value):
        return int(value.nbytes)
    return _USUAL_OBJECT_BYTES


def _is_array(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and issubclass(type(value), numpy.ndarray)


def _is_imported(value: Any) -> bool:
    """Whether a pickle only names it."""
    if issubclass(type(value), (type, FunctionType)):
        return not is_made_in_cell(value)
    return issubclass(type(value), ModuleType)


def _parts_of(value: Any) -> list[Any]:
    """The objects that a pickle of `value` would hold."""
    kind = type(value)
    if kind in _SCALARS or kind in (GeneratorType, FrameType) or _is_imported(value) or is_bare_named_tuple(value):
        return []
    if kind is FunctionType:
        return [value.__closure__, value.__defaults__, value.__kwdefaults__, value.__annotations__, vars(value)]
    if _is_array(value):
        return value.ravel().tolist() if value.dtype.kind == "O" else []
    if str(kind.__module__).startswith("aleph._worker"):
        return []
    return gc.get_referents(value)


def is_plain_class(kind: type) -> bool:
    """Whether its objects are plain data, leaving aside what they hold."""
    if str(kind.__module__).startswith("aleph."):
        return kind.__name__ in HELPER_RESULTS
    return kind.__name__ in PLAIN_CLASSES.get(str(kind.__module__), ()) or is_bare_named_tuple(kind)


def _is_plain(value: object) -> bool:
    finder = _SharingFinder()
    finder.add("", value)
    return not finder.not_plain


def _with_reference_counts(batch: list[Any]) -> Iterator[tuple[Any, int]]:
    objects = [value for value in batch if type(value) not in _SCALARS]
    return zip(objects, list(map(sys.getrefcount, objects)), strict=True)


def _count_of_unshared_object() -> int:
    holder: list[object] = [[]]
    batch = gc.get_referents(holder)
    return next(_with_reference_counts(batch))[1]


class _SharingFinder:
    """Walks each variable's objects. One with a single reference cannot be shared, so it is not remembered."""

    def __init__(self) -> None:
        self.not_plain: set[str] = set()
        self.with_repeats: set[str] = set()
        self._unshared_count = _count_of_unshared_object()
        self._owner_by_address: dict[int, str] = {}
        self._joined_to: dict[str, str] = {}

    def leader_of(self, name: str) -> str:
        """The one name that stands for all that share objects with this one."""
        while name in self._joined_to:
            name = self._joined_to[name]
        return name

    def add(self, name: str, value: Any) -> None:
        if type(value) in (str, bytes) and len(value) >= _SHARED_STRING_CHARS:
            self._claim(name, value)
        pending = [value]
        while pending:
            batch = pending[-_BATCH_OBJECTS:]
            del pending[-_BATCH_OBJECTS:]
            unvisited = [
                item
                for item, count in _with_reference_counts(batch)
                if count <= self._unshared_count or self._claim(name, item)
            ]
            pending += self._parts(name, unvisited)

    def _claim(self, name: str, value: object) -> bool:
        """Whether this is the first visit to an object that may be shared."""
        if (type(value) is tuple and not value) or (type(value) not in _CONTAINERS and _is_imported(value)):
            return True
        owner = self._owner_by_address.get(id(value))
        if owner is None:
            self._owner_by_address[id(value)] = name
            return True
        self.with_repeats.add(name)
        if owner != name and self.leader_of(owner) != self.leader_of(name):
            self._joined_to[self.leader_of(name)] = self.leader_of(owner)
        return False

    def _parts(self, name: str, objects: list[Any]) -> Iterable[Any]:
        if _CONTAINERS.issuperset(map(type, objects)):
            return gc.get_referents(*objects)
        kinds = {value if isinstance(value, type) else type(value) for value in objects}
        if not all(map(is_plain_class, kinds)):
            self.not_plain.add(name)
        return [part for value in objects for part in _parts_of(value)]
