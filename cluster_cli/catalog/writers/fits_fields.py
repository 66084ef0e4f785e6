"""New columns of a FITS table: the cards that describe each, and the bytes of its cells."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.catalog.cells import as_text, joined, nulls_of
from cluster_cli.catalog.readers.fits import STORAGE, TWIN_ZERO
from cluster_cli.catalog.table import Catalog
from cluster_cli.catalog.writers.fits_cards import Bytes
from cluster_cli.catalog.writers.values import cells, filled, has_nulls
from cluster_cli.errors import ClusterError

_CODES = {"b1": "L", "i1": "B", "i2": "I", "i4": "J", "i8": "K", "f2": "E", "f4": "E", "c8": "C", "c16": "M"}


@dataclass(frozen=True)
class NewField:
    keywords: dict[str, str | int]  # TFORM and its like, without the column's number.
    width: int
    encode: Callable[[int, int], NDArray[Any]]  # A run of rows, as an array whose bytes are the cells.
    heap_size: int = 0
    heap: Callable[[], Iterator[Bytes]] = lambda: iter(())


def binary_field(table: Catalog, index: int, heap_start: int) -> NewField:
    heading = table.headings[index]
    if heading.dtype.kind not in "biufc":
        return _text_field(table, index)
    code = _CODES.get(heading.dtype.str[1:].replace("u", "i"), "D")
    keywords: dict[str, str | int] = {}
    zero = 0
    if heading.dtype.kind == ("i" if code == "B" else "u"):
        keywords["TZERO"] = zero = TWIN_ZERO[code]
    null = _free_integer(table, index) if code in TWIN_ZERO and has_nulls(table, index) else 0
    if null:
        keywords["TNULL"] = null - zero

    def stored(values: NDArray[Any]) -> NDArray[Any]:
        if code == "L":
            return (np.where(np.asarray(values), ord("T"), ord("F")) * ~nulls_of(values)).astype(np.uint8)
        values = filled(values, null)
        if zero:
            values = values.astype(f"u{values.itemsize}") ^ abs(zero)
        return values.astype(STORAGE[code], order="C")

    if heading.is_ragged:
        return _heap_field(table, index, code, keywords, stored, heap_start)
    count = math.prod(heading.shape)
    keywords = {"TFORM": f"{count}{code}" if heading.shape else code, **keywords}
    if len(heading.shape) > 1 or heading.shape == (1,):
        keywords["TDIM"] = _dimensions(heading.shape)
    width = count * np.dtype(STORAGE[code]).itemsize
    return NewField(keywords, width, lambda start, stop: stored(table.stored(index, start, stop)))


def ascii_field(table: Catalog, index: int, offset: int) -> NewField:
    """A column of an ASCII table, in which a null is blank, after one space."""
    kind = table.headings[index].dtype.kind

    def text(start: int, stop: int) -> NDArray[np.bytes_]:
        values = table.stored(index, start, stop)
        if kind == "f":
            return np.array(["" if x != x else f"{x:.16E}" for x in filled(values).tolist()], bytes)
        return _utf8(np.array(cells(values.astype(np.uint8) if kind == "b" else values)))

    width = 24 if kind == "f" else max([1, *(text(*piece).itemsize for piece in table.pieces())])
    form = "D24.16" if kind == "f" else f"{'I' if kind in 'iub' else 'A'}{width}"
    justify = np.strings.ljust if form[0] == "A" else np.strings.rjust
    return NewField(
        {"TBCOL": offset + 2, "TFORM": form},
        width + 1,
        lambda start, stop: np.strings.add(b" ", justify(text(start, stop), width)).astype(f"S{width + 1}"),
    )


def _text_field(table: Catalog, index: int) -> NewField:
    shape = table.headings[index].shape
    width = max([1, *(_utf8(piece).itemsize for piece in table.scan(index))])
    keywords: dict[str, str | int] = {"TFORM": f"{width * math.prod(shape)}A"}
    if shape:
        keywords["TDIM"] = _dimensions((*shape, width))
    return NewField(
        keywords,
        width * math.prod(shape),
        lambda start, stop: _utf8(table.stored(index, start, stop)).astype(f"S{width}", order="C"),
    )


def _heap_field(
    table: Catalog,
    index: int,
    code: str,
    keywords: dict[str, str | int],
    stored: Callable[[NDArray[Any]], NDArray[Any]],
    heap_start: int,
) -> NewField:
    """Variable-length cells lie after the rows, which hold a count and an offset for each."""
    counts = np.fromiter((len(cell) for piece in table.scan(index) for cell in piece), np.int64)
    sizes = counts * np.dtype(STORAGE[code]).itemsize
    descriptors = np.column_stack([counts, heap_start + np.cumsum(sizes) - sizes]).astype(">i8")
    return NewField(
        {"TFORM": f"Q{code}({counts.max(initial=0)})", **keywords},
        16,
        lambda start, stop: descriptors[start:stop],
        int(sizes.sum()),
        lambda: (stored(joined(piece.tolist())).view(np.uint8) for piece in table.scan(index)),
    )


def _utf8(values: NDArray[Any]) -> NDArray[np.bytes_]:
    text = filled(values if values.dtype.kind == "S" else as_text(values))
    if text.dtype.kind == "S":
        return text
    try:
        return text.astype(f"S{np.strings.str_len(text).max(initial=1)}")
    except UnicodeEncodeError:
        return np.strings.encode(text, "utf-8", "backslashreplace")


def _free_integer(table: Catalog, index: int) -> int:
    """A value near the end of the column's range that no cell has, to stand for null."""
    heading = table.headings[index]
    limits = np.iinfo(heading.dtype)
    free = set(range(limits.min, limits.min + 128) if limits.min else range(limits.max - 254, limits.max + 1))
    for piece in table.scan(index):
        values = np.ma.compressed(joined(piece.tolist()) if heading.is_ragged else piece)
        free -= set(values[(values >= min(free, default=0)) & (values <= max(free, default=0))].tolist())
    if not free:
        raise ClusterError(f"column {heading.name} leaves no value for FITS to mark nulls; use --format ecsv")
    return max(free, key=abs)


def _dimensions(shape: tuple[int, ...]) -> str:
    return f"({','.join(map(str, reversed(shape)))})"
