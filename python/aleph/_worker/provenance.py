"""The statement that made a variable, for when the variable itself cannot be saved or restored."""

import ast
from typing import TypedDict

from aleph._worker.guard import binds
from aleph._worker.output import printable

_MAX_SOURCE_CHARS = 2000
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Described(TypedDict):
    name: str
    source: str
    """Empty if no cell has a statement that binds the name."""


def describe(name: str, cells: dict[str, str]) -> Described:
    return {"name": printable(name), "source": printable(_last_binding(name, cells)[:_MAX_SOURCE_CHARS])}


def _last_binding(name: str, cells: dict[str, str]) -> str:
    for code in reversed(cells.values()):
        if name not in code:
            continue
        try:
            statements = ast.parse(code).body
        except (SyntaxError, ValueError, RecursionError):
            continue
        for statement in reversed(statements):
            if _binds_globally(statement, name):
                return ast.unparse(statement)
    return ""


def _binds_globally(node: ast.AST, name: str) -> bool:
    if isinstance(node, _DEFINITIONS):
        return node.name == name
    if isinstance(node, (ast.Lambda, ast.comprehension)):
        return False
    return binds(node, name) or any(_binds_globally(child, name) for child in ast.iter_child_nodes(node))
