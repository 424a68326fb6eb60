"""The variables of one context, and the built-ins and helpers that its cells see."""

import sys
from types import ModuleType
from typing import Any

from aleph._core import Link
from aleph._worker import inert
from aleph._worker.context import Context
from aleph._worker.guard import DEFAULT_ALLOWED_IMPORTS, Guard, is_dunder
from aleph._worker.output import printable
from aleph._worker.shortcuts import Shortcuts
from aleph._worker.toolkit import Toolkit
from aleph._worker.tracebacks import Sources

_ABSENT = object()


class _Address(int):
    """Stands for an object without keeping it alive."""


def _is_same(before: object, after: object) -> bool:
    return before == id(after) if isinstance(before, _Address) else before is after


class Namespace:
    def __init__(self, link: Link, guard: Guard) -> None:
        # Dataclasses and enums look up the module of the class that they are making.
        module = ModuleType("__main__")
        self._boot_module = sys.modules["__main__"]
        sys.modules["__main__"] = module
        self.variables = vars(module)
        self.context = Context(link, self.variables)
        self.toolkit = Toolkit(link, self.context, self.variables, guard)
        self.shortcuts = Shortcuts(self.context)
        self.sources = Sources()
        self.value_was_cut = False
        self.updated: list[str] | None = None
        """What to report instead of the names that changed."""
        self.assigned: set[str] | None = None
        """The names that this cell assigns, if it can change nothing else."""
        self._guard = guard
        self._builtins: dict[str, Any] = {}
        self._rules: dict[str, Any] = {}
        self._before: dict[str, Any] = {}
        # Helpers are built-ins: a variable can hide one but not destroy it.
        self.variables["__builtins__"] = self._builtins

    def begin(self, rules: dict[str, Any]) -> None:
        """Get ready for an action."""
        if rules != self._rules:
            self._adopt(rules)
        self.value_was_cut = False
        self.updated = None
        self.assigned = None
        self.toolkit.notices.clear()
        self._before = dict(self.variables)

    def _adopt(self, rules: dict[str, Any]) -> None:
        self._rules = rules
        imports = rules["allowed_imports"]
        self._guard.unrestricted = rules["unrestricted"]
        self._guard.allowed_imports = DEFAULT_ALLOWED_IMPORTS if imports is None else imports
        self.context.number_from(rules["line_number_base"])
        self._builtins.clear()
        self._builtins.update(self._guard.builtins(), line_number_base=rules["line_number_base"])
        self._builtins.update(self.toolkit.builtins(rules), **self.shortcuts.builtins())

    def release(self, names: set[str]) -> None:
        """Let a cell free these variables, which `begin` holds on to."""
        for name in names & self._before.keys():
            if not isinstance(self._before[name], (int, float)):
                self._before[name] = _Address(id(self._before[name]))

    def names(self) -> list[str]:
        """The variables that cells have set."""
        own = (name for name in self.variables if isinstance(name, str) and not is_dunder(name))
        return sorted(name for name in own if name != self.context.name)

    def to_save(self) -> dict[str, Any]:
        """The variables that cells have set, and the context's unless it is just the server's text."""
        names = self.names()
        if not self.context.is_untouched() or not isinstance(self.variables.get(self.context.name, ""), str):
            names.append(self.context.name)
        return {name: self.variables[name] for name in names}

    def _changed(self, names: list[str]) -> list[str]:
        """Those that the action made or rebound."""
        before = self._before
        changed = [name for name in names if not _is_same(before.get(name, _ABSENT), self.variables[name])]
        context = self.context.name
        if not _is_same(before.get(context), self.variables.get(context)) and not self.context.is_untouched():
            changed = sorted([*changed, context])
        if self._rules["values_as_data"]:
            return changed
        return [name for name in changed if not isinstance(self.variables.get(name), ModuleType)]

    def end(self) -> dict[str, Any]:
        """The fields of the `done` event that describe the namespace."""
        names = self.names()
        updated = self._changed(names) if self.updated is None else self.updated
        self._before = {}
        return {
            "changes": None if self.assigned is None else inert.changes(self.assigned, self.variables),
            "value_was_cut": self.value_was_cut,
            "updated": [printable(name) for name in updated],
            "variables": [printable(name) for name in names],
            "notices": [printable(notice) for notice in self.toolkit.notices.all()],
        }
