"""Ways to make the context variable from the context's text."""

from aleph._core import Text

_CHARS_PER_TOKEN = 4


def json_value(text: Text) -> object:
    import json

    return json.loads(text.string())


def json_lines(text: Text) -> list[object]:
    import json

    return [json.loads(line) for line in text.non_blank_lines()]


def given(value: object, _: Text) -> object:
    """The value that a caller gave, from which the text was made."""
    return value


def collection(objects: dict[str, object], text: Text) -> object:
    """The files of the text, with `objects` in place of those that were not given as text."""
    from aleph.types import ContextCollection

    items = [(name, objects[name] if name in objects else text.file(name).string()) for name in text.paths()]
    return ContextCollection(items, total_size_tokens_estimate=text.char_count // _CHARS_PER_TOKEN)
