"""What the core reports about a cell, as the library's `ExecutionResult`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from aleph._core import Text
from aleph._values import decode
from aleph.repl.helpers._text import as_text
from aleph.types import ExecutionResult, Opaque

if TYPE_CHECKING:
    from aleph._core import Outcome

_CUT_MARK = "\n... [OUTPUT TRUNCATED]"


def execution_result(outcome: Outcome, limit: int | None) -> ExecutionResult:
    """`limit` is in characters, for each of stdout, stderr and the value."""
    stdout, stdout_was_cut = _cut(outcome["stdout"], limit)
    stderr, stderr_was_cut = _cut(_stderr(outcome, limit), limit)
    value = decoded_value(outcome)
    if outcome["value_was_cut"]:
        value, _ = _cut(as_text(value), limit)
    return ExecutionResult(
        stdout=stdout,
        stderr=stderr,
        return_value=value,
        variables_updated=outcome["updated"],
        truncated=stdout_was_cut or stderr_was_cut or outcome["value_was_cut"],
        execution_time_ms=outcome["seconds"] * 1000,
        error=outcome["error"],
    )


def not_run(reason: str) -> ExecutionResult:
    return ExecutionResult(
        stdout="",
        stderr="",
        return_value=None,
        variables_updated=[],
        truncated=False,
        execution_time_ms=0.0,
        error=reason,
    )


def decoded_value(outcome: Outcome) -> Any:
    if outcome["value"] is None:
        return None
    try:
        return decode(outcome["value"])
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        return Opaque("unknown", f"<a value that could not be copied: {error}>")


def _stderr(outcome: Outcome, limit: int | None) -> Text:
    """The notices, and then what the cell wrote. If it wrote nothing, its traceback stands there."""
    # One character over the limit shows that there was more.
    written = outcome["stderr"].chars(0, None if limit is None else limit + 1)
    if not written and not outcome["was_refused"]:
        written = outcome["error"] or ""
    notices = "".join(f"[{notice}]\n" for notice in outcome["notices"])
    return Text(notices + written)


def _cut(text: Text, limit: int | None) -> tuple[str, bool]:
    """The text within the limit, and whether it had to be cut."""
    if limit is None or text.char_count <= limit:
        return text.string(), False
    kept = text.chars(0, max(limit - len(_CUT_MARK), 0))
    return (kept + _CUT_MARK)[-limit:], True
