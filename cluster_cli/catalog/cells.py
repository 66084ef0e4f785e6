"""Numbers and angles that a table holds as text."""

import math
import re
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Bools, Floats

# What databases, spreadsheets and journals put where a number is missing.
NULL_WORDS = {"", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "...", "?", "*", "~", "\\n", "n/a", "na"}
NULL_WORDS |= {"nan", "none", "null", "indef", "#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
# What typesetting makes of a minus.
MINUS_SIGNS = "\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}\N{FIGURE DASH}\N{HYPHEN}\N{NON-BREAKING HYPHEN}"
MINUS_SIGNS += "\N{FULLWIDTH HYPHEN-MINUS}"
_PLAIN_SPELLING = str.maketrans(",\N{FULLWIDTH FULL STOP}D" + MINUS_SIGNS, "..E" + "-" * len(MINUS_SIGNS))
_PART = r"(\d+(?:[.,]\d*)?)"
_SEXAGESIMAL = re.compile(
    rf"([-+{MINUS_SIGNS}]?)\s*(\d+)\s*([hd°:\s])\s*{_PART}(?:\s*[m'\N{{PRIME}}:\s]\s*{_PART})?"
    r"\s*[ms'\"\N{PRIME}\N{DOUBLE PRIME}]*",
    re.IGNORECASE,
)
# Text that a spreadsheet would run. Signed numbers and sexagesimal angles are not such.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[-+](?![-\d\s.,:dhms°'\"]*$))")
FORMULA_STARTS = "'=@\t\r-+"


def as_text(values: NDArray[Any]) -> NDArray[np.str_]:
    """Bytes are UTF-8; masked cells stay masked."""
    plain = np.asarray(values)
    if plain.dtype.kind == "S" and not plain.tobytes().isascii():
        plain = np.strings.decode(plain, "utf-8", "replace")
    return with_nulls(plain.astype(str, copy=False), nulls_of(values))


def nulls_of(values: NDArray[Any]) -> Bools:
    """The mask, or a lone False, without importing numpy.ma."""
    return np.asarray(getattr(values, "mask", False))


def with_nulls(values: NDArray[Any], nulls: Bools) -> NDArray[Any]:
    return np.ma.masked_array(values, nulls) if nulls.any() else values


def joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """End to end, with their masks."""
    values = np.concatenate([np.asarray(part) for part in parts])
    if not any(nulls_of(part).any() for part in parts):
        return values
    return with_nulls(values, np.concatenate([np.broadcast_to(nulls_of(p), p.shape) for p in parts]))


def is_blank(text: NDArray[np.str_]) -> Bools:
    words = map(str.strip, map(str.lower, np.asarray(text).tolist()))
    return np.asarray(np.fromiter(map(NULL_WORDS.__contains__, words), bool, len(text)) | nulls_of(text))


def parse_number(cell: str) -> float:
    """NaN for anything else. A decimal comma, a typeset minus and a Fortran exponent are understood."""
    try:
        return float(cell.translate(_PLAIN_SPELLING))
    except ValueError:
        return math.nan


def parse_numbers(text: NDArray[np.character]) -> Floats:
    with suppress(ValueError):
        return text.astype(np.float64)
    return np.array([parse_number(cell) for cell in as_text(text).tolist()], np.float64)


def parse_angles(text: NDArray[np.str_], bare_degrees: float, sexagesimal_degrees: float) -> Floats:
    """Degrees from decimal or sexagesimal cells, given the degrees in a unit of each. h and d overrule."""

    def degrees(cell: str) -> float:
        if not (match := _SEXAGESIMAL.fullmatch(cell)):
            return parse_number(cell.removesuffix("°")) * bare_degrees
        sign, whole, mark, *parts = match.groups("0")
        minutes, seconds = map(parse_number, parts)
        unit = 15 if mark in "hH" else 1 if mark in "dD°" else sexagesimal_degrees
        if minutes > 60 or seconds > 60 or int(whole) * unit > 360:
            return math.nan
        return (unit if sign in "+" else -unit) * (int(whole) + minutes / 60 + seconds / 3600)

    return np.array([degrees(cell) for cell in np.strings.strip(text).tolist()], np.float64)


def is_sexagesimal(cell: str) -> bool:
    return bool(_SEXAGESIMAL.fullmatch(cell.strip()))


def guard_formula(cell: str) -> str:
    """The leading apostrophe by which a spreadsheet knows text."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unguard_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def ragged_element(cells: Any, index: int, dtype: np.dtype[Any]) -> Any:
    """Blank where a cell is too short."""
    is_long = np.array([np.ndim(cell) > 0 and -len(cell) <= index < len(cell) for cell in cells], bool)
    found = np.array([cell[index] for cell in cells[is_long]], str if dtype.kind in "SU" else dtype)
    elements = np.zeros(len(cells), found.dtype)
    elements[is_long] = found
    return with_nulls(elements, ~is_long)
