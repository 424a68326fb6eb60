"""The helpers as cells see them: bound to the context, and joined by those that call the server."""

import functools
import operator
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

from aleph._core import Link, Text
from aleph._worker import runs, sub_queries
from aleph._worker.context import Context
from aleph._worker.guard import BLOCKED_NAMES, Guard
from aleph._worker.notices import Notices
from aleph._worker.output import printable
from aleph.repl import helpers
from aleph.repl.helpers._text import STRING_TAKERS, as_string, without_surrogates
from aleph.repl.helpers.discovery import Passage, SharedIndex

Helper = Callable[..., Any]

OWN_HELPER_NAMES = """
    cite sql get_context put_context ctx_set ctx_append ctx_reset
    help allowed_imports is_import_allowed blocked_names
""".split()


def _by_name(owner: object, names: Iterable[str]) -> dict[str, Helper]:
    return {name: getattr(owner, name) for name in names}


class Toolkit:
    """The helpers of one namespace. Its methods in `OWN_HELPER_NAMES` are helpers too, so `help()` shows their docs."""

    def __init__(self, link: Link, context: Context, variables: dict[str, Any], guard: Guard) -> None:
        self.notices = Notices()
        self._link = link
        self._context = context
        self._variables = variables
        self._guard = guard
        self._evidence: list[helpers.Citation] = []
        self._helpers = self._permanent_helpers()
        self._offered = self._helpers
        self.sub_queries = sub_queries.SubQueries(self._ask_with_text)
        self._runs = runs.Runs(self._ask, variables)

    def builtins(self, rules: dict[str, Any]) -> dict[str, Any]:
        """The helpers that cells have under these rules."""
        is_library = rules["values_as_data"]
        is_run = rules["can_finish"]
        offered = dict(self._helpers)
        if rules["has_sub_queries"]:
            offered |= _by_name(self.sub_queries, sub_queries.HELPER_NAMES)
        # A run and a Python caller have one backend, so there is none to choose.
        if not is_library and not is_run:
            offered |= _by_name(self.sub_queries, sub_queries.SERVER_HELPER_NAMES)
        if not is_library:
            offered |= _by_name(self._runs, runs.NESTING_HELPER_NAMES)
        if is_run:
            offered |= _by_name(self._runs, runs.ENDING_HELPER_NAMES)
        self._offered = offered
        functions = {name: functools.partial(self._call_host, name) for name in rules["functions"]}
        return {**offered, **functions, "_evidence": self._evidence, "SubQueryError": sub_queries.SubQueryError}

    def _permanent_helpers(self) -> dict[str, Helper]:
        """Those that no rule takes away, in the order in which `help()` lists them."""
        bound = {name: self._bind(getattr(helpers, name), self._context.text) for name in helpers.CONTEXT_HELPER_NAMES}
        bound["semantic_search"] = self._bind(helpers.semantic_search, self._ranking_index)
        return bound | _by_name(helpers, helpers.STANDALONE_HELPER_NAMES) | _by_name(self, OWN_HELPER_NAMES)

    def _bind(self, helper: Helper, subject: Callable[[], object]) -> Helper:
        """The helper, with what `subject` gives as its first argument."""
        takes_string = helper in STRING_TAKERS

        def bound(*arguments: Any, **keywords: Any) -> Any:
            if arguments and isinstance(arguments[0], str):
                if self._is_context(arguments[0]):
                    arguments = arguments[1:]
                elif not takes_string:
                    # Taken as an option, the text would silently give results for the whole context.
                    raise TypeError(f"{helper.__name__}() reads {self._context.name} and takes no text argument")
            result = helper(subject(), *arguments, **keywords)
            if isinstance(result, helpers.SearchResults):
                self._report_left_out(result)
            return result

        return functools.update_wrapper(bound, helper, assigned=("__name__", "__doc__"), updated=())

    def _is_context(self, argument: str) -> bool:
        # Python shares the strings of one character, so there the identity proves nothing.
        return len(argument) > 1 and argument is self._variables.get(self._context.name)

    def _report_left_out(self, results: helpers.SearchResults) -> None:
        if results.total > len(results):
            self.notices.add_capped_search(len(results), results.total)
        if results.total_matches:
            self.notices.add_match_count(results.total_matches, results.is_count_partial)

    def _ranking_index(self) -> Text | SharedIndex:
        """The server's index, unless the cell has made a text that the server does not have yet."""
        text = self._context.text()
        return SharedIndex(self._rank_on_server) if self._context.is_untouched() else text

    def _rank_on_server(self, query: str, chunk_size: int, overlap: int, max_results: int) -> list[Passage]:
        # A search for nothing refuses bad arguments just as the standalone helper does.
        Text("").ranked(query, chunk_size, overlap, 0)
        self._context.publish()
        call = {
            "kind": "rank",
            "chunk_size": operator.index(chunk_size),
            "overlap": operator.index(overlap),
            "max_results": min(max_results, sys.maxsize),
        }
        passages, _ = self._ask(call, query)
        return list(passages)

    def _ask(self, call: dict[str, Any], argument: str = "", error: type[Exception] = ValueError) -> tuple[Any, Any]:
        """The server's answer: a value and an attachment."""
        answer, attachment = self._link.ask({"kind": "call", "call": call}, argument)
        if answer["error"] is not None:
            raise error(answer["error"])
        return answer["value"], attachment

    def _ask_with_text(self, call: dict[str, Any], argument: str, error: type[Exception]) -> tuple[Any, Any]:
        """A sub-agent may read the context. Anything but a `str` would have to be written out for every call."""
        if isinstance(self._variables.get(self._context.name), str):
            self._context.publish()
        return self._ask(call, argument, error)

    def _call_host(self, name: str, /, *arguments: object, **keywords: object) -> Any:
        import pickle

        from aleph._values import encode

        _, pickled = self._ask({"kind": "function", "name": name}, encode([arguments, keywords]), RuntimeError)
        return pickle.loads(pickled)

    def cite(
        self, snippet: str, line_range: Any = None, note: str | None = None, path: str | None = None
    ) -> helpers.Citation:
        """Check that the quote is in the context, white space aside, and record its lines."""
        claim = helpers.cite(snippet, line_range, note)
        self._context.publish()
        call = {
            "kind": "cite",
            "path": None if path is None else str(path),
            "line_range": claim["line_range"],
            "note": None if note is None else printable(str(note)),
        }
        (line_range, whereabouts), _ = self._ask(call, without_surrogates(snippet))
        claim["line_range"] = tuple(line_range)
        claim.update(whereabouts)
        self._evidence.append(claim)
        return claim

    def sql(self, query: str) -> list[dict[str, Any]]:
        """The rows of a DuckDB query, as dicts. It reads CSV, TSV, JSON, JSON Lines and sheets.

        This context is the table `ctx`, others go by their ids, and sheets and files by their names.
        """
        from aleph._values import decode

        self._context.publish()
        _, encoded = self._ask({"kind": "sql"}, without_surrogates(query))
        names, rows = decode(encoded.string())
        return [dict(zip(names, row, strict=True)) for row in rows]

    def get_context(self, id: str) -> str:
        """The text of another context."""
        self._context.publish()
        _, text = self._ask({"kind": "get_context", "id": str(id)})
        return str(text.string())

    def put_context(self, id: str, text: object) -> None:
        """Store text as a new context. It may replace one that a cell made, but not loaded data."""
        self._ask({"kind": "put_context", "id": str(id)}, without_surrogates(text))

    def ctx_set(self, text: object) -> object:
        """Replace the context's text, and return it."""
        self._variables[self._context.name] = text
        return text

    def ctx_append(self, text: object) -> object:
        """Add to the end of the context's text, and return all of it."""
        return self.ctx_set(self._context.text().string() + as_string(text))

    def ctx_reset(self) -> None:
        """Bring back the text as it was loaded."""
        if self._context.loaded_pickle is None:
            _, loaded = self._ask({"kind": "get_loaded"})
            self._context.restore(loaded)
        else:
            import pickle

            self.ctx_set(pickle.loads(self._context.loaded_pickle))

    def allowed_imports(self) -> list[str]:
        """The modules that a cell may import."""
        return list(self._guard.allowed_imports)

    def is_import_allowed(self, name: str) -> bool:
        """Whether a cell may import this module."""
        return self._guard.is_import_allowed(name)

    def blocked_names(self) -> list[str]:
        """The built-ins that a cell may not use."""
        return [] if self._guard.unrestricted else sorted(BLOCKED_NAMES)

    def usage(self, error: BaseException) -> str:
        """How to call the helper that `error` says was called wrongly, if there is one."""
        name = _miscalled_function(error)
        if name not in self._offered:
            return ""
        from aleph._worker import manual

        first_paragraph, _, _ = manual.entry(self._offered, name).partition("\n\n")
        return f"\nThe helper is {first_paragraph}"

    def help(self, topic: object = None) -> None:
        """List the helpers, or explain one."""
        from aleph._worker import manual

        print(manual.overview(self._offered) if topic is None else manual.entry(self._offered, topic))


def _miscalled_function(error: BaseException) -> str | None:
    """The function whose arguments did not fit. Python names it only in the message."""
    if type(error) is not TypeError or not error.args or type(error.args[0]) is not str:
        return None
    complaint = re.match(r"(?:\w+\.)?(\w+)\(\) (?:got|missing|takes) ", error.args[0])
    return complaint[1] if complaint else None
