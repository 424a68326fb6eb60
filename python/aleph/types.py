"""The data types of the public API."""

from dataclasses import dataclass
from typing import Any

__all__ = ["ExecutionResult", "Opaque"]


@dataclass(slots=True)
class ExecutionResult:
    """What came of one cell."""

    stdout: str
    stderr: str
    return_value: Any
    """A copy of the last expression's value; cut text if it prints longer than the limit."""
    variables_updated: list[str]
    """The names that the cell made or rebound, sorted. A change in place does not count."""
    truncated: bool
    execution_time_ms: float
    error: str | None
    """The traceback, or why the cell was refused or stopped."""


@dataclass(frozen=True, slots=True)
class Opaque:
    """Stands for a value that is not plain data, and so stays in the sandbox."""

    type: str
    repr: str
