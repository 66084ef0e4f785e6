"""Sums and comparisons of columns that may have blanks. Whole numbers neither round nor wrap."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Bools

Array = NDArray[Any]

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "&": operator.and_,
    "|": operator.or_,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_FITS_INT64, _FITS_FLOAT, _LARGEST = 2.0**62, 2.0**53, 1e300
_WORD = 64


class Values(NamedTuple):
    """One for each row, or one for all. Whole numbers beyond 64 bits are Python's own."""

    data: Array
    known: Bools

    @classmethod
    def of(cls, constant: object) -> "Values":
        return cls(np.array([constant]), np.array([True]))

    @property
    def is_test(self) -> bool:
        return self.data.dtype.kind == "b"

    @property
    def is_whole(self) -> bool:
        return self.data.dtype.kind in "iuO"

    @property
    def is_text(self) -> bool:
        return self.data.dtype.kind == "U"


def real(function: Callable[..., Any], *operands: Values) -> Values:
    """In double precision, and blank where there is no finite answer."""
    data = function(*(operand.data.astype(float) for operand in operands))
    known = np.isfinite(data)
    for operand in operands:
        known = known & operand.known
    return Values(data, known)


def calculated(symbol: str, left: Values, right: Values) -> Values:
    function = OPERATORS[symbol]
    if symbol in ("/", "**") or not (left.is_whole and right.is_whole):
        return real(function, left, right)
    if symbol in ("<<", ">>"):
        counts = np.clip(right.data.astype(float), -1, _WORD + 1).astype(int)
        powers = np.array([1 << count for count in range(_WORD + 2)], object)[counts]
        factor = Values(powers, right.known & (counts >= 0) & (counts <= _WORD))
        return calculated("*" if symbol == "<<" else "//", left, factor)
    rough = real(np.maximum if symbol in ("&", "|") else function, left, right)
    known = rough.known & (np.abs(rough.data) < _LARGEST)
    a, b = np.where(known, left.data, 1), np.where(known, right.data, 1)
    fits = max(_size(a), _size(b), _size(rough.data[known])) < _FITS_INT64
    return Values(function(a.astype(np.int64 if fits else object), b.astype(np.int64 if fits else object)), known)


def whole_power(base: int, exponent: int) -> Values:
    rough = real(operator.pow, Values.of(base), Values.of(exponent))
    return Values.of(base**exponent) if exponent >= 0 and abs(rough.data[0]) < _LARGEST else rough


def negated(values: Values) -> Values:
    return calculated("-", Values.of(0), values) if values.is_whole else Values(-values.data, values.known)


def absolute(values: Values) -> Values:
    data = negated(values).data if values.is_whole else values.data
    return Values(np.abs(data), values.known)


def compared(symbol: str, left: Values, right: Values) -> Values:
    a, b = left.data, right.data
    if left.is_whole != right.is_whole and _size(a if left.is_whole else b) >= _FITS_FLOAT:
        a, b = a.astype(object), b.astype(object)  # NumPy would round the whole numbers.
    return Values(OPERATORS[symbol](a, b), left.known & right.known)


def as_stored(constant: Values, column: Values) -> Values:
    """Rounded as the column would hold it: 19.8 in single precision is not 19.8 in double."""
    if column.data.dtype.kind != "f":
        return constant
    rounded = constant.data.astype(float).astype(column.data.dtype)
    is_in_range = np.isfinite(rounded) & ((rounded != 0) | (constant.data == 0))
    return Values(rounded, constant.known) if is_in_range.all() else constant


def among(values: Values, items: list[Values]) -> Values:
    wanted = [as_stored(item, values).data.item() for item in items if item.known.all()]
    if values.data.dtype.kind in "iu":
        limits = np.iinfo(values.data.dtype)
        possible = [int(item) for item in wanted if limits.min <= item <= limits.max and item == int(item)]
        found = np.isin(values.data, np.array(possible, values.data.dtype))
    else:
        found = np.isin(values.data, np.array(wanted, object if values.is_whole else None))
    return Values(found, values.known)


def _size(numbers: Array) -> float:
    return max(float(numbers.max(initial=0)), -float(numbers.min(initial=0)))
