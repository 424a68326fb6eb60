"""The loop: ending this run, and handing a question to a nested one."""

import ast
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NoReturn

from aleph._worker.sub_queries import Ask, SubQueryError, as_list
from aleph.repl.helpers._text import as_string, is_abridged, without_surrogates

if TYPE_CHECKING:
    from aleph.types import AlephResponse

NESTING_HELPER_NAMES = ("sub_aleph", "sub_aleph_batch")
ENDING_HELPER_NAMES = ("FINAL", "FINAL_VAR")


class Finished(BaseException):
    """Ends the cell that gave the final answer."""


class Runs:
    """Its public methods are helpers, so `help()` shows their docs."""

    def __init__(self, ask: Ask, variables: dict[str, Any]) -> None:
        self._ask = ask
        self._variables = variables

    def FINAL(self, answer: object) -> NoReturn:
        """End the run with this answer."""
        text = as_string(answer) if is_abridged(answer) else str(answer)
        if answer is None or not text.strip():
            raise ValueError(f"{answer!r} is no answer. If nothing was found, say so in words")
        self._ask({"kind": "final"}, without_surrogates(text), RuntimeError)
        raise Finished

    def FINAL_VAR(self, name: str) -> NoReturn:
        """End the run with the value of this variable."""
        if name not in self._variables:
            raise NameError(f"Variable {name!r} not found")
        self.FINAL(self._variables[name])

    def sub_aleph(self, query: str, context: object = None) -> "AlephResponse":
        """Have a nested run answer from `context`, which is all that it sees. Check `.success`, then read `.answer`."""
        return self.sub_aleph_batch(query, [context])[0]

    def sub_aleph_batch(self, query: str, contexts: Iterable[object]) -> "list[AlephResponse]":
        """One question over many contexts, four runs at a time; the responses in order."""
        from aleph.types import AlephResponse

        if not isinstance(query, str):
            raise TypeError("the query must be a str; the data goes in the context")
        subjects = as_list("contexts", contexts)
        texts = [as_string(subject) for subject in subjects]
        are_json = [isinstance(subject, (dict, list, tuple)) for subject in subjects]
        lengths = [len(text) for text in texts]
        call = {"kind": "sub_aleph", "question_length": len(query), "texts": list(zip(lengths, are_json, strict=True))}
        stream = without_surrogates("".join([query, *texts]))
        responses, _ = self._ask(call, stream, SubQueryError)
        return [AlephResponse(**response, trajectory=[]) for response in responses]


def pass_values_to_final(nodes: list[ast.AST]) -> None:
    """Models write `FINAL_VAR(total)` as often as `FINAL_VAR("total")`, and mean the same."""
    for node in nodes:
        match node:
            case ast.Call(func=ast.Name(id="FINAL_VAR") as name, args=[value]) if not isinstance(value, ast.Constant):
                name.id = "FINAL"
