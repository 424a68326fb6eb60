"""The Python sandbox as a library, and the helpers that its cells use."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aleph.repl.sandbox import DEFAULT_ALLOWED_IMPORTS, REPLEnvironment, SandboxConfig

__all__ = ["DEFAULT_ALLOWED_IMPORTS", "REPLEnvironment", "SandboxConfig"]


def __getattr__(name: str) -> Any:
    # Every worker imports this package for its helpers, and would start slower with the sandbox.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from aleph.repl import sandbox

    return getattr(sandbox, name)
