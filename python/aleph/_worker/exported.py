"""Reading variables as a cell worker exports them: a name and a value on each line."""

from aleph._core import Text
from aleph._worker.guard import RefusedError, is_dunder


def decode_variables(exported: Text) -> dict[str, object]:
    from aleph._values import decode

    try:
        variables = dict(map(decode, exported.non_blank_lines()))
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError) as error:
        raise RefusedError(f"a variable cannot be read ({type(error).__name__}).") from None
    if not all(isinstance(name, str) and not is_dunder(name) for name in variables):
        raise RefusedError("a variable has a name that no cell could give.")
    return variables
