"""`python -m aleph.mcp.server` is the `aleph` command."""

from aleph._core import main

__all__ = ["main"]

if __name__ == "__main__":
    raise SystemExit(main())
