"""Cells that can change nothing but the names that they assign. Those values can stand in for a new checkpoint."""

import ast
from typing import Any

from aleph.repl import helpers

_IMMUTABLE = (int, float, str, bool, bytes, type(None))
_STATEMENTS = (ast.Expr, ast.Assign, ast.AugAssign, ast.If, ast.For, ast.Assert, ast.Pass)
_BUILTINS = (
    "abs all any bool dict enumerate float int len list max min print range repr round set sorted str sum tuple zip"
)
_HARMLESS_FUNCTIONS = frozenset((*helpers.CONTEXT_HELPER_NAMES, *_BUILTINS.split()))
_MAX_VALUE_BYTES = 2000


def assigned_names(nodes: list[ast.AST], variables: dict[str, Any], context_name: str) -> set[str] | None:
    """`None` unless every object that the cell can reach is immutable or of its own making."""
    if any(map(_may_have_effects, nodes)):
        return None
    names = [node for node in nodes if isinstance(node, ast.Name)]
    assigned = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
    if context_name in assigned:
        return None

    def is_safe(name: str) -> bool:
        if name in variables:
            return type(variables[name]) in _IMMUTABLE
        is_new_variable = name in assigned and name not in variables["__builtins__"]
        return is_new_variable or name in _HARMLESS_FUNCTIONS or name == context_name

    # Assigned names are checked too, since `x += …` reads x.
    return assigned if all(is_safe(name.id) for name in names) else None


def _may_have_effects(node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr.startswith("_") or not isinstance(node.ctx, ast.Load)
    return isinstance(node, ast.stmt) and not isinstance(node, _STATEMENTS)


def changes(names: set[str], variables: dict[str, Any]) -> str | None:
    """The values as an export has them, if they are small and immutable."""
    values = {name: variables[name] for name in names if name in variables}
    for name, value in values.items():
        if type(value) not in _IMMUTABLE or value.__sizeof__() > _MAX_VALUE_BYTES or name.startswith("__"):
            return None
    if not values:
        return ""
    from aleph._values import encode

    return "".join(f"{encode([name, value])}\n" for name, value in values.items())
