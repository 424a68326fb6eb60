"""What a recipe may hold. `validate` reads one against the `_Field`s of its steps, and fills in their defaults."""

import re
from typing import Any, NamedTuple

from aleph.repl.helpers.recipes import VERSION

Recipe = dict[str, Any]
Step = dict[str, Any]

_REQUIRED = object()
_BACKENDS = ("auto", "api", "claude", "codex", "gemini", "kimi", "aider")
_DEFAULT_MAX_SUB_QUERIES = 20


class _Field(NamedTuple):
    kind: type
    default: object = None
    least: int = 0
    """For an integer."""

    def unmet_by(self, value: Any) -> str | None:
        """What the value must be, if it is not."""
        if self.kind is int:
            if type(value) is not int:
                return "an integer"
            return f">= {self.least}" if value < self.least else None
        is_empty = self.kind in (str, list) and not value
        return _KIND_NAMES[self.kind] if is_empty or not isinstance(value, self.kind) else None


_KIND_NAMES: dict[type, str] = {
    str: "a non-empty string",
    list: "a non-empty list",
    bool: "a boolean",
    dict: "an object",
}
_REQUIRED_TEXT = _Field(str, _REQUIRED)
_OPTIONAL_TEXT = _Field(str)
_REQUIRED_COUNT = _Field(int, _REQUIRED, least=1)

_RECIPE_FIELDS = {
    "version": _Field(str, VERSION),
    "context_id": _Field(str, "default"),
    "budget": _Field(dict, {}),
    "steps": _Field(list, _REQUIRED),
}
_SLICE_FIELDS = {"start": _Field(int, 0), "end": _Field(int)}
_SUB_QUERY_FIELDS = {
    "prompt": _REQUIRED_TEXT,
    "backend": _Field(str, "auto"),
    "context_field": _OPTIONAL_TEXT,
    "continue_on_error": _Field(bool, False),
}
_OPS: dict[str, dict[str, _Field]] = {
    "search": {"pattern": _REQUIRED_TEXT, "context_lines": _Field(int, 2), "max_results": _Field(int, 20, least=1)},
    "peek": _SLICE_FIELDS,
    "lines": _SLICE_FIELDS,
    "take": {"count": _REQUIRED_COUNT},
    "chunk": {"chunk_size": _REQUIRED_COUNT, "overlap": _Field(int, 0)},
    "filter": {"pattern": _OPTIONAL_TEXT, "contains": _OPTIONAL_TEXT, "field": _OPTIONAL_TEXT},
    "map_sub_query": {**_SUB_QUERY_FIELDS, "limit": _Field(int, least=1)},
    "sub_query": _SUB_QUERY_FIELDS,
    "aggregate": _SUB_QUERY_FIELDS,
    "assign": {"name": _REQUIRED_TEXT},
    "load": {"name": _REQUIRED_TEXT},
    "finalize": {},
}


class Validated(NamedTuple):
    recipe: Recipe
    errors: list[str]
    dropped: list[str]
    """The keys that mean nothing."""


def validate(given: Recipe) -> Validated:
    reader = _Reader()
    recipe = reader.read_recipe(given)
    return Validated(recipe, reader.errors, reader.dropped)


class _Reader:
    """It goes on after an error, so that one reply names them all. A `prefix` is a place, such as `steps[0].`."""

    def __init__(self) -> None:
        self.errors: list[str] = []
        self.dropped: list[str] = []

    def read_recipe(self, given: Recipe) -> Recipe:
        recipe = self._read_object(given, _RECIPE_FIELDS, "")
        if recipe.get("version", VERSION) != VERSION:
            self.errors.append(f"version must be '{VERSION}'")
        steps = recipe.get("steps", [])
        budget_fields = {
            "max_steps": _Field(int, max(len(steps), 1), least=1),
            "max_sub_queries": _Field(int, _DEFAULT_MAX_SUB_QUERIES),
        }
        recipe["budget"] = self._read_object(recipe.get("budget", {}), budget_fields, "budget.")
        recipe["steps"] = [self._read_step(step, f"steps[{index}].") for index, step in enumerate(steps)]
        return recipe

    def _read_step(self, given: Any, prefix: str) -> Step:
        op = given.get("op") if isinstance(given, dict) else None
        if not isinstance(op, str) or op not in _OPS:
            self.errors.append(f"{prefix}op {op!r} is not supported; the ops are {', '.join(_OPS)}")
            return {}
        fields = {"op": _REQUIRED_TEXT, **_OPS[op], "input": _OPTIONAL_TEXT, "store": _OPTIONAL_TEXT}
        step = self._read_object(given, fields, prefix)
        self.errors += [prefix + conflict for conflict in _conflicts(step)]
        return step

    def _read_object(self, given: Any, fields: dict[str, _Field], prefix: str) -> dict[str, Any]:
        """The fields that have a valid value or a default."""
        if not isinstance(given, dict):
            self.errors.append(f"{prefix.removesuffix('.')} must be an object")
            return {}
        self.dropped += [f"{prefix}{key}" for key in given if key not in fields]
        valid = {}
        for name, field in fields.items():
            value = field.default if given.get(name) is None else given[name]
            if value is None:
                continue
            if requirement := field.unmet_by(value):
                self.errors.append(f"{prefix}{name} must be {requirement}")
            else:
                valid[name] = value
        return valid


def _conflicts(step: Step) -> list[str]:
    """What is wrong with a step, beyond the types of its fields."""
    try:
        re.compile(step.get("pattern", ""))
    except (re.error, OverflowError, RecursionError) as error:
        return [f"pattern is not a valid regex: {error}"]
    conflicts = []
    if "chunk_size" in step and step.get("overlap", 0) >= step["chunk_size"]:
        conflicts.append("overlap must be < chunk_size")
    if step["op"] == "filter" and "pattern" not in step and "contains" not in step:
        conflicts.append("pattern or contains is required")
    if step.get("backend", "auto") not in _BACKENDS:
        conflicts.append(f"backend must be one of {', '.join(_BACKENDS)}")
    return conflicts
