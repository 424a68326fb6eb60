"""Plain Python over the context, such as `re.findall(pattern, ctx)`, at the core's speed.

A cell's syntax tree is changed so that such calls come here. Each gives exactly what Python
would, or else leaves the work to Python. Many need no `str` of the context at all.

`Shortcuts` changes the tree, and provides the built-ins that the changed code calls. A `_StandIn`
is what that code gets in place of the context.
"""

import ast
import functools
import re
from collections.abc import Callable
from typing import Any

from aleph._worker import fast_re
from aleph._worker.context import Context
from aleph._worker.guard import binds
from aleph.repl.helpers._text import SURROGATE

SMALLEST_CHARS = 200_000
"""Below this, Python is done before a pattern is translated."""

_LARGEST_INDEX = 2**62
"""A slice's ends must fit the core's integers."""

# The built-ins that changed code uses.
_CONTEXT = "__context__"
_SPED_UP = "__sped_up__"
_SOURCE = "__source__"

_REPEATED = (ast.While, ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Shortcuts:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._stand_in = _StandIn(context)

    def builtins(self) -> dict[str, Any]:
        return {_CONTEXT: self._context_or_stand_in, _SPED_UP: self._sped_up, _SOURCE: self._context.source}

    def rewrite(self, module: ast.Module, nodes: list[ast.AST]) -> bool:
        """Whether it changed the tree."""
        text = self._context.source_text()
        if text is None or text.char_count < SMALLEST_CHARS:
            return False
        name = self._context.name
        may_rebind = any(binds(node, name) or isinstance(node, ast.Delete) for node in nodes)
        repeated = {id(inner) for node in nodes for part in _repeated_parts(node) for inner in ast.walk(part)}
        for node in nodes:
            allows_stand_in = not may_rebind and id(node) not in repeated
            _rewrite(node, name if allows_stand_in else None)
        ast.fix_missing_locations(module)
        return True

    def _context_or_stand_in(self) -> object:
        return self._context.value() if self._context.source_text() is None else self._stand_in

    def _sped_up(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return functools.partial(self._call, function)

    def _call(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        text = self._context.source_text()
        if text is not None:
            with_text = [text if self._is_context(argument) else argument for argument in arguments]
            if function is len and with_text == [text]:
                return text.char_count
            result = fast_re.call(function, with_text, keywords, text, self._context.string)
            if result is not NotImplemented:
                return result
        with_string = [self._context.value() if argument is self._stand_in else argument for argument in arguments]
        return function(*with_string, **keywords)

    def _is_context(self, argument: object) -> bool:
        return argument is self._stand_in or argument is self._context.source[0]


class _StandIn:
    """Takes the place of the context's `str` for one operation."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __getitem__(self, key: Any) -> str:
        if _is_plain_slice(key):
            return self._context.text().chars(key.start or 0, key.stop)
        return self._context.string()[key]

    def __contains__(self, part: Any) -> bool:
        if _is_searchable(part):
            return self._context.text().count(part, 1) > 0
        return part in self._context.string()

    def count(self, part: Any) -> int:
        if _is_searchable(part):
            return self._context.text().count(part, None)
        return self._context.string().count(part)


def _is_plain_slice(key: object) -> bool:
    if not isinstance(key, slice) or key.step is not None:
        return False
    return all(end is None or (type(end) is int and abs(end) < _LARGEST_INDEX) for end in (key.start, key.stop))


def _is_searchable(part: object) -> bool:
    """Whether the core can look for it."""
    return type(part) is str and part != "" and not re.search(SURROGATE, part)


def _repeated_parts(node: ast.AST) -> list[ast.AST]:
    """The parts that may run many times or later, where a plain `str` is quickest."""
    if isinstance(node, ast.For):
        return [*node.body]
    if isinstance(node, _COMPREHENSIONS):
        outermost_loop = node.generators[0]
        others = [child for child in ast.iter_child_nodes(node) if child is not outermost_loop]
        return [*outermost_loop.ifs, *others]
    return [node] if isinstance(node, _REPEATED) else []


def _rewrite(node: ast.AST, name: str | None) -> None:
    """`name` is the context's, where a stand-in may take its place."""
    match node:
        # ctx[start:end]
        case ast.Subscript(value=ast.Name(id=used), slice=ast.Slice(), ctx=ast.Load()) if used == name:
            node.value = _call_builtin(node, _CONTEXT)
        # part in ctx
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[ast.Name(id=used)]) if used == name:
            node.comparators = [_call_builtin(node, _CONTEXT)]
        # ctx.count(part)
        case ast.Call(func=ast.Attribute(ast.Name(id=used), "count") as method, args=[part], keywords=[]):
            if used == name and not isinstance(part, ast.Starred):
                method.value = _call_builtin(node, _CONTEXT)
        # len(ctx), re.findall(pattern, ctx)
        case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called)):
            _rewrite_call(node, called, name)


def _rewrite_call(call: ast.Call, called: str, name: str | None) -> None:
    is_regex_call = called in fast_re.METHODS
    if not is_regex_call and called != "len":
        return
    variables = [argument for argument in call.args if isinstance(argument, ast.Name)]
    contexts = [variable for variable in variables if variable.id == name]
    sped_up = _call_builtin(call, _SPED_UP, call.func)
    if contexts:
        call.func = sped_up
        call.args = [_call_builtin(call, _CONTEXT) if argument in contexts else argument for argument in call.args]
    elif is_regex_call and variables and _can_be_conditional(call):
        # Any variable may hold the text. This test costs next to nothing when it does not.
        holds_text = _compare_with_source(variables[-1].id)
        call.func = ast.copy_location(ast.IfExp(holds_text, sped_up, call.func), call)


def _call_builtin(place: ast.AST, name: str, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), list(arguments), []), place)


def _compare_with_source(variable: str) -> ast.expr:
    """`variable is __source__[0]`"""
    source = ast.Subscript(ast.Name(_SOURCE, ast.Load()), ast.Constant(0), ast.Load())
    return ast.Compare(ast.Name(variable, ast.Load()), [ast.Is()], [source])


def _can_be_conditional(call: ast.Call) -> bool:
    """Not if the callee is too large to write twice, or if the call may set the variable that is tested."""
    calls_in_callee = sum(isinstance(node, ast.Call) for node in ast.walk(call.func))
    assigns = any(isinstance(node, ast.NamedExpr) for part in (call.func, *call.args) for node in ast.walk(part))
    return calls_in_callee <= 1 and not assigns
