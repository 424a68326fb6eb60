"""`REPLEnvironment`: the server's sandbox, for use from Python."""

from __future__ import annotations

import contextlib
import functools
import keyword
import os
import threading
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, Self

from aleph._core import Repl
from aleph._threads import in_thread, never
from aleph._values import decode
from aleph._worker import sub_queries
from aleph._worker.guard import DEFAULT_ALLOWED_IMPORTS, SecurityError
from aleph._worker.toolkit import OWN_HELPER_NAMES
from aleph.repl import helpers
from aleph.repl._injected import Caller, unless_blocked
from aleph.repl._results import decoded_value, execution_result, not_run
from aleph.types import Budget, ContextCollection, ExecutionResult, Opaque

if TYPE_CHECKING:
    import asyncio

    from aleph._core import Outcome

__all__ = ["DEFAULT_ALLOWED_IMPORTS", "ExecutionResult", "Opaque", "REPLEnvironment", "SandboxConfig", "SecurityError"]


@dataclass
class SandboxConfig:
    """The limits of each cell. A change applies from the next one. A limit of 0 or less is off."""

    allowed_imports: list[str] = field(default_factory=lambda: list(DEFAULT_ALLOWED_IMPORTS))
    max_output_chars: int = 50_000
    """For each of stdout, stderr and the return value."""
    timeout_seconds: float = 180.0
    enable_code_execution: bool = True
    unrestricted: bool = False
    """Lift the Python checks. The kernel still confines the worker."""


