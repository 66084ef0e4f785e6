"""The rows of a VOTable's BINARY or BINARY2 stream as columns (VOTable 1.4, sections 5.3, 5.4 and 6)."""

import binascii
import re
import struct
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from cluster_cli.catalog.readers.arrow import from_numbers, text_array
from cluster_cli.catalog.readers.text_span import Span
from cluster_cli.catalog.readers.votable_fields import NUMBERS, UnusualRowsError, without_null_value
from cluster_cli.errors import ClusterError

_PIECE_SIZE = 1 << 23
_COUNT = struct.Struct(">I")  # Stands before text of variable length.


def read_columns(stream: Span, fields: Sequence[Any], has_flags: bool) -> list[Any]:
    """BINARY2 `has_flags`: each row begins with a bit for each null."""
    sizes = [-(-len(fields) // 8) * has_flags, *map(_size, fields)]
    data, parts = b"", []
    for piece in _decoded(stream):
        edges = _edges(data := data + piece, sizes)
        flags = np.zeros((len(fields), edges.shape[1]), bool)
        if has_flags:
            flags |= np.unpackbits(_gathered(data, edges[0], sizes[0]), axis=1, count=len(fields)).T > 0
        parts.append(list(map(_values, fields, repeat(data), edges[1:], edges[2:], flags)))
        data = data[edges[-1].max(initial=0) :]
    if data:
        raise ClusterError("truncated: the VOTable's stream ends within a row")
    return list(map(pa.chunked_array, zip(*parts, strict=True)))


def _decoded(stream: Span) -> Iterator[bytes]:
    letters = b""
    for start in range(stream.start, stream.stop + 1, _PIECE_SIZE):
        letters += bytes(stream.after(start).raw[:_PIECE_SIZE]).translate(None, b" \t\r\n")
        whole = len(letters) & ~3
        try:  # Decoding stops at padding, which a stream that was encoded in parts has after each.
            yield b"".join(b64decode(part, validate=True) for part in re.findall(rb"[^=]+=*", letters[:whole]))
        except binascii.Error:
            raise UnusualRowsError from None
        letters = letters[whole:]
    if letters:
        raise ClusterError("truncated: the VOTable's stream ends within a row")


def _size(field: Any) -> int:
    """The bytes of a cell; for text of variable length, minus those of a letter."""
    if field.datatype in NUMBERS:
        return max(1, int(NUMBERS[field.datatype].bit_width) // 8)
    letter, count = 2 if field.datatype == "unicodeChar" else 1, field.arraysize or "1"
    return -letter if count.endswith("*") else letter * int(count)


def _edges(data: bytes, sizes: list[int]) -> NDArray[np.int64]:
    """Where the cells of each whole row begin, and then where it ends: (cells + 1, rows)."""
    fixed = np.cumsum([0, *(size if size >= 0 else _COUNT.size for size in sizes)])
    varying = [(int(fixed[place]), -size) for place, size in enumerate(sizes) if size < 0]
    shifts, start, row_size = [], 0, int(fixed[-1])
    with suppress(struct.error):  # The data end within a row.
        while True:
            row = [start]
            for offset, letter in varying:
                row.append(row[-1] + letter * _COUNT.unpack_from(data, row[-1] + offset)[0])
            if (start := row[-1] + row_size) > len(data):
                break
            shifts += row
    n_varying_before = np.cumsum([0, *(size < 0 for size in sizes)])
    return np.asarray(np.array(shifts, np.int64).reshape(-1, len(varying) + 1).T[n_varying_before] + fixed[:, None])


def _gathered(data: bytes, starts: NDArray[np.int64], size: int) -> NDArray[np.uint8]:
    return sliding_window_view(np.frombuffer(data.ljust(size), np.uint8), size)[starts]


def _values(field: Any, data: bytes, starts: NDArray[np.int64], stops: NDArray[np.int64], nulls: NDArray[Any]) -> Any:
    size = _size(field)
    if field.datatype not in NUMBERS:
        encoding = "utf-16-be" if field.datatype == "unicodeChar" else "utf-8"
        extents = zip(
            (starts + _COUNT.size * (size < 0)).tolist(), np.where(nulls, starts, stops).tolist(), strict=True
        )
        return text_array(_text(data[a:b], encoding).partition("\0")[0].encode() for a, b in extents)
    raw, kind = _gathered(data, starts, size), NUMBERS[field.datatype]
    if kind == pa.bool_():
        values, nulls = _booleans(np.isin(raw[:, 0], [*b"Tt1"])), nulls | ~np.isin(raw[:, 0], [*b"TtFf01"])
    else:
        numbers = raw.view(f">{'f' if pa.types.is_floating(kind) else 'i' if size > 1 else 'u'}{size}")[:, 0]
        values, nulls = from_numbers(numbers.astype(numbers.dtype.newbyteorder("="))), nulls | np.isnan(numbers)
    return without_null_value(pc.if_else(_booleans(nulls), pa.NA, values), field)


def _text(cell: bytes, encoding: str) -> str:
    try:
        return cell.decode(encoding)
    except UnicodeDecodeError:  # A char should be ASCII, but TOPCAT stores Latin-1.
        return cell.decode("latin-1" if encoding == "utf-8" else encoding, "replace")


def _booleans(values: NDArray[np.bool_]) -> Any:
    return from_numbers(values.astype(np.uint8)).cast(pa.bool_())
