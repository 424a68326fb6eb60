"""The settings that modules keep for the whole process, and that a cell can change."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

_DECIMAL_FIELDS = "prec rounding Emin Emax capitals clamp".split()
_DECIMAL_SIGNAL_FIELDS = ("traps", "flags")
_DIALECT_FIELDS = "delimiter doublequote escapechar lineterminator quotechar quoting skipinitialspace strict".split()
_MPMATH_FIELDS = ("prec", "pretty", "trap_complex")


class Settings(NamedTuple):
    """Both take the module. What `read` gives is plain data where it can be, so that other versions load it."""

    read: Callable[[Any], Any]
    apply: Callable[[Any, Any], object]


def _decimal_contexts(decimal: Any) -> list[Any]:
    return [decimal.getcontext(), decimal.DefaultContext, decimal.BasicContext, decimal.ExtendedContext]


def _read_decimal(decimal: Any) -> list[dict[str, Any]]:
    saved = []
    for context in _decimal_contexts(decimal):
        fields = {name: getattr(context, name) for name in _DECIMAL_FIELDS}
        for name in _DECIMAL_SIGNAL_FIELDS:
            fields[name] = {signal.__name__: is_set for signal, is_set in getattr(context, name).items()}
        saved.append(fields)
    return saved


def _apply_decimal(decimal: Any, saved: list[dict[str, Any]]) -> None:
    for context, fields in zip(_decimal_contexts(decimal), saved, strict=True):
        for name in _DECIMAL_FIELDS:
            setattr(context, name, fields[name])
        for name in _DECIMAL_SIGNAL_FIELDS:
            setattr(context, name, {getattr(decimal, signal): is_set for signal, is_set in fields[name].items()})


def _read_csv(csv: Any) -> dict[str, Any]:
    dialects = {
        name: {field: getattr(csv.get_dialect(name), field) for field in _DIALECT_FIELDS}
        for name in csv.list_dialects()
    }
    return {"field_limit": csv.field_size_limit(), "dialects": dialects}


def _apply_csv(csv: Any, saved: dict[str, Any]) -> None:
    csv.field_size_limit(saved["field_limit"])
    for name in csv.list_dialects():
        csv.unregister_dialect(name)
    for name, fields in saved["dialects"].items():
        csv.register_dialect(name, **fields)


def _read_numpy(numpy: Any) -> dict[str, Any]:
    return {"printing": numpy.get_printoptions(), "errors": numpy.geterr(), "on_error": numpy.geterrcall()}


def _apply_numpy(numpy: Any, saved: dict[str, Any]) -> None:
    numpy.set_printoptions(**saved["printing"])
    numpy.seterr(**saved["errors"])
    numpy.seterrcall(saved["on_error"])


def _read_numpy_random(random: Any) -> tuple[Any, ...]:
    generator, words, *rest = random.get_state()
    return generator, words.tolist(), *rest


def _pandas_options(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name in dir(group):
        value = getattr(group, name)
        if type(value) is type(group):
            yield from _pandas_options(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _read_pandas(pandas: Any) -> dict[str, Any]:
    # Deprecated options warn when they are read.
    with warnings.catch_warnings(action="ignore"):
        return dict(_pandas_options(pandas.options))


def _apply_pandas(pandas: Any, saved: dict[str, Any]) -> None:
    with warnings.catch_warnings(action="ignore"):
        for name, value in _pandas_options(pandas.options):
            if saved.get(name, value) != value:
                pandas.set_option(name, saved[name])


def _read_mpmath(mpmath: Any) -> dict[str, Any]:
    return {"mp": {name: getattr(mpmath.mp, name) for name in _MPMATH_FIELDS}, "iv": {"prec": mpmath.iv.prec}}


def _apply_mpmath(mpmath: Any, saved: dict[str, Any]) -> None:
    for context, fields in saved.items():
        for name, value in fields.items():
            setattr(getattr(mpmath, context), name, value)


BY_MODULE = {
    "calendar": Settings(
        lambda calendar: int(calendar.firstweekday()), lambda calendar, day: calendar.setfirstweekday(day)
    ),
    "csv": Settings(_read_csv, _apply_csv),
    "decimal": Settings(_read_decimal, _apply_decimal),
    "mpmath": Settings(_read_mpmath, _apply_mpmath),
    "numpy": Settings(_read_numpy, _apply_numpy),
    "numpy.random": Settings(_read_numpy_random, lambda random, state: random.set_state(state)),
    "pandas": Settings(_read_pandas, _apply_pandas),
}
