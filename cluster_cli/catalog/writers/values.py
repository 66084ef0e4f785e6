"""What several writers need to know of a column, or to make of its values."""

from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from cluster_cli.catalog.cells import as_text, nulls_of
from cluster_cli.catalog.table import Catalog, Heading


def has_nulls(catalog: Catalog, index: int) -> bool:
    return any(nulls_of(piece).any() for piece in catalog.scan(index))


def filled(values: NDArray[Any], null: object = None) -> NDArray[Any]:
    """With NaN, empty text or `null` in the place of masked cells."""
    plain, nulls = np.asarray(values), nulls_of(values)
    if not nulls.any():
        return plain
    plain = plain.copy()
    plain[nulls] = {"f": np.nan, "c": np.nan, "S": b"", "U": "", "M": "NaT", "m": "NaT"}.get(plain.dtype.kind, null)
    return plain


def nested_obstacle(heading: Heading) -> str:
    return "nested values" if heading.dtype.kind in "OV" else ""


def cells(values: NDArray[Any]) -> list[str]:
    """A flat array as the shortest text that reads back the same; empty where null."""
    plain = np.asarray(values)
    is_number = plain.dtype.kind in "iu" or plain.dtype.char in "fd"
    text = _numerals(plain) if is_number and len(plain) else as_text(plain).tolist()
    for row in np.flatnonzero(nulls_of(values)).tolist():
        text[row] = ""
    return text


def _numerals(numbers: NDArray[Any]) -> list[str]:
    """orjson formats an array many times faster than Python or NumPy, but writes null for what is not finite."""
    numbers = np.require(numbers, numbers.dtype.newbyteorder("="), ["C", "A"])
    text = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode().split(",")
    odd = np.flatnonzero(~np.isfinite(numbers))
    for row, number in zip(odd.tolist(), numbers[odd].tolist(), strict=True):
        text[row] = repr(number)
    return text
