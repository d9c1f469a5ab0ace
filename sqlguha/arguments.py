"""Checks on the Python arguments of public methods, made before they reach any SQL or file."""

from numbers import Real

from sqlguha.errors import InputError


def wrong_type(argument: str, wanted: str, value: object) -> InputError:
    given = "None" if value is None else f"a value of type {type(value).__name__}"
    return InputError(f"`{argument}` takes {wanted}, not {given}.")


def text(argument: str, value: object, example: str) -> str:
    """The value, if it is text. The `example` is for the message if it is not."""
    if not isinstance(value, str):
        raise wrong_type(argument, f"text such as {example!r}", value)
    return value


def whole_number(argument: str, value: object) -> int:
    """Numbers that come out of a frame pass too, though they are NumPy's or floats.

    >>> whole_number("limit", 3.0)
    3
    """
    if isinstance(value, bool) or not isinstance(value, Real):
        raise wrong_type(argument, "a whole number", value)
    if value < 0 or not float(value).is_integer():
        raise InputError(f"`{argument}` takes a whole number of 0 or more, not {value}.")
    return int(float(value))
