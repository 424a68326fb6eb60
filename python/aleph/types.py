"""The data types of the public API."""

from dataclasses import asdict, dataclass
from typing import Any

from aleph._core import budget_exceeded

__all__ = ["Budget", "BudgetStatus", "ExecutionResult", "Opaque"]


@dataclass(slots=True)
class Budget:
    """Limits on model calls. `None` is no limit."""

    max_tokens: int | None = None
    max_iterations: int | None = 100
    max_depth: int | None = 2
    max_wall_time_seconds: float | None = 300.0
    max_sub_queries: int | None = 100


@dataclass(slots=True)
class BudgetStatus:
    """What has been used of a `Budget`."""

    tokens_used: int = 0
    cost_used: float = 0.0
    iterations_used: int = 0
    depth_current: int = 0
    wall_time_used: float = 0.0
    sub_queries_used: int = 0

    def exceeds(self, budget: Budget) -> tuple[bool, str | None]:
        """Whether a limit has been passed, not just reached, and the reason."""
        reason = budget_exceeded(asdict(self), asdict(budget))
        return reason is not None, reason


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
