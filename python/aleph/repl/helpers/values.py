"""Checking and converting a string that you pass in."""

import re
from collections.abc import Iterable
from typing import Any

__all__ = [
    "is_numeric",
    "is_email",
    "is_url",
    "is_ip",
    "is_uuid",
    "is_json",
    "is_blank",
    "to_json",
    "from_json",
    "to_csv_row",
    "from_csv_row",
    "to_int",
    "to_float",
    "to_snake_case",
    "to_kebab_case",
    "to_camel_case",
    "to_pascal_case",
    "slugify",
]

_LARGEST_OCTET = 255


def is_numeric(text: str) -> bool:
    """Whether `float` can read it, commas aside."""
    try:
        float(text.replace(",", ""))
    except ValueError:
        return False
    return True


def is_email(text: str) -> bool:
    """Whether it has the shape of an email address."""
    return bool(re.fullmatch(r"[\w.%+-]+@[\w.-]+\.[^\W\d_]{2,}", text.strip()))


def is_url(text: str) -> bool:
    """Whether it is an http or https URL."""
    return bool(re.fullmatch(r"https?://\S+", text.strip()))


def is_ip(text: str) -> bool:
    """Whether it is an IPv4 address, with each part at most 255."""
    parts = re.fullmatch(r"(\d{1,3})\.(\d{1,3})\.(\d{1,3})\.(\d{1,3})", text.strip(), re.ASCII)
    return parts is not None and all(int(part) <= _LARGEST_OCTET for part in parts.groups())


def is_uuid(text: str) -> bool:
    """Whether it is a UUID in the 8-4-4-4-12 form."""
    return bool(re.fullmatch(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", text.strip().lower()))


def is_json(text: str) -> bool:
    """Whether it parses as JSON."""
    try:
        from_json(text)
    except (ValueError, TypeError):
        return False
    return True


def is_blank(text: str) -> bool:
    """Whether it is empty or only white space."""
    return not text.strip()


def to_json(obj: object, indent: int | None = 2) -> str:
    """JSON that keeps non-ASCII characters, with `str` for types that JSON lacks."""
    import json

    return json.dumps(obj, indent=indent, ensure_ascii=False, default=str)


def from_json(text: str) -> Any:
    """What `json.loads` gives."""
    import json

    return json.loads(text)


def to_csv_row(items: Iterable[object], delim: str = ",") -> str:
    """The items joined by `delim`. An item is quoted only if it would not read back otherwise."""
    return delim.join(_csv_field(str(item), delim) for item in items)


def _csv_field(field: str, delim: str) -> str:
    needs_quotes = delim in field or field.startswith('"') or "\r" in field or "\n" in field
    return '"' + field.replace('"', '""') + '"' if needs_quotes else field


def from_csv_row(text: str, delim: str = ",") -> list[str]:
    """The fields of one CSV row."""
    import csv

    return next(csv.reader([text], delimiter=delim), [])


def to_int(text: object, default: int = 0) -> int:
    """The whole number, commas aside, or `default`."""
    try:
        return int(text if isinstance(text, float) else str(text).replace(",", ""))
    except (ValueError, OverflowError):
        return default


def to_float(text: object, default: float = 0.0) -> float:
    """The number, commas aside, or `default`."""
    try:
        return float(str(text).replace(",", ""))
    except ValueError:
        return default


def to_snake_case(text: str) -> str:
    """`fooBar baz` as `foo_bar_baz`."""
    parted = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", text)
    return re.sub(r"[-\s]+", "_", parted).lower()


def to_kebab_case(text: str) -> str:
    """`fooBar baz` as `foo-bar-baz`."""
    return to_snake_case(text).replace("_", "-")


def to_camel_case(text: str) -> str:
    """`foo_bar baz` as `fooBarBaz`."""
    pascal = to_pascal_case(text)
    return pascal[:1].lower() + pascal[1:]


def to_pascal_case(text: str) -> str:
    """`foo_bar baz` as `FooBarBaz`."""
    return "".join(word.capitalize() for word in re.split(r"[-_\s]+", text))


def slugify(text: str) -> str:
    """`Hello, world!` as `hello-world`."""
    words = re.sub(r"[^\w\s-]", "", text.lower())
    return re.sub(r"[-\s]+", "-", words).strip("-")
