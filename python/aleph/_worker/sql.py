"""Running one query for the server, on the tables that it hands over.

A table has `names` and a `reading`, as `src/sandbox/protocol/job.rs` defines them, and comes with a descriptor.
"""

import os
import uuid
from typing import Any

import duckdb

from aleph._values import encode
from aleph._worker.database import connect, identifier, literal, path_of
from aleph._worker.guard import RefusedError
from aleph._worker.jobs import UnknownTableError

_DEFAULT_LINE_LIMIT = 2_000_000
_MAX_JSON_OBJECT_BYTES = 256 << 20
_JSON_OBJECT_MARGIN = 1024
_MAX_COLUMN_LIST_CHARS = 2000
# No date has this form, so where DuckDB finds the types, strings stay strings.
_FIND_JSON_TYPES = "sample_size=-1, dateformat='%Y!%m!%d', timestampformat='%Y!%m!%d!%H'"
# DuckDB's advice is about options that a cell cannot set, and the statement that it quotes is not the cell's.
_UNHELPFUL_ENDINGS = ("\nPossible fixes", "\nLINE 1: CREATE VIEW IF")


def run(query: str, tables: list[dict[str, Any]], descriptors: list[int]) -> str:
    """The column names and the rows of the result, encoded. The descriptors are closed."""
    try:
        with connect(descriptors) as database:
            try:
                for table, descriptor in zip(tables, descriptors, strict=True):
                    _add_views(database, table["names"], _source(descriptor, table["reading"]))
                return _encode_result(database.execute(query))
            except duckdb.Error as error:
                refusal = UnknownTableError if _is_unknown_table(error) else RefusedError
                raise refusal(_explain(error, database, tables, descriptors)) from None
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _source(descriptor: int, reading: dict[str, Any]) -> str:
    """The SQL that reads a table's file."""
    return _json_source(descriptor, reading) if reading["kind"] == "json" else _csv_source(descriptor, reading)


def _json_source(descriptor: int, reading: dict[str, Any]) -> str:
    if reading["columns"]:
        types = f"format={literal(reading['format'])}, records=true, {_columns_option(reading['columns'])}"
    else:
        types = _FIND_JSON_TYPES
    # DuckDB sets aside twice this for each thread.
    largest_object = min(os.fstat(descriptor).st_size + _JSON_OBJECT_MARGIN, _MAX_JSON_OBJECT_BYTES)
    return f"read_json({path_of(descriptor)}, {types}, maximum_object_size={largest_object})"


def _csv_source(descriptor: int, reading: dict[str, Any]) -> str:
    # Quoting can double the length of a row.
    line_limit = max(2 * reading["longest_row"], _DEFAULT_LINE_LIMIT)
    options = [
        "auto_detect=false",
        _columns_option(reading["columns"]),
        f"delim={literal(reading['delimiter'])}",
        """quote='"', escape='"', new_line='\\n'""",
        f"header={reading['has_header']}",
        f"max_line_size={line_limit}",
    ]
    return f"read_csv({path_of(descriptor)}, {', '.join(options)})"


def _columns_option(columns: list[list[str]]) -> str:
    types = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns)
    return f"columns={{{types}}}"


def _add_views(database: duckdb.DuckDBPyConnection, names: list[list[str]], source: str) -> None:
    for name in names:
        if len(name) > 1:
            database.execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(name[0])}")
        database.execute(f"CREATE VIEW IF NOT EXISTS {_qualified(name)} AS FROM {source}")


def _qualified(name: list[str]) -> str:
    return ".".join(map(identifier, name))


def _encode_result(result: duckdb.DuckDBPyConnection) -> str:
    if not result or not result.description:
        return encode([[], []])
    names = _made_unique([name for name, *_ in result.description])
    rows = [[str(value) if type(value) is uuid.UUID else value for value in row] for row in result.fetchall()]
    return encode([names, rows])


def _made_unique(names: list[str]) -> list[str]:
    """A join can give two columns one name, which a dict cannot hold. The second `id` becomes `id_2`."""
    unique: list[str] = []
    for name in names:
        candidate = name
        count = 1
        while candidate in unique:
            count += 1
            candidate = f"{name}_{count}"
        unique.append(candidate)
    return unique


def _is_unknown_table(error: duckdb.Error) -> bool:
    # DuckDB has one exception for all that its catalog lacks, functions and types too.
    return isinstance(error, duckdb.CatalogException) and "Table with name" in str(error)


def _explain(
    error: duckdb.Error, database: duckdb.DuckDBPyConnection, tables: list[dict[str, Any]], descriptors: list[int]
) -> str:
    """The error in the cell's terms, with the columns of each table."""
    message = _summary(error)
    for table, descriptor in zip(tables, descriptors, strict=True):
        name = _qualified(table["names"][0])
        message = message.replace(f'"/dev/fd/{descriptor}"', name)
        try:
            described = database.execute(f"DESCRIBE {name}").fetchall()
        except duckdb.Error:
            continue
        columns = ", ".join(f"{column} {kind}" for column, kind, *_ in described)
        message += f"\nColumns of {name}: {columns[:_MAX_COLUMN_LIST_CHARS]}"
    return message


def _summary(error: duckdb.Error) -> str:
    if isinstance(error, duckdb.PermissionException):
        return "sql() reads only the tables below, and no file or network. Load the data as a context first."
    message = str(error)
    for ending in _UNHELPFUL_ENDINGS:
        message = message.partition(ending)[0]
    return message.strip()
