"""The Python layer of the sandbox. It gives the model clear refusals; the kernel is the boundary."""

import ast
import builtins
import os
import sys
from collections.abc import Callable, Container
from typing import Any

DEFAULT_ALLOWED_IMPORTS = """
    re json csv math cmath statistics decimal fractions random collections itertools functools operator
    heapq bisect copy dataclasses enum typing abc numbers contextlib array struct datetime time calendar
    zoneinfo string textwrap difflib fnmatch shlex unicodedata pprint ast io hashlib base64 binascii zlib
    uuid ipaddress urllib.parse html xml.etree email tomllib warnings
    dateutil numpy pandas scipy sympy mpmath networkx
""".split()

BLOCKED_NAMES = frozenset(
    "eval exec compile __import__ __builtins__ open input breakpoint globals locals vars memoryview exit quit".split()
)
_HARMLESS_DUNDERS = frozenset({"__name__", "__doc__", "__init__", "__version__"})
_FRAME_ATTRIBUTES = frozenset("gi_frame cr_frame ag_frame tb_frame f_back f_builtins f_globals f_locals".split())
_DUNDER_ADVICE = {"__class__": "; use type(x)", "__dict__": "; use dir(x) and getattr"}
_BLOCKED_KEYS = ("__builtins__", "__import__", "__globals__", "__class__", "__subclasses__")
_READING_EVENTS = frozenset({"open", "os.listdir", "os.scandir"})
_BLOCKED_EVENTS = frozenset(
    """
    os.system os.exec os.fork os.forkpty os.posix_spawn os.spawn os.kill os.killpg subprocess.Popen
    os.remove os.rename os.mkdir os.rmdir os.link os.symlink os.chmod os.chown os.truncate os.utime
    socket.__new__ socket.getaddrinfo socket.gethostbyname
    """.split()
)
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND


class SecurityError(RuntimeError):
    """Code that the sandbox does not allow."""


class RefusedError(Exception):
    """The action did not start. Its message is the whole reply, with no traceback."""


