"""A Parquet file as CSV. Nested values are JSON."""

from collections.abc import Callable
from typing import Any

import duckdb

from aleph._worker.database import connect, identifier, literal, path_of
from aleph._worker.guard import RefusedError

_ROWS_PER_BATCH = 20_000


def read(descriptor: int, write: Callable[[str], None]) -> dict[str, Any]:
    try:
        with connect([descriptor]) as database:
            _write_csv(database, f"read_parquet({path_of(descriptor)})", write)
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except duckdb.Error as error:
        if "encrypt" in str(error):
            raise RefusedError("This Parquet file is encrypted.\nSave a copy without that, and load it.") from None
        why = str(error).splitlines()[0].replace(path_of(descriptor), "").rstrip(". ")
        raise RefusedError(f"The Parquet file is truncated or damaged ({why}).\nGet a fresh copy.") from None
    return {}


def _write_csv(database: duckdb.DuckDBPyConnection, source: str, write: Callable[[str], None]) -> None:
    columns = [(name, kind) for name, kind, *_ in database.execute(f"DESCRIBE FROM {source}").fetchall()]
    header = _as_line([literal(name) for name, _ in columns])
    row = _as_line([_as_text(identifier(name), kind) for name, kind in columns])
    for query in (f"SELECT {header}", f"SELECT {row} FROM {source}"):
        database.execute(query)
        while batch := database.fetchmany(_ROWS_PER_BATCH):
            write("".join([line for (line,) in batch]))


def _as_line(values: list[str]) -> str:
    """The SQL for one line of CSV, from the SQL for its values."""
    line = f"concat_ws(',', {', '.join(map(_as_field, values))})"
    # A row of NULLs must not pass for an empty line.
    commas = "," * (len(values) - 1)
    return f"""coalesce(nullif({line}, '{commas}'), '""{commas}') || chr(10)"""


def _as_text(column: str, kind: str) -> str:
    if kind.endswith("]") or kind.startswith(("STRUCT", "MAP")):
        return f"CASE WHEN {column} IS NOT NULL THEN to_json({column})::VARCHAR END"
    if kind.startswith("TIMESTAMP"):
        return f"replace({column}::VARCHAR, ' ', 'T')"
    return f"{column}::VARCHAR"


def _as_field(value: str) -> str:
    quoted = f"""'"' || replace({value}, '"', '""') || '"'"""
    return f"""CASE WHEN regexp_matches({value}, '[,"\\n\\r;\\t|]') THEN {quoted} ELSE coalesce({value}, '') END"""
