"""The helpers as cells see them: bound to the context, and joined by those that call the server."""

import functools
import re
from collections.abc import Callable
from typing import Any

from aleph._core import Link
from aleph._worker import runs, sub_queries
from aleph._worker.context import Context
from aleph._worker.guard import BLOCKED_NAMES, Guard
from aleph._worker.notices import Notices
from aleph._worker.output import printable
from aleph.repl import helpers
from aleph.repl.helpers._text import as_string, as_text

Helper = Callable[..., Any]

OWN_HELPER_NAMES = """
    cite sql get_context put_context ctx_set ctx_append ctx_reset
    help allowed_imports is_import_allowed blocked_names
""".split()


class Toolkit:
    def __init__(self, link: Link, context: Context, variables: dict[str, Any], guard: Guard) -> None:
        self.notices = Notices()
        self._link = link
        self._context = context
        self._variables = variables
        self._guard = guard
        self._evidence: list[helpers.Citation] = []
        self._helpers: dict[str, Helper] = {
            **{name: self._on_context(getattr(helpers, name)) for name in helpers.CONTEXT_HELPER_NAMES},
            **{name: getattr(helpers, name) for name in helpers.STANDALONE_HELPER_NAMES},
            **{name: getattr(self, name) for name in OWN_HELPER_NAMES},
        }
        self._offered = self._helpers
        self.sub_queries = sub_queries.SubQueries(self._ask_with_text)
        self._runs = runs.Runs(self._ask, variables)

    def builtins(self, rules: dict[str, Any]) -> dict[str, Any]:
        """The helpers that cells have under these rules."""
        asking = sub_queries.HELPER_NAMES if rules["has_sub_queries"] else ()
        # A run and a Python caller have one backend, so there is none to choose.
        choosing = () if rules["values_as_data"] or rules["can_finish"] else sub_queries.SERVER_HELPER_NAMES
        nesting = () if rules["values_as_data"] else runs.NESTING_HELPER_NAMES
        ending = runs.ENDING_HELPER_NAMES if rules["can_finish"] else ()
        self._offered = self._helpers | {name: getattr(self.sub_queries, name) for name in (*asking, *choosing)}
        self._offered |= {name: getattr(self._runs, name) for name in (*nesting, *ending)}
        functions = {name: functools.partial(self._call_host, name) for name in rules["functions"]}
        return {**self._offered, **functions, "_evidence": self._evidence, "SubQueryError": sub_queries.SubQueryError}

    def _on_context(self, helper: Helper) -> Helper:
        takes_text_first = any(
            kind in str(list(helper.__annotations__.values())[1:-1][:1]) for kind in ("str", "Regex")
        )

        def bound(*arguments: Any, **keywords: Any) -> Any:
            if arguments and isinstance(arguments[0], str):
                if len(arguments[0]) > 1 and arguments[0] is self._variables.get(self._context.name):
                    arguments = arguments[1:]
                elif not takes_text_first:
                    # Taken as an option, the text would silently give results for the whole context.
                    raise TypeError(f"{helper.__name__}() reads {self._context.name} and takes no text argument")
            result = helper(self._context.text(), *arguments, **keywords)
            if isinstance(result, helpers.SearchResults) and result.total > len(result):
                self.notices.add_capped_search(len(result), result.total)
            if isinstance(result, helpers.SearchResults) and result.total_matches:
                count = f"{'at least ' if result.is_count_partial else ''}{result.total_matches:,} matches"
                self.notices.add(f"search(): the matching lines hold {count}; offset=0 pages through long lines")
            return result

        return functools.update_wrapper(bound, helper, assigned=("__name__", "__doc__"), updated=())

    def _ask(self, call: dict[str, Any], argument: str = "", error: type[Exception] = ValueError) -> tuple[Any, Any]:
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

        return pickle.loads(
            self._ask({"kind": "function", "name": name}, encode([arguments, keywords]), RuntimeError)[1]
        )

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
        ((first, last), whereabouts), _ = self._ask(call, as_text(snippet).string())
        claim["line_range"] = (first, last)
        claim.update(whereabouts)
        self._evidence.append(claim)
        return claim

    def sql(self, query: str) -> list[dict[str, Any]]:
        """The rows of a DuckDB query, as dicts. It reads CSV, TSV, JSON, JSON Lines and sheets.

        This context is the table `ctx`, others go by their ids, and sheets and files by their names.
        """
        from aleph._values import decode

        self._context.publish()
        names, rows = decode(self._ask({"kind": "sql"}, as_text(query).string())[1].string())
        return [dict(zip(names, row, strict=True)) for row in rows]

    def get_context(self, id: str) -> str:
        """The text of another context."""
        self._context.publish()
        text: str = self._ask({"kind": "get_context", "id": str(id)})[1].string()
        return text

    def put_context(self, id: str, text: object) -> None:
        """Store text as a new context. It may replace one that a cell made, but not loaded data."""
        self._ask({"kind": "put_context", "id": str(id)}, as_text(text).string())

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
            self._context.restore(self._ask({"kind": "get_loaded"})[1])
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
        message = error.args[0] if type(error) is TypeError and error.args else None
        called = re.match(r"(?:\w+\.)?(\w+)\(\) (?:got|missing|takes) ", message) if type(message) is str else None
        if called is None or called[1] not in self._offered:
            return ""
        from aleph._worker import manual

        return "\nThe helper is " + manual.entry(self._offered, called[1]).partition("\n\n")[0]

    def help(self, topic: object = None) -> None:
        """List the helpers, or explain one."""
        from aleph._worker import manual

        print(manual.overview(self._offered) if topic is None else manual.entry(self._offered, topic))
