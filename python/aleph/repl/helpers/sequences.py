"""Lists that you pass in."""

import collections
import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

__all__ = [
    "dedupe",
    "flatten",
    "first",
    "last",
    "take",
    "drop",
    "partition",
    "group_by",
    "frequency",
    "sample_items",
    "shuffle_items",
]

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


def dedupe(items: Iterable[T]) -> list[T]:
    """The items without repeats, in order. They need not be hashable."""
    seen: set[object] = set()
    kept = []
    for item in items:
        key = _identity(item)
        if key not in seen:
            seen.add(key)
            kept.append(item)
    return kept


def _identity(item: Any) -> object:
    """A hashable value that is equal for equal items."""
    if isinstance(item, dict):
        return dict, frozenset((key, _identity(value)) for key, value in item.items())
    if isinstance(item, list):
        return list, tuple(map(_identity, item))
    if isinstance(item, tuple):
        return tuple, tuple(map(_identity, item))
    if isinstance(item, set):
        return frozenset(item)
    return item if isinstance(item, Hashable) else _ByEquality(item)


class _ByEquality:
    """Lets a set hold an item that has no hash."""

    def __init__(self, item: object) -> None:
        self.item = item

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByEquality) and self.item == other.item


def flatten(nested: Iterable[Any], depth: int = -1) -> list[Any]:
    """The items of inner lists and tuples, down `depth` levels; -1 is all the way."""
    flat = []
    for item in nested:
        if depth != 0 and isinstance(item, (list, tuple)):
            flat.extend(flatten(item, depth - 1))
        else:
            flat.append(item)
    return flat


def first(items: Iterable[T], default: T | None = None) -> T | None:
    """The first item, or `default`."""
    return next(iter(items), default)


def last(items: Iterable[T], default: T | None = None) -> T | None:
    """The last item, or `default`."""
    return first(collections.deque(items, maxlen=1), default)


def take(n: int, items: Iterable[T]) -> list[T]:
    """The first `n` items."""
    return list(itertools.islice(items, n)) if n >= 0 else list(items)[:n]


def drop(n: int, items: Iterable[T]) -> list[T]:
    """All but the first `n` items."""
    return list(items)[n:]


def partition(items: Iterable[T], predicate: Callable[[T], object]) -> tuple[list[T], list[T]]:
    """`(yes, no)`: the items that pass the test, and the others."""
    groups = group_by(items, lambda item: bool(predicate(item)))
    return groups.get(True, []), groups.get(False, [])


def group_by(items: Iterable[T], key_fn: Callable[[T], K]) -> dict[K, list[T]]:
    """The items in lists, by their key."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key_fn(item), []).append(item)
    return groups


def frequency(items: Iterable[K], top_n: int | None = None) -> list[tuple[K, int]]:
    """`[(item, count)]`, commonest first."""
    return collections.Counter(items).most_common(top_n)


def sample_items(items: Iterable[T], n: int, seed: int | None = None) -> list[T]:
    """`n` items at random, or all of them if there are fewer."""
    import random

    population = list(items)
    count = max(min(n, len(population)), 0)
    return random.Random(seed).sample(population, count)


def shuffle_items(items: Iterable[T], seed: int | None = None) -> list[T]:
    """A new list of the items, in random order."""
    import random

    shuffled = list(items)
    random.Random(seed).shuffle(shuffled)
    return shuffled
