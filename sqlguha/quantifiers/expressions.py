"""Arithmetic that writes SQL, so that a formula written for numbers gives a view's column too.

>>> a, b = Expression("a", is_whole=True), Expression("b", is_whole=True)
>>> print(2 * abs(a - b) + a * b)
((2::double * abs((a - b))) + (a::double * b))
"""

from dataclasses import dataclass
from numbers import Integral


@dataclass(frozen=True, eq=False)
class Expression:
    """A number in DuckDB's SQL. It takes +, −, ×, `abs` and whole powers, which are all exact."""

    sql: str
    is_whole: bool
    """Its type is an integer. Products are doubles, since they could overflow any integer."""

    @staticmethod
    def of(value: object) -> "Expression":
        if isinstance(value, Expression):
            return value
        if not isinstance(value, Integral):
            raise TypeError(f"{value!r} is not a whole number")
        number = int(value)
        return Expression(f"({number})" if number < 0 else str(number), is_whole=True)

    def __str__(self) -> str:
        return self.sql

    def __add__(self, other: object) -> "Expression":
        term = Expression.of(other)
        return Expression(f"({self} + {term})", self.is_whole and term.is_whole)

    def __sub__(self, other: object) -> "Expression":
        term = Expression.of(other)
        return Expression(f"({self} - {term})", self.is_whole and term.is_whole)

    def __mul__(self, other: object) -> "Expression":
        factor = Expression.of(other)
        if self.is_whole and factor.is_whole:
            return Expression(f"({self}::double * {factor})", is_whole=False)
        return Expression(f"({self} * {factor})", is_whole=False)

    def __radd__(self, other: object) -> "Expression":
        return Expression.of(other) + self

    def __rsub__(self, other: object) -> "Expression":
        return Expression.of(other) - self

    def __rmul__(self, other: object) -> "Expression":
        return Expression.of(other) * self

    def __neg__(self) -> "Expression":
        return 0 - self

    def __abs__(self) -> "Expression":
        return Expression(f"abs({self})", self.is_whole)

    def __pow__(self, exponent: object) -> "Expression":
        if not isinstance(exponent, int) or exponent < 1:
            raise TypeError(f"the power {exponent!r} is not a whole number above 0")
        power = self
        for _ in range(exponent - 1):
            power *= self
        return power

    def __eq__(self, other: object) -> bool:
        """Python would answer False, and a formula that branches would get the wrong SQL."""
        raise TypeError("a formula cannot compare cells")

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot test a cell")
