"""The context variable of a namespace, kept in step with the text that helpers and tools read."""

import keyword
from collections.abc import Callable
from typing import Any

from aleph._core import Link, Text
from aleph._worker import shapes
from aleph.repl.helpers._text import as_string, as_text

_ABSENT = object()


class Context:
    """The `str` is built only when a cell uses it: one emoji makes it four times the text's size."""

    def __init__(self, link: Link, variables: dict[str, Any]) -> None:
        self.name = "ctx"
        self.is_used_by_functions = False
        self.loaded_pickle: bytes | None = None
        """The context as it was given, if that was an object and not a text."""
        self.source: list[object] = [_ABSENT]
        """Holds the `str` that was built from the text. Rewritten cells compare their variables with it."""
        self._link = link
        self._variables = variables
        self._text = Text("")
        self._published = True
        # The object in the namespace that `_text` was last made from, or into.
        self._seen: object = _ABSENT
        self._make: Callable[[Text], object] | None = None
        # Whether `_text` is what `_seen` was made from, and so stays as it is.
        self._is_source = False

    def bind(self, name: str, text: Text, is_table: bool) -> None:
        self.name = name
        self._variables.pop(name, None)
        self._text = text.labelled(self._text.base, is_table)
        self._published = True
        self._seen = _ABSENT
        self._make = None
        self._is_source = False
        self.source[0] = _ABSENT

    def shape(self, form: str, pickled: bytes | None) -> None:
        def unpickled(text: Text) -> object:
            import pickle

            return pickle.loads(pickled or b"")(text)

        self._make = {"json": shapes.json_value, "jsonl": shapes.json_lines}.get(form, unpickled)
        self._is_source = True

    def prepare(self) -> None:
        """Fail now if no cell could use the variable."""
        if not self.name.isidentifier() or keyword.iskeyword(self.name):
            raise ValueError(f"{self.name!r} is not a Python variable name")
        if self._make:
            self.value()

    def restore(self, loaded: Text) -> None:
        self._variables.pop(self.name, None)
        self._text = loaded.labelled(self._text.base, self._text.is_table)
        self._published = False
        self._is_source = self._make is not None
        self.source[0] = _ABSENT
        self.value()

    def number_from(self, base: int) -> None:
        if base != self._text.base:
            self._text = self._text.labelled(base, self._text.is_table)

    def value(self) -> object:
        if self.name not in self._variables:
            try:
                self._seen = self._make(self._text) if self._make and self._is_source else self._text.string(keep=True)
                self._variables[self.name] = self._seen
                self.source[0] = _ABSENT if self._is_source else self._seen
            except MemoryError:
                raise MemoryError(f"{self.name} does not fit in memory as one str; use chunk_lines()") from None
        return self._variables[self.name]

    def string(self) -> str:
        return as_string(self.value())

    def source_text(self) -> Text | None:
        """The text, if the variable is just that text as a `str`, built or not."""
        is_plain = not self._is_source and self._variables.get(self.name, self.source[0]) is self.source[0]
        return self._text if is_plain else None

    def is_untouched(self) -> bool:
        """Whether the variable is just the text that the server has."""
        value = self._variables.get(self.name, _ABSENT)
        if value is _ABSENT:
            return True
        return value is self._seen and (isinstance(value, str) or self._is_source) and self._published

    def is_collection(self) -> bool:
        return isinstance(self._variables.get(self.name), (dict, list, tuple))

    def text(self) -> Text:
        value = self._variables.get(self.name, _ABSENT)
        # Anything but a string may have been changed in place.
        is_as_seen = value is self._seen and (self._is_source or isinstance(value, (str, bytes)))
        if value is not _ABSENT and not is_as_seen:
            self._take_text_from(value)
        return self._text

    def _take_text_from(self, value: object) -> None:
        string = as_string(value)
        self._is_source = False
        if len(string) != self._text.char_count or string != self._text.string():
            self._text = as_text(string).labelled(self._text.base, False)
            self._published = False
        self._seen = value
        self.source[0] = value if type(value) is str and self._text.string() is value else _ABSENT

    def publish(self) -> bool:
        """Give the server the text if a cell has changed it, and say whether one had."""
        text = self.text()
        if self._published:
            return False
        self._link.send({"kind": "rebound"}, text.string())
        self._published = True
        return True
