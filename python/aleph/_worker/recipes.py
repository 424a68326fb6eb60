"""Answering the recipe tools, with the helpers and the fan-out that cells have."""

import itertools
import re
from collections.abc import Callable
from typing import Any

from aleph._core import Text
from aleph._worker.guard import RefusedError
from aleph._worker.namespace import Namespace
from aleph._worker.recipe_format import Recipe, estimate, validate
from aleph._worker.sub_queries import SubQueryError
from aleph.repl import helpers
from aleph.repl.helpers._text import as_string, as_text
from aleph.repl.helpers.recipes import RecipeBuilder, as_recipe

_PREVIEW_CHARS = 180


def answer(request: dict[str, Any], namespace: Namespace, run_cell: Callable[[str], object]) -> dict[str, Any]:
    if request["code"] is None:
        return _answer(request["recipe"], request, namespace)
    value = run_cell(request["code"])
    value = namespace.variables.get("recipe") if value is None else value
    if not isinstance(value, RecipeBuilder | dict):
        raise RefusedError("The code did not return a recipe value. End it with one, or assign it to `recipe`.")
    given = as_recipe(value) | {"context_id": request["context_id"]}
    checked = _answer(given, request | {"mode": "dry_run"}, namespace)
    if not checked["success"]:
        return checked
    compiled = {key: checked[key] for key in ("context_id", "recipe", "estimate")} | {"execution": None}
    if request["mode"] == "compile":
        return {"success": True, **compiled}
    run = _answer(given, request, namespace)
    return {"success": run["success"], "compiled": compiled, "run": run}


def _answer(given: Recipe, request: dict[str, Any], namespace: Namespace) -> dict[str, Any]:
    recipe, errors, dropped = validate(given)
    mode, context_id = request["mode"], request["context_id"]
    if errors:
        return {"valid" if mode == "validate" else "success": False, "errors": errors}
    text = namespace.context.text() if request["has_context"] else None
    cost = estimate(recipe, dropped, None if text is None else text.char_count)
    if mode == "validate":
        return {"valid": True, "errors": [], "recipe": recipe, "estimate": cost}
    if mode == "estimate" or text is None:
        size = None if text is None else {"chars": text.char_count, "lines": helpers.line_count(text)}
        return {"context_id": context_id, "estimate": cost, "budget": recipe["budget"], "context_size": size}
    if mode == "dry_run":
        return {"success": True, "context_id": context_id, "mode": mode, "recipe": recipe, "estimate": cost}
    for warning in cost["warnings"]:
        if dropped and "dropped" in warning:
            namespace.toolkit.notices.add(warning)
    result = _Run(recipe, text, namespace, request["most_at_once"]).result()
    about = {"context_id": context_id, "recipe_version": recipe["version"], "step_count": len(recipe["steps"])}
    return {"success": "error" not in result, **about, "budget": recipe["budget"], "estimate": cost, **result}


