"""The functions of `re` over the context. The core finds where matches start; `re` makes each `Match`."""

import re
from collections.abc import Callable, Iterable
from types import BuiltinMethodType
from typing import Any

from aleph._core import Text
from aleph.repl.helpers._text import as_found, found_groups, sparse_matches

# What follows the pattern, for the module's functions. A compiled pattern's take no flags.
_PARAMETERS = {
    "findall": ("string", "flags"),
    "finditer": ("string", "flags"),
    "search": ("string", "flags"),
    "split": ("string", "maxsplit", "flags"),
    "sub": ("repl", "string", "count", "flags"),
    "subn": ("repl", "string", "count", "flags"),
}
METHODS = frozenset(_PARAMETERS)

_Matches = Iterable[re.Match[str]]


class _Call:
    """A call of a usual form, with its arguments by name."""

    def __init__(self, name: str, compiled: re.Pattern[str], limit: int, replacement: Any) -> None:
        self.name = name
        self.compiled = compiled
        self.limit = 1 if name == "search" else limit or None
        """How many matches it uses at most."""
        self.replacement = replacement


def call(
    function: object, arguments: list[Any], keywords: dict[str, Any], text: Text, string: Callable[[], str]
) -> Any:
    """What the call gives, with `text` standing for the context; `NotImplemented` if it is left to Python."""
    parsed = _parse(function, arguments, keywords, text)
    if parsed is None:
        return NotImplemented
    compiled = parsed.compiled
    if parsed.name == "findall":
        found = text.find_all(compiled, found_groups(compiled), sparingly=True)
        if found is not None:
            return found
    matches = sparse_matches(text, compiled, string, parsed.limit)
    if matches is None:
        return NotImplemented
    match parsed.name:
        case "findall":
            return as_found(matches, compiled.groups)
        case "finditer":
            return matches
        case "search":
            return next(matches, None)
        case "split":
            return _interleaved(string(), matches, re.Match.groups)
    replaced = list(matches)
    result = _substituted(compiled, parsed.replacement, string(), replaced)
    return result if parsed.name == "sub" else (result, len(replaced))


def _parse(function: object, arguments: list[Any], keywords: dict[str, Any], text: Text) -> _Call | None:
    """`None` for anything unusual, so that Python gives its own result or its own error."""
    name = getattr(function, "__name__", "")
    if name not in _PARAMETERS:
        return None
    if isinstance(function, BuiltinMethodType) and isinstance(function.__self__, re.Pattern):
        pattern = function.__self__
        parameters = _PARAMETERS[name][:-1]
    elif function is getattr(re, name) and arguments:
        pattern, *arguments = arguments
        parameters = _PARAMETERS[name]
    else:
        return None

    given = dict(zip(parameters, arguments, strict=False), **keywords)
    arguments_fit = len(given) == len(arguments) + len(keywords) and given.keys() <= set(parameters)
    if not arguments_fit or given.get("string") is not text or pattern is text:
        return None
    limit = given.get("count", given.get("maxsplit", 0))
    if type(limit) is not int or limit < 0:
        return None
    compiled = re.compile(pattern, given.get("flags", 0))
    if isinstance(compiled.pattern, bytes):
        return None
    replacement = given.get("repl")
    if "repl" in parameters and type(replacement) is not str and not callable(replacement):
        return None
    return _Call(name, compiled, limit, replacement)


def _interleaved(whole: str, matches: _Matches, parts_for: Callable[[re.Match[str]], Any]) -> list[Any]:
    """The text between the matches, with each match's parts in its place."""
    parts = []
    end = 0
    for match in matches:
        parts.append(whole[end : match.start()])
        parts += parts_for(match)
        end = match.end()
    parts.append(whole[end:])
    return parts


def _substituted(compiled: re.Pattern[str], replacement: Any, whole: str, matches: _Matches) -> str:
    def called(match: re.Match[str]) -> list[Any]:
        part = replacement(match)
        return [] if part is None else [part]

    def expanded(match: re.Match[str]) -> list[str]:
        return [match.expand(replacement) if "\\" in replacement else replacement]

    if callable(replacement):
        return "".join(_interleaved(whole, matches, called))
    # A bad template is an error even if nothing matches.
    compiled.sub(replacement, "")
    return "".join(_interleaved(whole, matches, expanded))
