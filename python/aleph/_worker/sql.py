"""Running one query for the server, on the tables that it hands over."""

import os
import uuid
from typing import Any

import duckdb

from aleph._values import encode
from aleph._worker.database import connect, identifier, literal, path_of
from aleph._worker.guard import RefusedError
from aleph._worker.jobs import UnknownTableError


def run(query: str, tables: list[dict[str, Any]], descriptors: list[int]) -> str:
    try:
        with connect(descriptors) as database:
            try:
                for table, descriptor in zip(tables, descriptors, strict=True):
                    _add_views(database, table["names"], _source(descriptor, table["reading"]))
                return _rows(database.execute(query))
            except duckdb.Error as error:
                refusal = UnknownTableError if _is_unknown_table(error) else RefusedError
                raise refusal(_explain(error, database, tables, descriptors)) from None
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def _source(descriptor: int, reading: dict[str, Any]) -> str:
    columns = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in reading["columns"] or ())
    if reading["kind"] == "json":
        # No date has this form, so where DuckDB finds the types, strings stay strings.
        found = "sample_size=-1, dateformat='%Y!%m!%d', timestampformat='%Y!%m!%d!%H'"
        types = f"format={literal(reading['format'])}, records=true, columns={{{columns}}}" if columns else found
        return f"read_json({path_of(descriptor)}, {types}, maximum_object_size={_largest_object(descriptor)})"
    dialect = f"""delim={literal(reading["delimiter"])}, quote='"', escape='"', new_line='\\n'"""
    options = f"header={reading['has_header']}, max_line_size={max(2 * reading['longest_row'], 2_000_000)}"
    return f"read_csv({path_of(descriptor)}, auto_detect=false, columns={{{columns}}}, {dialect}, {options})"


def _largest_object(descriptor: int) -> int:
    """DuckDB sets aside twice this for each thread."""
    return min(os.fstat(descriptor).st_size + 1024, 256 << 20)


def _add_views(database: duckdb.DuckDBPyConnection, names: list[list[str]], source: str) -> None:
    for name in names:
        if len(name) > 1:
            database.execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(name[0])}")
        database.execute(f"CREATE VIEW IF NOT EXISTS {'.'.join(map(identifier, name))} AS FROM {source}")


def _rows(result: duckdb.DuckDBPyConnection) -> str:
    """The names and then the rows. A join can give two columns one name, which a dict cannot hold."""
    if not result or not result.description:
        return encode([[], []])
    names: list[str] = []
    for name, *_ in result.description:
        names.append(
            next(n for n in (name, *(f"{name}_{count}" for count in range(2, len(names) + 2))) if n not in names)
        )
    rows = [[str(value) if type(value) is uuid.UUID else value for value in row] for row in result.fetchall()]
    return encode([names, rows])


def _is_unknown_table(error: duckdb.Error) -> bool:
    # DuckDB has one exception for all that its catalog lacks, functions and types too.
    return isinstance(error, duckdb.CatalogException) and "Table with name" in str(error)


def _explain(
    error: duckdb.Error, database: duckdb.DuckDBPyConnection, tables: list[Any], descriptors: list[int]
) -> str:
    message = str(error).partition("\nPossible fixes")[0].partition("\nLINE 1: CREATE VIEW IF")[0].strip()
    if isinstance(error, duckdb.PermissionException):
        message = "sql() reads only the tables below, and no file or network. Load the data as a context first."
    for table, descriptor in zip(tables, descriptors, strict=True):
        name = ".".join(map(identifier, table["names"][0]))
        message = message.replace(f'"/dev/fd/{descriptor}"', name)
        try:
            columns = [f"{column} {kind}" for column, kind, *_ in database.execute(f"DESCRIBE {name}").fetchall()]
        except duckdb.Error:
            continue
        message += f"\nColumns of {name}: {', '.join(columns)[:2000]}"
    return message
