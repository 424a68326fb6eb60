"""Aleph: a working memory of gigabytes for language models."""

from aleph._core import __version__

# Importing `typing` for its constant would slow every start of the server.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from aleph.config import AlephConfig, create_aleph
    from aleph.core import Aleph
    from aleph.types import (
        ActionType,
        AlephResponse,
        Budget,
        BudgetStatus,
        ContentFormat,
        ContextCollection,
        ContextMetadata,
        ContextType,
        ExecutionResult,
        ParsedAction,
        SubQueryResult,
        TrajectoryStep,
    )

__all__ = [
    "ActionType",
    "Aleph",
    "AlephConfig",
    "AlephResponse",
    "Budget",
    "BudgetStatus",
    "ContentFormat",
    "ContextCollection",
    "ContextMetadata",
    "ContextType",
    "ExecutionResult",
    "ParsedAction",
    "SubQueryResult",
    "TrajectoryStep",
    "__version__",
    "create_aleph",
]

_MODULES = {"Aleph": "aleph.core", "AlephConfig": "aleph.config", "create_aleph": "aleph.config"}


def __getattr__(name: str) -> object:
    # The server and its workers import this package, and need none of these names.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = __import__(_MODULES.get(name, "aleph.types"), fromlist=[name])
    return getattr(module, name)
