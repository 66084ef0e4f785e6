"""What several writers need to know of a column, or to make of its values."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from cluster_cli.arrays import Bools
from cluster_cli.catalog.cells import as_text, nulls_of
from cluster_cli.catalog.table import Catalog, Heading

_TEXT_ROWS = 1 << 13
CONTROLS = "".join(map(chr, range(1, 32)))  # But for NUL, with which NumPy pads.


def has_nulls(catalog: Catalog, index: int) -> bool:
    if catalog.headings[index].is_ragged:
        return any(nulls_of(cell).any() for piece in catalog.scan(index) for cell in piece)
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


def short_pieces(catalog: Catalog) -> Iterator[tuple[int, int]]:
    """Runs of rows whose cells, as Python strings, fit in the processor's cache."""
    for start, stop in catalog.pieces():
        yield from pairwise([*range(start, stop, _TEXT_ROWS), stop])


def cells(values: NDArray[Any]) -> list[str]:
    """A flat array as the shortest text that reads back the same; empty where null."""
    plain = np.asarray(values)
    if plain.dtype.kind == "b":
        text: list[str] = np.array(["False", "True"], object)[plain.astype(np.intp)].tolist()
    elif len(plain) and (plain.dtype.kind in "iu" or plain.dtype.char in "fd"):
        text = _numerals(plain)
    else:
        text = as_text(plain).tolist()
    for row in np.flatnonzero(nulls_of(values)).tolist():
        text[row] = ""
    return text


def respelled(text: list[str], chosen: Bools, respell: Callable[[str], str]) -> list[str]:
    """In place. Choosing the cells with NumPy spares the others a call."""
    for row in np.flatnonzero(chosen).tolist():
        text[row] = respell(text[row])
    return text


def joined_rows(columns: list[list[str]], start: str, between: str, end: str) -> str:
    """In one join, which is quicker than one for each row."""
    step = 2 * len(columns)
    parts = ([between] * (step - 1) + [end + start]) * len(columns[0])
    for place, column in enumerate(columns):
        parts[2 * place :: step] = column
    parts[0], parts[-1] = start + parts[0], end
    return "".join(parts)


def has_any(text: NDArray[np.str_], letters: str) -> Bools:
    """Which cells hold one of these ASCII letters."""
    is_sought = np.zeros(129, bool)
    is_sought[list(letters.encode())] = True
    codes = np.require(text, text.dtype.newbyteorder("="), "C")[:, None].view(np.uint32)
    return np.asarray(is_sought.take(codes, mode="clip").any(axis=1))


def _numerals(numbers: NDArray[Any]) -> list[str]:
    """orjson formats an array many times faster than Python or NumPy, but writes null for what is not finite."""
    numbers = np.require(numbers, numbers.dtype.newbyteorder("="), ["C", "A"])
    text = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].decode().split(",")
    odd = np.flatnonzero(~np.isfinite(numbers))
    for row, number in zip(odd.tolist(), numbers[odd].tolist(), strict=True):
        text[row] = repr(number)
    return text