class REPLEnvironment:
    """A Python namespace in a confined process, with `context` in the variable `context_var_name`.

    The context is a string, a `pathlib.Path` to a file or folder, a `ContextCollection` or any
    picklable object. Values come back as copies: plain data as itself, and anything else as an
    `Opaque`. The process starts on first use. It ends with `close()`, a `with` block, garbage
    collection or the program.
    """

    def __init__(
        self,
        context: object,
        context_var_name: str = "ctx",
        config: SandboxConfig | None = None,
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self.config = config or SandboxConfig()
        self.context_var_name = _variable_name(context_var_name)
        self._loop = loop
        self._functions: dict[str, Callable[..., Any]] = {}
        self._caller = Caller()
        self._has_sub_queries = False
        self._context_pickle: bytes | None = None
        self._load_notices: list[str] = []
        self._repl: Repl | None = self._new_repl(context)
        self._needs_context = self._context_pickle is not None
        self._context_lock = threading.Lock()

    def _new_repl(self, context: object) -> Repl:
        if type(context) is str:
            # A string with a lone surrogate has no UTF-8, and so goes as an object.
            with contextlib.suppress(UnicodeEncodeError):
                return Repl(context, self.context_var_name)
        repl = Repl("", self.context_var_name)
        if isinstance(context, (os.PathLike, ContextCollection)):
            from aleph._contexts import prepare

            data, shape = prepare(context)
            self._load_notices = repl.load(data, shape, never)
        else:
            self._context_pickle = _pickled(context)
        return repl

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the sandbox's processes and free the context."""
        repl, self._repl = self._repl, None
        if repl is not None:
            repl.close()

    def execute(self, code: str) -> ExecutionResult:
        """Run a cell. An error in the code, a time-out or a crash is reported, not raised."""
        return self._execute(code, self._loop, never)

    async def execute_async(self, code: str) -> ExecutionResult:
        """`execute` on another thread. Cancelling the task stops the cell."""
        import asyncio

        return await in_thread(functools.partial(self._execute, code, self._loop or asyncio.get_running_loop()))

    def get_variable(self, name: str) -> Any:
        """A copy of the variable, or `None` if there is none."""
        return self._value_of({"kind": "get", "name": name})

    def set_variable(self, name: str, value: object) -> None:
        """Put a copy of a picklable value into the namespace."""
        if name != "line_number_base":
            self._value_of({"kind": "set", "name": _variable_name(name)}, _pickled(value))
        elif value in (0, 1):
            self._open().set_line_number_base(int(value == 1))
        else:
            raise ValueError("line_number_base must be 0 or 1")

    def get_helper(self, name: str) -> Callable[..., Any] | None:
        """The helper as cells see it, even if a variable hides it; `None` if there is none."""
        if name in helpers.STANDALONE_HELPER_NAMES:
            helper: Callable[..., Any] = getattr(helpers, name)
            return helper
        sub_query_names = sub_queries.HELPER_NAMES if self._has_sub_queries else ()
        if name not in (*helpers.CONTEXT_HELPER_NAMES, *OWN_HELPER_NAMES, *sub_query_names, *self._functions):
            return None

        def invoke(*args: object, **kwargs: object) -> Any:
            return self._value_of({"kind": "invoke", "name": name}, _pickled((args, kwargs)))

        return invoke

    def inject_sub_query(self, fn: Callable[..., Any], budget: Budget | None = None) -> None:
        """Give cells the sub-query helpers, answered by `fn(prompt, context_slice)`.

        `fn` is plain or async, returns a `str`, and is called up to 16 times at once. It also gets
        `model=` if the cell gives one. Each injection starts a new cache and a new budget.
        """
        answer = functools.partial(self._caller.answer, fn)
        self._open().inject_sub_query(answer, {} if budget is None else asdict(budget))
        self._has_sub_queries = True

    def inject_sub_aleph(self, fn: Callable[..., Any]) -> None:
        """Let cells call `sub_aleph(query, context=None)`. `fn` is plain or async and runs here."""
        self._functions["sub_aleph"] = lambda query, context=None: fn(query, context)

    def set_loop(self, loop: asyncio.AbstractEventLoop | None) -> None:
        """Choose the loop that runs injected async functions."""
        self._loop = loop

    def _execute(
        self, code: str, loop: asyncio.AbstractEventLoop | None, is_cancelled: Callable[[], bool]
    ) -> ExecutionResult:
        if not self.config.enable_code_execution:
            return not_run("Code execution disabled")
        try:
            outcome = self._act({"kind": "run", "code": code}, None, loop, is_cancelled)
        except UnicodeEncodeError as surrogate:
            return not_run(f"UnicodeEncodeError in the code: {surrogate}")
        return execution_result(outcome, self._output_limit())

    def _value_of(self, action: dict[str, str], attachment: bytes | None = None) -> Any:
        outcome = self._act(action, attachment, self._loop, never)
        for notice in outcome["notices"]:
            warnings.warn(notice, stacklevel=3)
        if outcome["error"] is not None:
            raise RuntimeError(outcome["error"])
        return decoded_value(outcome)

    def _act(
        self,
        action: dict[str, str],
        attachment: bytes | None,
        loop: asyncio.AbstractEventLoop | None,
        is_cancelled: Callable[[], bool],
    ) -> Outcome:
        self._caller.refuse_reentry()
        self._caller.loop = unless_blocked(loop)
        act = functools.partial(
            self._open().act, rules=self._rules(), functions=self._call_function, is_cancelled=is_cancelled
        )
        self._send_context(act)
        outcome = act(action, attachment, timeout=self.config.timeout_seconds or 0)
        outcome["notices"] = self._load_notices + outcome["notices"]
        self._load_notices = []
        if outcome["lost_everything"] or self.context_var_name in outcome["lost"]:
            self._needs_context = self._context_pickle is not None
        return outcome

    def _rules(self) -> dict[str, Any]:
        return {
            "unrestricted": bool(self.config.unrestricted),
            "allowed_imports": list(self.config.allowed_imports),
            "values_as_data": True,
            "max_value_chars": self._output_limit(),
            "has_sub_queries": self._has_sub_queries,
            "functions": list(self._functions),
        }

    def _send_context(self, act: Callable[..., Outcome]) -> None:
        """Give the worker a context that is an object, if it does not have it."""
        with self._context_lock:
            if not self._needs_context:
                return
            outcome = act({"kind": "load"}, self._context_pickle, timeout=0)
            if outcome["error"] is not None:
                raise RuntimeError(f"The context could not be unpickled in the sandbox: {outcome['error']}")
            self._needs_context = False

    def _call_function(self, name: str, encoded: str) -> bytes:
        arguments, keywords = decode(encoded)
        return _pickled(self._caller.call(self._functions[name], *arguments, **keywords))

    def _output_limit(self) -> int | None:
        limit = self.config.max_output_chars
        return int(limit) if limit and limit > 0 else None

    def _open(self) -> Repl:
        if self._repl is None:
            raise RuntimeError("This REPLEnvironment is closed. Make a new one.")
        return self._repl


def _variable_name(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise ValueError(f"{name!r} is not a Python variable name")
    return name


def _pickled(value: object) -> bytes:
    from aleph.repl._pickling import dumps

    return dumps(value)
