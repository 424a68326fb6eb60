"""What `help()` prints. It is made from the helpers' own signatures and docstrings."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

_Helpers = Mapping[str, Callable[..., Any]]


def overview(helpers: _Helpers) -> str:
    families: dict[str, list[str]] = {}
    for name, helper in helpers.items():
        families.setdefault(inspect.unwrap(helper).__module__, []).append(_signature(name, helper))
    paragraphs = [f"{_title(module)}\n  {', '.join(members)}" for module, members in families.items()]
    return "\n".join([*paragraphs, "help(name) explains one."])


def entry(helpers: _Helpers, topic: object) -> str:
    subject = helpers.get(topic, topic) if isinstance(topic, str) else topic
    if isinstance(subject, str):
        return f"There is no helper called {subject!r}. help() lists them."
    name = getattr(subject, "__name__", type(subject).__name__)
    heading = _signature(name, helpers[name]) if helpers.get(name) == subject else name
    return f"{heading}\n{inspect.getdoc(subject) or ''}".rstrip()


def _title(module: str) -> str:
    if module.endswith(".toolkit"):
        return "Citations, contexts and the sandbox."
    return (sys.modules[module].__doc__ or module).splitlines()[0]


def _signature(name: str, helper: Callable[..., Any]) -> str:
    parameters = [p for p in inspect.signature(helper).parameters.values() if p.name != "ctx"]
    shown = (p.name if p.default is p.empty else f"{p.name}={p.default!r}" for p in parameters)
    return f"{name}({', '.join(shown)})"
