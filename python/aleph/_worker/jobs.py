"""A job worker's life: it does one piece of work at a time, and keeps nothing in between.

`src/sandbox/protocol/job.rs` defines the messages. Each kind of work imports its libraries when it is first asked for.
"""

import re
from typing import Any, NoReturn

from aleph._core import Link
from aleph._worker.guard import RefusedError
from aleph._worker.output import printable


class UnknownTableError(RefusedError):
    """A query names a table that the server did not hand over."""


def serve(link: Link, protection: dict[str, bool]) -> NoReturn:
    link.say_ready(protection)
    while True:
        link.end_job(_run_next(link))


def _run_next(link: Link) -> str:
    """Take one job, and return how it ended. Its inputs are let go on return."""
    inputs = []
    request, attachment = link.receive()
    while request["kind"] == "input":
        inputs.append(attachment)
        request, attachment = link.receive()
    try:
        _perform(link, request["work"], inputs)
    except RefusedError as refusal:
        link.write("error", printable(str(refusal)))
        return "unknown_table" if isinstance(refusal, UnknownTableError) else "refused"
    except BaseException as error:
        if _is_out_of_memory(error):
            return "out_of_memory"
        link.write("error", printable(f"{type(error).__name__}: {error}"))
        return "raised"
    return "finished"


def _perform(link: Link, work: dict[str, Any], inputs: list[Any]) -> None:
    match work["kind"]:
        case "matches":
            is_found = _compile(work).search(inputs[0].string())
            link.write("value", "true" if is_found else "false")
        case "search":
            link.search(inputs[0], _compile(work, advice=" For plain text, pass literal=true."), work["query"])
        case "extract":
            from aleph._worker import documents

            documents.extract(link, work["document"], inputs[0])
        case "sql":
            from aleph._worker import sql

            link.write("value", printable(sql.run(work["query"], work["tables"], inputs)))
        case "verify":
            from aleph._worker.exported import decode_variables

            decode_variables(inputs[0])
        case "check_recipe":
            import json

            from aleph._worker import recipes

            link.write("value", printable(json.dumps(recipes.check(work["request"]), ensure_ascii=False)))


def _compile(work: dict[str, Any], advice: str = "") -> re.Pattern[str]:
    try:
        return re.compile(work["pattern"], work["flags"])
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        raise RefusedError(f"Invalid regex: {error}.{advice}") from None


def _is_out_of_memory(error: BaseException) -> bool:
    # The bindings panic when Python cannot make an object for them.
    is_failed_allocation = type(error).__name__ == "PanicException" and "is null" in str(error)
    return isinstance(error, MemoryError) or is_failed_allocation
