"""The statement that made a variable, for when the variable itself cannot be saved or restored."""

import ast
import re
from collections.abc import Iterable, Iterator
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


def binding_cells(names: Iterable[str], cells: dict[str, str]) -> set[str]:
    """The file names of the cells that `describe` would quote for these variables."""
    wanted = set(names)
    files = set()
    for file, code in reversed(cells.items()):
        mentioned = wanted.intersection(re.findall(r"\w+", code))
        if not mentioned:
            continue
        nodes = [node for statement in _statements(code) for node in _global_nodes(statement)]
        if bound := {name for name in mentioned if any(_binds(node, name) for node in nodes)}:
            wanted -= bound
            files.add(file)
    return files


def _last_binding(name: str, cells: dict[str, str]) -> str:
    for code in reversed(cells.values()):
        if name not in code:
            continue
        for statement in reversed(_statements(code)):
            if any(_binds(node, name) for node in _global_nodes(statement)):
                return ast.unparse(statement)
    return ""


def _statements(code: str) -> list[ast.stmt]:
    try:
        return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError):
        return []


def _global_nodes(statement: ast.stmt) -> Iterator[ast.AST]:
    """Those outside the scopes that the statement opens."""
    pending: list[ast.AST] = [statement]
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, (*_DEFINITIONS, ast.Lambda, ast.comprehension)):
            pending.extend(ast.iter_child_nodes(node))


def _binds(node: ast.AST, name: str) -> bool:
    return node.name == name if isinstance(node, _DEFINITIONS) else binds(node, name)
