"""The MCP server, for `python -m`."""
