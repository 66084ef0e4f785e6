"""Parquet files, and folders of them such as HATS catalogs, read a row group and a column at a time."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cluster_cli.catalog.cells import nulls_of, with_nulls
from cluster_cli.catalog.readers.arrow import is_flat_list, to_numpy
from cluster_cli.catalog.readers.column_frames import serialized_frames, with_frame
from cluster_cli.catalog.readers.yaml_header import described_heading, parse_header
from cluster_cli.catalog.source import Source
from cluster_cli.catalog.table import RECORD_KEY, Catalog, Heading, distinct_names
from cluster_cli.errors import ClusterError

ASTROPY_KEY = b"table_meta_yaml"


@dataclass(frozen=True)
class ParquetPart:
    """One file, and the values that its path gives to every row (field=3/)."""

    content: Path | bytes
    footer: Any
    schema: Any
    keys: Mapping[str, Any]

    @classmethod
    def of(cls, content: Path | bytes, keys: Mapping[str, Any]) -> "ParquetPart":
        with _open(content) as file:
            return cls(content, file.metadata, file.schema_arrow, keys)

    def column(self, group: int, name: str, kind: Any) -> Any:
        """Of one row group, in the type that the whole catalog has."""
        if name not in self.schema.names:
            count = self.footer.row_group(group).num_rows
            return pa.chunked_array([pa.repeat(pa.scalar(self.keys.get(name), kind), count)])
        with _open(self.content, self.footer) as file:
            column = file.read_row_group(group, [name], use_threads=False).column(name)
        if column.type == kind:
            return column
        return (
            pa.chunked_array([pa.nulls(len(column), kind)]) if column.null_count == len(column) else column.cast(kind)
        )


def read_tables(source: Source) -> list[Catalog]:
    content = source.content if isinstance(source.content, Path) else source.head()
    if isinstance(content, Path) and content.is_dir():
        from cluster_cli.catalog.readers.parquet_folder import read_folder

        return [read_folder(content)]
    part = ParquetPart.of(content, {})
    return [ParquetCatalog([part], part.schema, {})]


class ParquetCatalog(Catalog):
    format = "parquet"

    def __init__(self, parts: Sequence[ParquetPart], schema: Any, keywords: Mapping[str, str]) -> None:
        self.schema = schema
        self._groups = [(part, group) for part in parts for group in range(part.footer.num_row_groups)]
        self._last_read: dict[int, tuple[int, Any]] = {}  # By column: pieces are smaller than row groups.
        self._starts = [0, *accumulate(part.footer.row_group(group).num_rows for part, group in self._groups)]
        self.n_rows = self._starts[-1]
        metadata = self.schema.metadata or {}
        header = parse_header(metadata[ASTROPY_KEY].decode()) if ASTROPY_KEY in metadata else {}
        self._meta = {**header.get("meta", {}), **keywords}
        if RECORD_KEY.encode() in metadata:
            self._meta[RECORD_KEY] = metadata[RECORD_KEY.encode()].decode()
        described = {entry["name"]: entry for entry in header.get("datatype", [])}
        frames = serialized_frames(self._meta)
        self.headings = [
            with_frame(_heading(name, field, described.get(field.name, {})), frames.get(name))
            for name, field in zip(distinct_names(self.schema.names), self.schema, strict=True)
        ]

    @property
    def meta(self) -> Mapping[str, Any]:
        return self._meta

    def arrow(self, index: int, start: int, stop: int) -> Any:
        """Some rows of a column, as the file has them."""
        return pa.chunked_array(list(self._chunks(index, start, stop)), self.schema.field(index).type)

    def _chunks(self, index: int, start: int, stop: int) -> Iterator[Any]:
        while start < stop:
            place = bisect_right(self._starts, start) - 1
            count = min(stop, self._starts[place + 1]) - start
            yield from self._column_of_group(index, place).slice(start - self._starts[place], count).chunks
            start += count

    def _column_of_group(self, index: int, place: int) -> Any:
        if (last := self._last_read.get(index)) and last[0] == place:
            return last[1]
        (part, group), field = self._groups[place], self.schema.field(index)
        try:
            column = part.column(group, field.name, field.type)
        except (OSError, KeyError, pa.ArrowException) as error:
            raise ClusterError(f"cannot read column {field.name}: {str(error).splitlines()[0]}") from error
        self._last_read[index] = place, column
        return column

    def stored(self, index: int, start: int, stop: int) -> NDArray[Any]:
        values = to_numpy(self.arrow(index, start, stop).combine_chunks())
        values = values.reshape(stop - start, *self.headings[index].shape)
        mask = f"{self.names[index]}.mask"  # How astropy stores a masked column.
        if mask in self.names and not nulls_of(values).any():
            return with_nulls(values, np.asarray(self.stored(self.names.index(mask), start, stop), bool))
        return values

    def holds_raw_bytes(self, index: int) -> bool:
        """Whether a binary column is anything but text."""
        if self.headings[index].dtype.kind != "S" or not self.headings[index].is_scalar:
            return False
        try:
            for start, stop in self.pieces():
                self.arrow(index, start, stop).cast(pa.large_string())
        except pa.ArrowInvalid:
            return True
        return False


def _open(content: Path | bytes, footer: Any = None) -> Any:
    return pq.ParquetFile(pa.BufferReader(content) if isinstance(content, bytes) else content, metadata=footer)


def _heading(name: str, field: Any, described: dict[str, Any]) -> Heading:
    """Units stand in astropy's description of the table, or in the field's own metadata."""
    own = {key.decode(errors="replace"): text.decode(errors="replace") for key, text in (field.metadata or {}).items()}
    is_ragged = is_flat_list(field.type)
    nothing = to_numpy(pa.nulls(0, field.type.value_type if is_ragged else field.type))
    shape = tuple(map(int, re.findall(r"\d+", own.get("shape", ""))))  # Arrow's lists are flat.
    shape = shape if shape and (math.prod(shape),) == nothing.shape[1:] else nothing.shape[1:]
    about = {key: own.get(key) for key in ("unit", "description")}
    heading = described_heading({**about, **described, "name": name}, nothing.dtype)
    return replace(heading, shape=shape, ucd=heading.ucd or own.get("ucd", ""), is_ragged=is_ragged)