class Guard:
    """The checks on a cell. As a context manager, it has the audit hook enforce them."""

    def __init__(self, readable: list[str]) -> None:
        self.unrestricted = False
        self.allowed_imports = DEFAULT_ALLOWED_IMPORTS
        self._readable = tuple(path + os.sep for path in readable)
        self._is_enforcing = False
        # The hook runs for every audited event, so it reads only local names.
        watched = _READING_EVENTS | _BLOCKED_EVENTS
        audit = self._audit

        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in watched:
                audit(event, arguments)

        sys.addaudithook(hook)

    def __enter__(self) -> None:
        self._is_enforcing = not self.unrestricted

    def __exit__(self, *_: object) -> None:
        self._is_enforcing = False

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_enforcing:
            return
        if event in _BLOCKED_EVENTS:
            raise PermissionError(f"{event} is not allowed: the sandbox has no files, network or processes")
        path = arguments[0]
        is_writing = event == "open" and arguments[2] & _WRITING
        # Libraries import modules and read their own data. Those that probe other files expect an OSError.
        if is_writing or isinstance(path, int) or not self._is_readable(os.fsdecode(path or ".")):
            raise PermissionError(f"File access is not allowed in the sandbox: {path!r}. Load it as a context")

    def _is_readable(self, path: str) -> bool:
        return (os.path.realpath(path) + os.sep).startswith(self._readable)

    def builtins(self) -> dict[str, Any]:
        if self.unrestricted:
            return dict(vars(builtins))
        # Import statements are checked before a cell runs, and C code needs `__import__` to import.
        hidden = (BLOCKED_NAMES - {"__import__"}) | {"__loader__", "__spec__"}
        allowed = {name: value for name, value in vars(builtins).items() if name not in hidden}
        for name in ("getattr", "setattr", "delattr"):
            allowed[name] = _checking_name(allowed[name])
        return allowed

    def is_import_allowed(self, name: str) -> bool:
        """Whether a cell may import this module."""
        is_listed = any(f"{name}.".startswith(f"{allowed}.") for allowed in self.allowed_imports)
        return is_listed or self.unrestricted or name == "__future__"

    def check(self, nodes: list[ast.AST], variables: Container[str]) -> None:
        """Refuse the cell that has these nodes, if one of them is not allowed."""
        if self.unrestricted:
            return
        for node in nodes:
            if reason := self._objection(node, nodes, variables):
                raise RefusedError(f"{reason} (blocked by sandbox before execution; try/except cannot catch this)")

    def _objection(self, node: ast.AST, nodes: list[ast.AST], variables: Container[str]) -> str | None:
        match node:
            case ast.Name(id=name) if name in BLOCKED_NAMES and not _is_own_variable(name, nodes, variables):
                return f"Use of name '{name}' is not allowed"
            case ast.Attribute(attr=name):
                return _attribute_objection(name)
            case ast.MatchClass(kwd_attrs=names):
                return _first_attribute_objection(names)
            case ast.Subscript(slice=ast.Constant(value=key)) if key in _BLOCKED_KEYS:
                return f"Subscript access to {key!r} is not allowed"
            case ast.Import(names=aliases):
                return self._import_objection([alias.name for alias in aliases])
            case ast.ImportFrom():
                return self._import_from_objection(node)
        return None

    def _import_from_objection(self, statement: ast.ImportFrom) -> str | None:
        module = statement.module
        names = [alias.name for alias in statement.names]
        if statement.level or module is None:
            return "Relative imports are not allowed"
        if "*" in names:
            return "Star imports are not allowed"
        if self.is_import_allowed(module):
            return _first_attribute_objection(names)
        # As in `from urllib import parse`.
        if all(self.is_import_allowed(f"{module}.{name}") for name in names):
            return None
        return self._import_objection([module])

    def _import_objection(self, modules: list[str]) -> str | None:
        for module in modules:
            if not self.is_import_allowed(module):
                return f"Import of module '{module}' is not allowed; allowed_imports() lists those that are"
        return None


def binds(node: ast.AST, name: str) -> bool:
    """Whether the node gives this name a value."""
    match node:
        case ast.Name(id=bound, ctx=ast.Store()) | ast.arg(arg=bound) | ast.FunctionDef(name=bound):
            return bound == name
        case ast.alias():
            return (node.asname or node.name) == name
    return False


def _is_own_variable(name: str, nodes: list[ast.AST], variables: Container[str]) -> bool:
    """A variable of the cell's own may well be called `input` or `open`."""
    if name.startswith("__"):
        return False
    return name in variables or any(binds(node, name) for node in nodes)


def is_dunder(name: str) -> bool:
    """Such names belong to Python and to Aleph, and are never a cell's variables."""
    return name.startswith("__") and name.endswith("__")


def _attribute_objection(name: str) -> str | None:
    if is_dunder(name) and name not in _HARMLESS_DUNDERS:
        return f"Access to dunder attribute '{name}' is not allowed{_DUNDER_ADVICE.get(name, '')}"
    if name in _FRAME_ATTRIBUTES:
        return f"Access to attribute '{name}' is not allowed"
    return None


def _first_attribute_objection(names: list[str]) -> str | None:
    for name in names:
        if reason := _attribute_objection(name):
            return reason
    return None


def _checking_name(builtin: Callable[..., Any]) -> Callable[..., Any]:
    """`getattr` or its like, which refuses the names that a cell may not write after a dot."""

    def checked(target: object, name: str, /, *rest: object) -> Any:
        # A subclass of `str` could lie about its content, so a plain copy is checked.
        if isinstance(name, str) and (reason := _attribute_objection(str.__str__(name))):
            raise SecurityError(reason)
        return builtin(target, name, *rest)

    return checked
