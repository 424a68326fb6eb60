"""A caller's context as the core loads it: the text for the helpers, and the value for the cells."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

from aleph._worker import shapes
from aleph.repl.helpers._text import as_string, without_surrogates
from aleph.types import ContextCollection

Part = str | Path
Shape = tuple[str, bytes]
"""What the variable holds in words, and a pickled function that makes it from the text."""


def prepare(context: object) -> tuple[Part | list[tuple[str, Part]], Shape | None]:
    """What to load, and the variable's shape unless it is just the text."""
    if isinstance(context, (str, os.PathLike)) or context is None:
        return _part(context), None
    if isinstance(context, ContextCollection):
        return _prepare_collection(context)
    return _part(context), _shape(f"a Python {type(context).__name__}", shapes.given, context)


def _prepare_collection(collection: ContextCollection) -> tuple[list[tuple[str, Part]], Shape]:
    items = {str(name): value for name, value in collection.items}
    if len(items) < len(collection.items):
        raise ValueError("two items of the ContextCollection have the same name; citations need to tell them apart")
    objects = {name: value for name, value in items.items() if not isinstance(value, (str, os.PathLike))}
    shape = _shape("a ContextCollection, whose .items is a list of (name, value)", shapes.collection, objects)
    return [(name, _part(value)) for name, value in items.items()], shape


def _shape(description: str, make: Callable[..., object], given: object) -> Shape:
    from aleph.repl._pickling import dumps

    return description, dumps(functools.partial(make, given))


def _part(value: object) -> Part:
    if isinstance(value, os.PathLike):
        return Path(value)
    text = as_string(value)
    return text if text.isascii() else without_surrogates(text)
