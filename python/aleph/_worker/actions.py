"""What the server can ask a cell worker to do. Each action returns its value as text, or `None`."""

import ast
import contextlib
from typing import Any

from aleph._core import Link
from aleph._worker import inert
from aleph._worker.guard import Guard, RefusedError, is_dunder
from aleph._worker.namespace import Namespace
from aleph._worker.runs import Finished, pass_values_to_final
from aleph._worker.tracebacks import track_code
from aleph.repl.helpers._text import as_string, is_abridged

_REACH_ANY_VARIABLE = frozenset({"eval", "exec", "globals", "locals", "vars"})
# Python refuses to print a longer integer in decimal.
_MAX_DECIMAL_BITS = 14_000
# A list is shown with an item on each line if it has more items than this, and its first ones more characters.
_LONG_LIST_ITEMS = 100
_LONG_LIST_CHARS = 10_000
_SAMPLED_ITEMS = 1000
_RUN_LATER = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.GeneratorExp)


class Actions:
    def __init__(self, link: Link, namespace: Namespace, guard: Guard) -> None:
        self._link = link
        self._namespace = namespace
        self._guard = guard

    def perform(self, action: dict[str, Any], attachment: Any, rules: dict[str, Any]) -> str | None:
        match action["kind"]:
            case "run":
                with contextlib.suppress(Finished):
                    return self._present(self._run(action["code"]), rules)
            case "prepare":
                self._namespace.context.prepare()
            case "get":
                return self._get(action["name"], rules["values_as_data"])
            case "set":
                self._namespace.variables[action["name"]] = _unpickle(attachment)
            case "load":
                self._namespace.context.loaded_pickle = attachment
                self._namespace.toolkit.ctx_reset()
            case "invoke":
                arguments, keywords = _unpickle(attachment)
                return _encode(self._namespace.toolkit.builtins(rules)[action["name"]](*arguments, **keywords))
            case "export":
                return self._export()
            case "restore":
                from aleph._worker.restoring import restore_part

                return restore_part(self._namespace, action["part"], attachment)
            case "recipe":
                import json

                from aleph._worker import recipes

                return json.dumps(recipes.answer(action["request"], self._namespace, self._run), ensure_ascii=False)
        return None

    def _run(self, code: str) -> object:
        """Run a cell, and return the value of its last expression."""
        variables = self._namespace.variables
        self._namespace.sources.prune(variables)
        file = self._namespace.sources.add(code)
        module = ast.parse(code, file)
        nodes = list(ast.walk(module))
        self._guard.check(nodes, variables)
        if self._namespace.context.source_text() is not None:
            self._namespace.assigned = inert.assigned_names(nodes, variables, self._namespace.context.name)
        if "FINAL_VAR" in code and "FINAL_VAR" not in variables:
            pass_values_to_final(nodes)
        if self._namespace.shortcuts.rewrite(module, nodes):
            nodes = list(ast.walk(module))
        statements = module.body
        last = statements[-1] if statements and isinstance(statements[-1], ast.Expr) else None
        module.body = statements[:-1] if last else statements
        # Both are compiled first, so that a syntax error in either runs nothing.
        body = compile(module, file, "exec", dont_inherit=True) if module.body else None
        expression = compile(ast.Expression(last.value), file, "eval", dont_inherit=True) if last else None
        for compiled in filter(None, (body, expression)):
            track_code(compiled)
        self._prepare_variables(nodes)
        if body:
            exec(body, variables)
        return eval(expression, variables) if expression else None

    def _prepare_variables(self, nodes: list[ast.AST]) -> None:
        context = self._namespace.context
        names = [node for node in nodes if isinstance(node, ast.Name)]
        assigned = {name.id for name in names if not isinstance(name.ctx, ast.Load)}
        if "line_number_base" in assigned:
            raise RefusedError("line_number_base cannot be assigned: it is chosen when the context is loaded")
        self._namespace.release(assigned)
        used = {name.id for name in names if not isinstance(name.ctx, ast.Store)}
        used.update(n.target.id for n in nodes if isinstance(n, ast.AugAssign) and isinstance(n.target, ast.Name))
        if context.name in used or (self._guard.unrestricted and used & _REACH_ANY_VARIABLE):
            context.value()
            context.is_used_by_functions |= any(isinstance(node, _RUN_LATER) for node in nodes)
        elif context.is_used_by_functions:
            # The text was loaded again, and this cell may call such a function. It may also not.
            with contextlib.suppress(MemoryError):
                context.value()

    def _present(self, value: object, rules: dict[str, Any]) -> str | None:
        if value is None:
            return None
        if not rules["values_as_data"]:
            return _shown(value)
        limit = rules["max_value_chars"]
        if limit is not None:
            text = value if isinstance(value, str) else _repr(value)
            if len(text) > limit:
                self._namespace.value_was_cut = True
                value = text[: limit + 1]
        return _encode(value)

    def _get(self, name: str, as_data: bool) -> str | None:
        variables = self._namespace.variables
        context = self._namespace.context
        if name == context.name:
            value = context.value()
        elif name in ("line_number_base", "_evidence") and name not in variables:
            value = variables["__builtins__"][name]
        elif name in variables and not is_dunder(name):
            value = variables[name]
        else:
            return None
        return _encode(value) if as_data else _readable(value)

    def _export(self) -> str:
        from aleph._values import NotPlainError, encode

        namespace = self._namespace
        names = namespace.names()
        if not namespace.context.is_untouched():
            names.append(namespace.context.name)
        namespace.updated = []
        for name in names:
            try:
                self._link.write("value", encode([name, namespace.variables[name]], strict=True))
            except (NotPlainError, MemoryError):
                namespace.updated.append(name)
            self._link.write("value", "\n")
        return ""


def _unpickle(data: bytes) -> Any:
    """Pickles travel only this way, from the host into the sandbox."""
    import pickle

    return pickle.loads(data)


def _encode(value: object) -> str:
    from aleph._values import encode

    return encode(value)


def _repr(value: object) -> str:
    return hex(value) if type(value) is int and value.bit_length() > _MAX_DECIMAL_BITS else repr(value)


def _shown(value: object) -> str:
    """The `repr`. A long list has an item on each line, so that it can be searched if it is cut."""
    if type(value) is list and len(value) > _LONG_LIST_ITEMS and len(repr(value[:_SAMPLED_ITEMS])) > _LONG_LIST_CHARS:
        return "[" + ",\n ".join(map(repr, value)) + "]"
    return _repr(value)


def _readable(value: object) -> str:
    """A string as it is, JSON where that changes nothing but tuples into lists, else the `repr`."""
    import json

    if isinstance(value, str) or is_abridged(value):
        return as_string(value)
    with contextlib.suppress(TypeError, ValueError, RecursionError):
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        if _has_only_text_keys(value):
            return text
    return _repr(value)


def _has_only_text_keys(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _has_only_text_keys(item) for key, item in value.items())
    return not isinstance(value, (list, tuple)) or all(map(_has_only_text_keys, value))
