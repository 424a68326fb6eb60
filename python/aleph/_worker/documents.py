"""Reading a document for the server: the text goes to the value stream, and its layout to stdout."""

import json
import os
from collections.abc import Callable
from typing import Any

from aleph._core import Link, Text
from aleph._worker.guard import RefusedError
from aleph._worker.output import printable

# The core reads the other kinds.
_READ_IN_PYTHON = ("pdf", "parquet")


def extract(link: Link, kind: str, source: Text | int) -> None:
    if isinstance(source, Text) or kind not in _READ_IN_PYTHON:
        refusal = link.extract(kind, source)
        if refusal is not None:
            raise RefusedError(refusal)
        return
    try:
        findings = _reader(kind)(source, lambda text: link.write("value", printable(text)))
    finally:
        os.close(source)
    link.write("stdout", printable(json.dumps(findings, ensure_ascii=False)))


def _reader(kind: str) -> Callable[[int, Callable[[str], None]], dict[str, Any]]:
    """Each imports a large library, and only when it is needed."""
    if kind == "pdf":
        from aleph._worker import pdf

        return pdf.read
    from aleph._worker import parquet

    return parquet.read
