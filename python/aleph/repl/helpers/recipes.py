"""Writing recipes: `Recipe() | Search("ERROR") | Take(3) | Finalize()`."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, Self

__all__ = """
    Recipe RecipeBuilder RecipeStep Step as_recipe Search Peek Lines Take Chunk Filter MapSubQuery SubQuery Aggregate
    Assign Load Finalize
""".split()

VERSION = "aleph.recipe.v1"


class RecipeStep:
    """One step of a recipe."""

    def __init__(self, payload: Mapping[str, Any]) -> None:
        self.payload = dict(payload)

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self.payload)

    def __repr__(self) -> str:
        return f"RecipeStep({self.payload!r})"


def Step(op: str, **fields: Any) -> RecipeStep:
    """Any step. Every step takes `input_name=` and `store=`, which name variables of the recipe."""
    payload = {"op": op}
    for name, value in fields.items():
        if value is not None:
            payload["input" if name == "input_name" else name] = value
    return RecipeStep(payload)


def Search(pattern: str, *, context_lines: int = 2, max_results: int = 20, **more: Any) -> RecipeStep:
    """The hits, as `search()` gives them."""
    return Step("search", pattern=pattern, context_lines=context_lines, max_results=max_results, **more)


def Peek(*, start: int = 0, end: int | None = None, **more: Any) -> RecipeStep:
    """A Python slice of the characters."""
    return Step("peek", start=start, end=end, **more)


def Lines(*, start: int = 0, end: int | None = None, **more: Any) -> RecipeStep:
    """A Python slice of the lines."""
    return Step("lines", start=start, end=end, **more)


def Take(count: int, **more: Any) -> RecipeStep:
    """The first items or characters."""
    return Step("take", count=count, **more)


def Chunk(chunk_size: int, *, overlap: int = 0, **more: Any) -> RecipeStep:
    """A list of strings, as `chunk()` cuts them."""
    return Step("chunk", chunk_size=chunk_size, overlap=overlap, **more)


def Filter(*, pattern: str | None = None, contains: str | None = None, **more: Any) -> RecipeStep:
    """The items that pass every test. `field=` tests one key of each."""
    return Step("filter", pattern=pattern, contains=contains, **more)


def MapSubQuery(prompt: str, *, backend: str = "auto", continue_on_error: bool = False, **more: Any) -> RecipeStep:
    """An answer for each item. It also takes `context_field=` and `limit=`."""
    return Step("map_sub_query", prompt=prompt, backend=backend, continue_on_error=continue_on_error, **more)


def SubQuery(prompt: str, *, backend: str = "auto", **more: Any) -> RecipeStep:
    """One answer about the whole value."""
    return Step("sub_query", prompt=prompt, backend=backend, **more)


def Aggregate(prompt: str, *, backend: str = "auto", **more: Any) -> RecipeStep:
    """One answer about the items, joined by blank lines."""
    return Step("aggregate", prompt=prompt, backend=backend, **more)


def Assign(name: str, **more: Any) -> RecipeStep:
    """Keep the value under a name."""
    return Step("assign", name=name, **more)


def Load(name: str, **more: Any) -> RecipeStep:
    """Go on with a value that was kept."""
    return Step("load", name=name, **more)


def Finalize(**more: Any) -> RecipeStep:
    """Stop."""
    return Step("finalize", **more)


def _method(make: Callable[..., RecipeStep]) -> Callable[..., "RecipeBuilder"]:
    """A method of `RecipeBuilder` that adds the step that `make` gives."""

    def add(self: "RecipeBuilder", *arguments: Any, **keywords: Any) -> "RecipeBuilder":
        return self | make(*arguments, **keywords)

    add.__doc__ = make.__doc__
    return add


class RecipeBuilder:
    """A recipe so far. `|` and the methods give a new one."""

    def __init__(self, context_id: str = "default") -> None:
        self._recipe: dict[str, Any] = {"version": VERSION, "context_id": context_id, "steps": []}

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        changed._recipe = self._recipe | changes
        return changed

    def __or__(self, step: RecipeStep | Mapping[str, Any]) -> Self:
        if not isinstance(step, RecipeStep | Mapping):
            raise TypeError(f"a step is a RecipeStep or a dict, not {type(step).__name__}")
        added = step.to_dict() if isinstance(step, RecipeStep) else dict(step)
        return self._with(steps=[*self.steps, added])

    def with_budget(self, *, max_steps: int | None = None, max_sub_queries: int | None = None) -> Self:
        limits = {"max_steps": max_steps, "max_sub_queries": max_sub_queries}
        given = {name: limit for name, limit in limits.items() if limit is not None}
        return self._with(budget=self._recipe.get("budget", {}) | given) if given else self

    @property
    def steps(self) -> list[dict[str, Any]]:
        return list(self.to_dict()["steps"])

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._recipe)

    def __repr__(self) -> str:
        return f"RecipeBuilder({self._recipe!r})"

    compile = to_dict
    step = _method(Step)
    search = _method(Search)
    peek = _method(Peek)
    lines = _method(Lines)
    take = _method(Take)
    chunk = _method(Chunk)
    filter = _method(Filter)
    map_sub_query = _method(MapSubQuery)
    sub_query = _method(SubQuery)
    aggregate = _method(Aggregate)
    assign = _method(Assign)
    load = _method(Load)
    finalize = _method(Finalize)


def Recipe(
    context_id: str = "default", *, max_steps: int | None = None, max_sub_queries: int | None = None
) -> RecipeBuilder:
    """An empty recipe."""
    return RecipeBuilder(context_id).with_budget(max_steps=max_steps, max_sub_queries=max_sub_queries)


def as_recipe(value: RecipeBuilder | Mapping[str, Any]) -> dict[str, Any]:
    """The recipe as a dict."""
    if not isinstance(value, RecipeBuilder | Mapping):
        raise TypeError(f"a recipe is a RecipeBuilder or a dict, not {type(value).__name__}")
    return value.to_dict() if isinstance(value, RecipeBuilder) else copy.deepcopy(dict(value))
