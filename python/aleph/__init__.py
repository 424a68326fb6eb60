"""Aleph: a working memory of gigabytes for language models."""

from aleph._core import __version__

# Importing `typing` for its constant would slow every start of the server.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from aleph.types import Budget, BudgetStatus, ExecutionResult

__all__ = ["Budget", "BudgetStatus", "ExecutionResult", "__version__"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import aleph.types

    return getattr(aleph.types, name)
