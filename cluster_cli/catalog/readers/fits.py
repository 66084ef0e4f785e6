"""FITS tables, binary and ASCII. Only the rows and columns asked for are mapped and decoded."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.cells import parse_number, parse_numbers, with_nulls
from cluster_cli.catalog.readers.column_frames import commented_frames, keyword_frame, with_frame
from cluster_cli.catalog.readers.fits_header import RECORD_CARD, Hdu, read_hdus
from cluster_cli.catalog.source import Source
from cluster_cli.catalog.table import Catalog, Heading, MemoryCatalog, Record, distinct_names, parse_record
from cluster_cli.errors import ClusterError

# FITS 4.0, table 18.
STORAGE = {"L": "u1", "X": "u1", "A": "S1", "B": "u1", "I": ">i2", "J": ">i4", "K": ">i8"}
STORAGE |= {"E": ">f4", "D": ">f8", "C": ">c8", "M": ">c16", "P": ">u4", "Q": ">u8"}
# The TZERO by which each integer type stands for its twin of the other signedness.
TWIN_ZERO = {"B": -(1 << 7), "I": 1 << 15, "J": 1 << 31, "K": 1 << 63}
_FRAME_KEYWORDS = ("RADESYS", "RADECSYS", "EQUINOX")
_FORTRAN_REAL = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))(?:[Eed]?([-+]?\d+))?")


def read_tables(source: Source) -> list[Catalog]:
    hdus = read_hdus(source)
    if any(hdu.values.get("ZTABLE") for hdu in hdus):
        raise ClusterError("the table is tile-compressed; unpack it with funpack")
    return [
        _upright(FitsCatalog(source, hdus, number))
        for number, hdu in enumerate(hdus)
        if hdu.values.get("XTENSION") in ("BINTABLE", "A3DTABLE", "TABLE") and not hdu.values.get("ZIMAGE")
    ]


def _upright(table: "FitsCatalog") -> Catalog:
    """TOPCAT's colfits, and IDL's structures of arrays, hold each whole column in a cell of one row."""
    lengths = {heading.shape[:1] for heading in table.headings}
    if table.n_rows != 1 or len(table.names) < 2 or len(lengths) > 1 or lengths == {()}:
        return table
    cells = [table.stored(index, 0, 1)[0] for index in range(len(table.names))]
    arrays = [cell[:, 0] if cell.shape[1:] == (1,) else cell for cell in cells]
    headings = [replace(h, shape=array.shape[1:]) for h, array in zip(table.headings, arrays, strict=True)]
    catalog = MemoryCatalog("colfits", headings, arrays, table.meta)
    catalog.number, catalog.title = table.number, table.title
    return catalog


@dataclass(frozen=True)
class _StoredColumn:
    """Where a column lies in a row, and how its bytes become values."""

    offset: int
    width: int
    code: str
    shape: tuple[int, ...]
    scale: float
    zero: float
    null: Any
    descriptor: str = ""  # P or Q, where the cells lie in the heap.
    decimals: int = 0  # In an ASCII table, of a number that is written without its point.

    def decode(self, raw: NDArray[np.uint8]) -> NDArray[Any]:
        """Values from the (rows, width) bytes of a binary table."""
        shape, count = (len(raw), *self.shape), math.prod(self.shape)
        if self.code == "X":
            return np.unpackbits(raw, axis=1, count=count).astype(bool).reshape(shape)
        if self.code == "A":
            return _strings(raw, count).reshape(shape)
        values = raw.view(STORAGE[self.code])[:, :count].reshape(shape)
        if self.code == "L":
            return with_nulls(values == ord("T"), values == 0)
        has_nulls = isinstance(self.null, int) and self.code in TWIN_ZERO
        return with_nulls(self._scaled(values), values == self.null if has_nulls else np.asarray(False))

    def parse(self, raw: NDArray[np.uint8]) -> NDArray[Any]:
        """Values from the (rows, width) characters of an ASCII table."""
        if self.code == "A":
            return _strings(raw, 1)[:, 0]
        text = np.strings.strip(np.frombuffer(raw.tobytes().replace(b"D", b"E"), f"S{self.width}"))
        nulls = (text == b"") | (text == str(self.null).strip().replace("D", "E").encode())
        text = np.where(nulls, b"0", text)
        values = text.astype(np.int64) if self.code == "I" else self._reals(text)
        return with_nulls(self._scaled(values), nulls)

    def _reals(self, text: NDArray[np.bytes_]) -> Floats:
        """FITS 4.0, section 7.2.5: an exponent may have a D or a bare sign, and the decimal point may be implied."""
        values = np.empty(len(text))
        is_plain = (np.strings.find(text, b".") >= 0) | (not self.decimals)
        values[is_plain] = parse_numbers(text[is_plain])
        for row in np.flatnonzero(~is_plain | np.isnan(values)).tolist():
            match = _FORTRAN_REAL.fullmatch(cell := text[row].decode("latin-1"))
            shift = 0 if "." in cell else self.decimals
            values[row] = float(f"{match[1]}e{int(match[2] or 0) - shift}") if match else parse_number(cell)
        return values

    def _scaled(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.scale == 1 and self.zero == 0:
            return values
        size = values.dtype.itemsize
        if self.scale == 1 and self.zero == TWIN_ZERO.get(self.code):
            flipped: NDArray[Any] = values.astype(f"u{size}") ^ (1 << 8 * size - 1)
            return flipped.view("i1") if self.code == "B" else flipped
        return np.asarray(values.astype(np.result_type(values, np.float64)) * self.scale + self.zero)


def _strings(raw: NDArray[np.uint8], count: int) -> NDArray[np.bytes_]:
    """`count` strings a row. Each ends at its first NUL, and trailing spaces are padding."""
    width = raw.shape[1] // max(count, 1)
    if not width:
        return np.zeros((len(raw), count), "S1")
    letters = raw[:, : count * width].reshape(len(raw), count, width)
    if not letters.all():
        letters = letters * np.logical_and.accumulate(letters != 0, axis=2)
    return np.strings.rstrip(letters.view(f"S{width}")[..., 0], b" ")


class FitsCatalog(Catalog):
    format = "fits"

    def __init__(self, source: Source, hdus: list[Hdu], number: int) -> None:
        self.source, self.hdus, self.number = source, hdus, number
        self.header = header = hdus[number].values
        self.title, self.n_rows = str(header.get("EXTNAME", "")), header["NAXIS2"]
        self.row_size: int = header["NAXIS1"]
        self.is_ascii = header["XTENSION"] == "TABLE"
        self._mapped = (0, 0), np.empty((0, self.row_size), np.uint8)  # The columns of a piece share their pages.
        self._fields: list[_StoredColumn] = []
        for column in range(1, header["TFIELDS"] + 1):
            self._fields.append(self._field(column))
        if any(field.offset + field.width > self.row_size for field in self._fields):
            raise ClusterError(f"the columns of HDU {number} are wider than its rows (NAXIS1)")
        names = distinct_names(str(self._card(n + 1, "TTYPE")) for n in range(len(self._fields)))
        keywords = {**self._inherited_frame(), **header}
        serialized = commented_frames(hdus[number].lines("COMMENT"))
        self.headings = [
            with_frame(self._heading(index, name), serialized.get(name) or keyword_frame(keywords, index + 1))
            for index, name in enumerate(names)
        ]

    def _inherited_frame(self) -> dict[str, Any]:
        """The primary header's, unless it is that of an image's axes, or the table declares its own."""
        primary = self.hdus[0].values
        if "CTYPE1" in primary or any(keyword in self.header for keyword in _FRAME_KEYWORDS):
            return {}
        return {keyword: primary[keyword] for keyword in (*_FRAME_KEYWORDS, "EPOCH") if keyword in primary}

    def _card(self, column: int, *roots: str, default: Any = "") -> Any:
        keywords = (f"{root}{column}" for root in roots)
        return next((self.header[keyword] for keyword in keywords if keyword in self.header), default)

    def _field(self, column: int) -> _StoredColumn:
        form = str(self._card(column, "TFORM")).strip().upper()
        scaling = self._card(column, "TSCAL", default=1), self._card(column, "TZERO", default=0)
        null = self._card(column, "TNULL")
        if self.is_ascii and (match := re.match(r"([AIFED])(\d+)(?:\.(\d+))?", form)):
            offset, decimals = self._card(column, "TBCOL") - 1, int(match[3] or 0)
            return _StoredColumn(offset, int(match[2]), match[1], (), *scaling, null, decimals=decimals)
        if not (match := re.match(r"(\d*)([PQ]?)([LXABIJKEDCM])", form)):
            raise ClusterError(f"column {column} of HDU {self.number} has the unknown format {form!r}")
        repeat, descriptor, code = int(match[1] or 1), match[2], match[3]
        offset = self._fields[-1].offset + self._fields[-1].width if self._fields else 0
        if descriptor:
            width = 2 * repeat * np.dtype(STORAGE[descriptor]).itemsize
            return _StoredColumn(offset, width, code, (), *scaling, null, descriptor)
        axes = [int(axis) for axis in re.findall(r"\d+", str(self._card(column, "TDIM")))]
        if not axes or math.prod(axes) > repeat:
            axes = [repeat]
        shape = tuple(reversed(axes[1:] if code == "A" or axes == [1] else axes))
        return _StoredColumn(offset, _byte_count(code, repeat), code, shape, *scaling, null)

    def _heading(self, index: int, name: str) -> Heading:
        field, column = self._fields[index], index + 1
        nothing = np.empty((0, field.width), np.uint8)
        comment = self.hdus[self.number].comments.get(f"TTYPE{column}", "")
        return Heading(
            name,
            (field.parse if self.is_ascii else field.decode)(nothing).dtype,
            field.shape,
            str(self._card(column, "TUNIT")).strip(),
            str(self._card(column, "TUCD", "TBUCD", "UCD__")),
            str(self._card(column, "TCOMM", default="" if comment.startswith("label for") else comment)),
            is_ragged=bool(field.descriptor) and field.code != "A",
        )

    def rows(self, start: int, stop: int) -> NDArray[np.uint8]:
        piece, rows = self._mapped
        if piece != (start, stop):
            first = self.hdus[self.number].data_start + start * self.row_size
            rows = self.source.view(first, (stop - start) * self.row_size).reshape(stop - start, self.row_size)
            self._mapped = (start, stop), rows
        return rows

    def stored(self, index: int, start: int, stop: int) -> NDArray[Any]:
        field = self._fields[index]
        raw = self.rows(start, stop)[:, field.offset : field.offset + field.width]
        if field.descriptor:
            return self._from_heap(field, raw.view(STORAGE[field.descriptor]).tolist())
        return field.parse(raw) if self.is_ascii else field.decode(raw)

    def lookup(self, index: int) -> Callable[[Ints], NDArray[Any]]:
        """The values at any places in a flattened column. Numbers stay in the file, and only those are decoded."""
        field = self._fields[index]
        if self.is_ascii or field.descriptor or field.code in "XA":
            return self.stored(index, 0, self.n_rows).ravel().take
        numbers = self.rows(0, self.n_rows)[:, field.offset : field.offset + field.width].view(STORAGE[field.code])
        single, in_row = replace(field, shape=()), math.prod(field.shape)
        return lambda places: single.decode(numbers[np.divmod(places[:, None], in_row)].view(np.uint8))

    def _from_heap(self, field: _StoredColumn, descriptors: list[list[int]]) -> NDArray[Any]:
        hdu, gap = self.hdus[self.number], self.header.get("THEAP", self.n_rows * self.row_size)
        heap = self.source.view(hdu.data_start + gap, hdu.data_size - gap)
        cells = np.empty(len(descriptors), object)
        for row, (count, offset) in enumerate(descriptors):
            raw = heap[None, offset : offset + _byte_count(field.code, count)]
            if raw.size < _byte_count(field.code, count):
                raise ClusterError("a variable-length cell lies beyond the end of the table's heap")
            cells[row] = replace(field, shape=() if field.code == "A" else (count,)).decode(raw)[0]
        return cells.astype(bytes) if field.code == "A" else cells

    @property
    def meta(self) -> Mapping[str, Any]:
        return {**self._inherited_frame(), **self.hdus[self.number].meta()}

    @property
    def record(self) -> Record | None:
        return parse_record(self.header.get(RECORD_CARD))


def _byte_count(code: str, count: int) -> int:
    return -(-count // 8) if code == "X" else count * np.dtype(STORAGE[code]).itemsize
