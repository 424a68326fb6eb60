"""What a recipe could cost, worked out without running it."""

import collections
from typing import Any, NamedTuple

from aleph._worker.recipe_format import Recipe, Step


class _Size(NamedTuple):
    """The most that a value can hold, where that is known."""

    items: int | None = None
    chars: int | None = None


_UNKNOWN = _Size()


def estimate(recipe: Recipe, dropped: list[str], chars: int | None) -> dict[str, Any]:
    """Upper bounds. `chars` is the size of the context, if there is one."""
    steps = recipe["steps"]
    projection = _Projection(_Size(chars=chars))
    projection.follow(steps)

    warnings = [dropped_keys_warning(dropped)] if dropped else []
    for number in projection.uncounted_steps:
        warnings.append(f"The sub-queries of step {number} depend on the data, and are not counted")
    warnings += _budget_warnings(recipe["budget"], len(steps), projection.sub_queries)
    return {
        "step_count": len(steps),
        "operation_counts": dict(collections.Counter(step["op"] for step in steps)),
        "projected_sub_queries": projection.sub_queries,
        "projected_max_search_hits": projection.search_hits,
        "warnings": warnings,
    }


def dropped_keys_warning(dropped: list[str]) -> str:
    return f"Unknown keys were dropped: {', '.join(dropped)}"


def _budget_warnings(budget: dict[str, int], steps: int, sub_queries: int) -> list[str]:
    warnings = []
    if steps > budget["max_steps"]:
        warnings.append(f"Recipe has more steps than budget.max_steps ({steps} > {budget['max_steps']})")
    if sub_queries > budget["max_sub_queries"]:
        excess = f"{sub_queries} > {budget['max_sub_queries']}"
        warnings.append(f"Projected sub-query count exceeds budget.max_sub_queries ({excess})")
    return warnings


class _Projection:
    """Follows a recipe with sizes in place of values."""

    def __init__(self, context: _Size) -> None:
        self.sub_queries = 0
        self.search_hits = 0
        self.uncounted_steps: list[int] = []
        self._variables = {"ctx": context}

    def follow(self, steps: list[Step]) -> None:
        size = self._variables["ctx"]
        for number, step in enumerate(steps, 1):
            if step["op"] == "finalize":
                return
            if "input" in step:
                size = self._variables.get(step["input"], _UNKNOWN)
            size = self._size_after(number, step, size)
            if "store" in step:
                self._variables[step["store"]] = size

    def _size_after(self, number: int, step: Step, size: _Size) -> _Size:
        match step["op"]:
            case "search":
                self.search_hits += step["max_results"]
                return _Size(items=step["max_results"])
            case "chunk" if size.chars is not None:
                return _Size(items=_chunk_count(size.chars, step["chunk_size"], step["overlap"]))
            case "chunk":
                return _UNKNOWN
            case "take":
                return _Size(_least_known(step["count"], size.items), size.chars)
            case "peek" if "end" in step:
                return _Size(chars=max(step["end"] - step["start"], 0))
            case "map_sub_query":
                items = _least_known(size.items, step.get("limit"))
                if items is None:
                    self.uncounted_steps.append(number)
                else:
                    self.sub_queries += items
                return _Size(items=items)
            case "sub_query" | "aggregate":
                self.sub_queries += 1
                return _UNKNOWN
            case "assign":
                self._variables[step["name"]] = size
            case "load":
                return self._variables.get(step["name"], _UNKNOWN)
        return size


def _chunk_count(chars: int, chunk_size: int, overlap: int) -> int:
    if chars == 0:
        return 0
    after_the_first = max(chars - chunk_size, 0)
    stride = chunk_size - overlap
    return 1 + (after_the_first + stride - 1) // stride


def _least_known(*bounds: int | None) -> int | None:
    return min((bound for bound in bounds if bound is not None), default=None)
