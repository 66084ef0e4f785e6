"""A table of any format, seen as columns that are read a piece at a time."""

import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats
from cluster_cli.catalog.cells import as_text, joined, nulls_of, parse_numbers
from cluster_cli.catalog.schema import Columns
from cluster_cli.errors import ClusterError
from cluster_cli.kernels.threads import thread_map

Record = Mapping[str, Any]
RECORD_KEY = "cluster_cli"  # Where a table's metadata holds the run's record, as JSON.
ALL_ROWS = slice(None)

_PIECE_CELLS = 1 << 20
_SAMPLE_RUNS, _SAMPLE_RUN = 8, 4096


@dataclass(frozen=True)
class Heading:
    """What a file says of one column."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...] = ()  # Of one cell.
    unit: str = ""
    ucd: str = ""
    description: str = ""
    is_ragged: bool = False  # Each cell is an array of `dtype`, of a length of its own.
    # astropy's `format` and `meta`, which holds any declared `frame` and `equinox`; a VOTable's `null`.
    extras: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @property
    def is_scalar(self) -> bool:
        return not self.shape and not self.is_ragged and self.dtype.kind not in "OV"

    @property
    def type_name(self) -> str:
        """Such as text, float32[7], or int16[*] where the length varies."""
        axes = "*" if self.is_ragged else ",".join(map(str, self.shape))
        return ("text" if self.is_text else self.dtype.name) + (f"[{axes}]" if axes else "")

    @property
    def is_text(self) -> bool:
        return self.dtype.kind in "SU"


class Catalog(ABC):
    format: str
    n_rows: int
    headings: Sequence[Heading]
    number = 1  # What --hdu calls this table,
    title = ""  # as does this.
    notes: tuple[str, ...] = ()
    votable = b""  # The document that holds the table, if it is one.

    @abstractmethod
    def stored(self, index: int, start: int, stop: int) -> NDArray[Any]:
        """Some rows of a column, masked where null. Text may be bytes, and numbers in either byte order."""

    @property
    def meta(self) -> Mapping[str, Any]:
        """Keywords and comments that describe the whole table."""
        return {}

    @property
    def record(self) -> Record | None:
        """How cluster-cli made this table, if it did."""
        return parse_record(self.meta.get(RECORD_KEY))

    def csv_lines(self) -> Iterator[str]:
        """The file's own rows, where they are plain CSV of one line each."""
        return iter(())

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(heading.name for heading in self.headings)

    def index(self, name: str) -> int:
        """The place of a column given by name, in any letter case, or by number from 1."""
        if name in self.names:
            return self.names.index(name)
        alike = [index for index, known in enumerate(self.names) if _folded(known) == _folded(name)]
        if len(alike) == 1:
            return alike[0]
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        from difflib import SequenceMatcher

        nearest = sorted(self.names, key=lambda to: -SequenceMatcher(None, name.lower(), to.lower()).ratio())
        raise ClusterError(f"no column {name!r}; there are {listed(nearest)}")

    def heading(self, name: str) -> Heading:
        return self.headings[self.index(name)]

    def pieces(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, int]]:
        """Runs of rows that take a few megabytes. Fours keep FITS checksum words whole."""
        stop = self.n_rows if stop is None else stop
        size = max(1, _PIECE_CELLS // self._cells_in_row // 4) * 4
        return ((first, min(first + size, stop)) for first in range(start, stop, size))

    @cached_property
    def _cells_in_row(self) -> int:
        return max(1, sum(math.prod(h.shape) * (1 + h.dtype.itemsize // 16) for h in self.headings))

    def scan(self, index: int) -> Iterator[NDArray[Any]]:
        return (self.stored(index, start, stop) for start, stop in self.pieces())

    def column(self, name: str, rows: slice = ALL_ROWS) -> NDArray[Any]:
        """A copy in native byte order, masked where null; text is str."""
        parts = list(map(_native, self.parts(name, rows)))
        return parts[0] if len(parts) == 1 else joined(parts)

    def numbers(self, name: str, rows: slice = ALL_ROWS) -> Floats:
        """NaN where a cell is null or holds no number."""
        heading = self.heading(name)
        if not heading.is_scalar or heading.dtype.kind not in "biufSU":
            raise ClusterError(f"column {heading.name} does not hold one number a row")
        numbers, done = np.empty(len(range(self.n_rows)[rows])), 0
        parts, reading = self.parts(name, rows), Lock()

        @np.errstate(invalid="ignore")  # Signalling NaNs, which some writers use as nulls.
        def convert_next(_: object) -> None:
            nonlocal done
            with reading:  # A reader serves one thread at a time, and is quickest in order.
                if (values := next(parts, None)) is None:  # Another thread has met an error.
                    return
                part, done = numbers[done : done + len(values)], done + len(values)
            part[:] = parse_numbers(np.asarray(as_text(values))) if heading.is_text else np.asarray(values)
            part[nulls_of(values)] = np.nan

        thread_map(convert_next, [*self.pieces(*rows.indices(self.n_rows)[:2])])
        return numbers

    def parts(self, name: str, rows: slice) -> Iterator[NDArray[Any]]:
        """As stored, in one piece or more."""
        index, (start, stop, step) = self.index(name), rows.indices(self.n_rows)
        for first, last in [*self.pieces(start, stop)] or [(0, 0)]:
            yield self.stored(index, first, last)[(start - first) % step :: step]

    @property
    def sample_rows(self) -> list[slice]:
        """The rows by which columns are judged: all of a small table, else a few runs spread over it."""
        if self.n_rows <= _SAMPLE_RUNS * _SAMPLE_RUN:
            return [ALL_ROWS]
        starts = np.linspace(0, self.n_rows - _SAMPLE_RUN, _SAMPLE_RUNS, dtype=int).tolist()
        return [slice(start, start + _SAMPLE_RUN) for start in starts]

    def sample(self, name: str) -> Floats:
        return np.concatenate([self.numbers(name, rows) for rows in self.sample_rows])

    def to_table(self, extra: Columns = ()) -> Any:
        """An astropy Table of every column, with `extra` last."""
        from astropy import table, units

        whole = Labelled(self, extra)
        columns = []
        for heading in whole.headings:
            values = whole.column(heading.name)
            meta = {**heading.extras.get("meta", {}), **({"ucd": heading.ucd} if heading.ucd else {})}
            columns.append(
                (table.MaskedColumn if nulls_of(values).any() else table.Column)(
                    values,
                    heading.name,
                    unit=units.Unit(heading.unit, parse_strict="silent") if heading.unit else None,
                    description=heading.description or None,
                    format=heading.extras.get("format"),
                    meta=meta,
                    copy=False,
                )
            )
        return table.Table(columns, meta=dict(self.meta), copy=False)


class MemoryCatalog(Catalog):
    """Columns that are arrays already, which may be mapped from files."""

    def __init__(
        self,
        format: str,
        headings: Sequence[Heading],
        arrays: Sequence[NDArray[Any]],
        meta: Mapping[str, Any] | None = None,
    ) -> None:
        self.format, self.headings, self._arrays, self._meta = format, headings, arrays, meta or {}
        self.n_rows = len(arrays[0]) if arrays else 0

    @classmethod
    def of(cls, columns: Columns, format: str = "table") -> "MemoryCatalog":
        headings = [Heading(c.name, c.values.dtype, c.values.shape[1:], c.unit, c.ucd, c.description) for c in columns]
        return cls(format, headings, [column.values for column in columns])

    @property
    def meta(self) -> Mapping[str, Any]:
        return self._meta

    def stored(self, index: int, start: int, stop: int) -> NDArray[Any]:
        return self._arrays[index][start:stop]


class Labelled(Catalog):
    """A catalog with new columns after its own, and the record of the run that made them."""

    def __init__(self, base: Catalog, added: Columns, record: Record | None = None) -> None:
        self.base, self.added, self._record = base, MemoryCatalog.of(added), record
        self.format, self.n_rows, self.title = base.format, base.n_rows, base.title
        self.headings = [*base.headings, *self.added.headings]
        if any(len(column.values) != base.n_rows for column in added):
            raise ValueError("an added column differs in length from its catalog")

    @property
    def record(self) -> Record | None:
        return self._record

    @property
    def meta(self) -> Mapping[str, Any]:
        return {**self.base.meta, **({RECORD_KEY: json.dumps(self._record)} if self._record else {})}

    def stored(self, index: int, start: int, stop: int) -> NDArray[Any]:
        own = len(self.base.headings)
        return self.base.stored(index, start, stop) if index < own else self.added.stored(index - own, start, stop)


def _folded(name: str) -> list[str]:
    return on_one_line(name).lower().split()


def on_one_line(name: str) -> str:
    """With a space for each line break or control character but the tab, since few formats can hold them in a name."""
    return re.sub(r"[\0-\x08\n-\x1f\x85\u2028\u2029\ufffe\uffff]+", " ", name)


def _native(values: NDArray[Any]) -> NDArray[Any]:
    return as_text(values) if values.dtype.kind == "S" else values.astype(values.dtype.newbyteorder("="))


def parse_record(text: object) -> Record | None:
    try:
        record = json.loads(str(text))
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def distinct_names(names: Iterable[str]) -> list[str]:
    """A nameless column is called after its number, and a repeated name gets a suffix."""
    taken: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        name = name.strip() or f"col{number}"
        while name in taken:
            name = f"{name}_{number}"
        taken[name] = None
    return list(taken)


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names for a one-line message."""
    shown = ", ".join(" ".join(name.split())[:40] for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def numbered(tables: list[Catalog]) -> list[Catalog]:
    for number, table in enumerate(tables, 1):
        table.number = number
    return tables
