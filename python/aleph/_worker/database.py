"""DuckDB, able to read the given descriptors and nothing else."""

import resource
from collections.abc import Iterable
from typing import Any

import duckdb

# The rest of the worker's limit is for Python and the rows of the result.
_MEMORY_SHARE = 0.75


def connect(descriptors: Iterable[int]) -> duckdb.DuckDBPyConnection:
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": "",
    }
    memory, _ = resource.getrlimit(resource.RLIMIT_DATA)
    if memory != resource.RLIM_INFINITY:
        config["memory_limit"] = f"{int(memory * _MEMORY_SHARE)}B"
    connection = duckdb.connect(config=config)
    # Bound parameters would make DuckDB import pandas.
    paths = ", ".join(map(path_of, descriptors))
    connection.execute(f"SET allowed_paths = [{paths}]; SET enable_external_access = false; SET TimeZone = 'UTC'")
    connection.execute("SET enable_progress_bar = false; SET lock_configuration = true")
    return connection


def path_of(descriptor: int) -> str:
    return literal(f"/dev/fd/{descriptor}")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