class _Run:
    def __init__(self, recipe: Recipe, text: Text, namespace: Namespace, most_at_once: int) -> None:
        self._recipe, self._toolkit, self._most_at_once = recipe, namespace.toolkit, most_at_once
        self._variables: dict[str, Any] = {"ctx": text}
        self._calls = 0
        self._later_steps = recipe["steps"]

    def result(self) -> dict[str, Any]:
        value, trace = self._variables["ctx"], list[dict[str, Any]]()
        for number, step in enumerate(self._recipe["steps"], 1):
            item, calls = {"step": number, "op": step["op"]}, self._calls
            trace.append(item)
            self._later_steps = self._recipe["steps"][number:]
            try:
                if number > self._recipe["budget"]["max_steps"]:
                    raise ValueError("it is past budget.max_steps")
                value = self._apply(step, self._named(step["input"]) if "input" in step else value)
            except (ValueError, SubQueryError) as error:
                item |= {"status": "error", "error": str(error)}
                failure = {"error": f"Step {number} ({step['op']}) failed: {error}", "failed_step": number}
                return {**failure, "trace": trace, "sub_queries_used": self._calls}
            self._variables |= {step["store"]: value} if "store" in step else {}
            if step["op"] == "finalize":
                item["status"] = "finalized"
                break
            item |= {"status": "ok", "preview": _preview(value)}
            item |= {"result_count": len(value)} if isinstance(value, list) else {}
            item |= {"sub_queries": self._calls - calls} if self._calls > calls else {}
        value = value.string() if isinstance(value, Text) else value
        return {"sub_queries_used": self._calls, "trace": trace, "value": value, "variables": sorted(self._variables)}

    def _named(self, name: str) -> Any:
        if name not in self._variables:
            raise ValueError(f"variable '{name}' not found; there are {', '.join(self._variables)}")
        return self._variables[name]

    def _apply(self, step: dict[str, Any], value: Any) -> Any:
        field = step.get("field") or step.get("context_field")
        match step["op"]:
            case "search":
                text = value if isinstance(value, Text) else as_text(value).labelled(self._variables["ctx"].base, False)
                hits = helpers.search(text, step["pattern"], step["context_lines"], max_results=step["max_results"])
                if hits.total > len(hits):
                    self._toolkit.notices.add(f"search kept {len(hits):,} of {hits.total:,} lines; raise max_results")
                return hits
            case "peek" | "lines":
                return getattr(helpers, step["op"])(value, step["start"], step.get("end"))
            case "take":
                return value[: step["count"]] if isinstance(value, list) else helpers.peek(value, 0, step["count"])
            case "chunk":
                return helpers.chunk(value, step["chunk_size"], step["overlap"])
            case "filter":
                pattern, words = re.compile(step.get("pattern", "")), step.get("contains", "")
                parts = ((item, _part(_without_keys(item, field), field)) for item in _items(value))
                return [item for item, part in parts if words in part and pattern.search(part)]
            case "map_sub_query":
                items = _items(value)
                return self._ask(step, [_part(item, field) for item in items[: step.get("limit")]], len(items))
            case "sub_query" | "aggregate":
                is_joined = isinstance(value, list) and (field or step["op"] == "aggregate")
                whole = "\n\n".join(_part(item, field) for item in value) if is_joined else _part(value, field)
                return self._ask(step, [whole], 1)[0]
            case "assign":
                self._variables[step["name"]] = value
            case "load":
                return self._named(step["name"])
        return value

    def _ask(self, step: dict[str, Any], slices: list[str], total: int) -> list[str]:
        later = itertools.takewhile(lambda op: op != "finalize", (each["op"] for each in self._later_steps))
        certain = sum(op in ("sub_query", "aggregate") for op in later)
        if (needed := self._calls + len(slices) + certain) > (limit := self._recipe["budget"]["max_sub_queries"]):
            raise ValueError(f"it would exceed the sub-query budget ({needed} > {limit}); raise budget.max_sub_queries")
        self._calls += len(slices)
        options = {"backend": step["backend"], "most_at_once": self._most_at_once, "schema": None, "cache": True}
        try:
            return self._toolkit.sub_queries.fan_out(
                [step["prompt"]] * len(slices), slices, total - len(slices), **options
            )
        except SubQueryError as error:
            if not (step["continue_on_error"] and error.results):
                raise
            self._toolkit.notices.add(f"{len(error.errors)} of {len(slices)} sub-queries failed, and stand as [ERROR]")
            return [f"[ERROR] {error.errors[n]}" if n in error.errors else ok for n, ok in enumerate(error.results)]


def _items(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise ValueError("it needs a list; put a search or a chunk step before it")
    return value


def _without_keys(item: Any, field: str | None) -> Any:
    is_whole_hit = field is None and isinstance(item, dict)
    return "\n".join(part for part in item.values() if isinstance(part, str)) if is_whole_hit else item


def _part(item: Any, field: str | None) -> str:
    if field is not None and isinstance(item, dict):
        if field not in item:
            raise ValueError(f"an item has no field '{field}', but {', '.join(item)}")
        item = item[field]
    return item.string() if isinstance(item, Text) else as_string(item)


def _preview(value: Any) -> str:
    if isinstance(value, list):
        value = [item[:_PREVIEW_CHARS] if isinstance(item, str) else item for item in value[:40]]
    start = helpers.peek(value, 0, _PREVIEW_CHARS + 1)
    return start if len(start) <= _PREVIEW_CHARS else start[:_PREVIEW_CHARS] + "..."
