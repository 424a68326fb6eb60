"""What `help()` prints. It is made from the helpers' own signatures and docstrings."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

_Helpers = Mapping[str, Callable[..., Any]]


def overview(helpers: _Helpers) -> str:
    """Every helper's signature, under the title of its module."""
    families: dict[str, list[str]] = {}
    for name, helper in helpers.items():
        module = inspect.unwrap(helper).__module__
        families.setdefault(module, []).append(_signature(name, helper))
    paragraphs = [f"{_title(module)}\n  {', '.join(members)}" for module, members in families.items()]
    return "\n".join([*paragraphs, "help(name) explains one."])


def entry(helpers: _Helpers, topic: object) -> str:
    """The signature and docstring of a helper, given by its name or as itself. Any other object has its docstring."""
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
    parameters = inspect.signature(helper).parameters.values()
    shown = [_parameter(parameter) for parameter in parameters if parameter.name != "ctx"]
    return f"{name}({', '.join(shown)})"


def _parameter(parameter: inspect.Parameter) -> str:
    return parameter.name if parameter.default is parameter.empty else f"{parameter.name}={parameter.default!r}"
