"""Answering the recipe tools: `recipe_format` checks a recipe, `recipe_estimate` prices it and `recipe_run` runs it."""

from collections.abc import Callable
from typing import Any

from aleph._worker.guard import RefusedError
from aleph._worker.namespace import Namespace
from aleph._worker.recipe_estimate import dropped_keys_warning, estimate
from aleph._worker.recipe_format import Recipe, validate
from aleph._worker.recipe_run import RecipeRun
from aleph.repl.helpers.recipes import RecipeBuilder, as_recipe


def answer(request: dict[str, Any], namespace: Namespace, run_cell: Callable[[str], object]) -> dict[str, Any]:
    if request["code"] is None:
        return _answer_recipe(request["recipe"], request, namespace)
    recipe = _recipe_from_code(request["code"], namespace, run_cell)
    recipe["context_id"] = request["context_id"]
    checked = _answer_recipe(recipe, request | {"mode": "dry_run"}, namespace)
    if not checked["success"]:
        return checked
    compiled = {
        "context_id": checked["context_id"],
        "recipe": checked["recipe"],
        "estimate": checked["estimate"],
        "execution": None,
    }
    if request["mode"] == "compile":
        return {"success": True, **compiled}
    run = _answer_recipe(recipe, request, namespace)
    return {"success": run["success"], "compiled": compiled, "run": run}


def check(request: dict[str, Any]) -> dict[str, Any]:
    """Validate or estimate a recipe that has no context."""
    return _answer_recipe(request["recipe"], request, None)


def _recipe_from_code(code: str, namespace: Namespace, run_cell: Callable[[str], object]) -> Recipe:
    value = run_cell(code)
    if value is None:
        value = namespace.variables.get("recipe")
    if not isinstance(value, RecipeBuilder | dict):
        raise RefusedError("The code did not return a recipe value. End it with one, or assign it to `recipe`.")
    return as_recipe(value)


def _answer_recipe(given: Recipe, request: dict[str, Any], namespace: Namespace | None) -> dict[str, Any]:
    mode = request["mode"]
    context_id = request["context_id"]
    recipe, errors, dropped = validate(given)
    if errors:
        verdict = "valid" if mode == "validate" else "success"
        return {verdict: False, "errors": errors}

    text = namespace.context.text() if namespace else None
    cost = estimate(recipe, dropped, None if text is None else text.char_count)
    if mode == "validate":
        return {"valid": True, "errors": [], "recipe": recipe, "estimate": cost}
    if mode == "estimate" or namespace is None or text is None:
        size = None if text is None else {"chars": text.char_count, "lines": text.line_count}
        return {"context_id": context_id, "estimate": cost, "budget": recipe["budget"], "context_size": size}
    if mode == "dry_run":
        return {"success": True, "context_id": context_id, "mode": mode, "recipe": recipe, "estimate": cost}

    if dropped:
        namespace.toolkit.notices.add(dropped_keys_warning(dropped))
    result = RecipeRun(recipe, text, namespace.toolkit, request["most_at_once"]).result()
    return {
        "success": "error" not in result,
        "context_id": context_id,
        "recipe_version": recipe["version"],
        "step_count": len(recipe["steps"]),
        "budget": recipe["budget"],
        "estimate": cost,
        **result,
    }
