"""Parquet files, and folders of them such as HATS catalogs, read a row group and a column at a time."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cluster_cli.catalog.cells import nulls_of, with_nulls
from cluster_cli.catalog.formats import EXTENSIONS
from cluster_cli.catalog.readers.arrow import is_flat_list, to_numpy
from cluster_cli.catalog.readers.yaml_header import described_heading, parse_header
from cluster_cli.catalog.source import Source
from cluster_cli.catalog.table import RECORD_KEY, Catalog, Heading, distinct_names
from cluster_cli.errors import ClusterError

ASTROPY_KEY = b"table_meta_yaml"


def read_tables(source: Source) -> list[Catalog]:
    content = source.content if isinstance(source.content, Path) else source.head()
    return [ParquetCatalog(_files_in(content) if isinstance(content, Path) and content.is_dir() else [content])]


def _files_in(folder: Path) -> list[Path]:
    """In the order of their numbers. Of a HATS collection, only the main catalog, without its margins."""
    if (collection := folder / "collection.properties").exists() and (
        primary := re.search(r"hats_primary_table_url\s*=\s*(\S+)", collection.read_text())
    ):
        folder /= Path(primary[1]).name
    files = [path for path in folder.rglob("[!._]*") if path.suffix in EXTENSIONS["parquet"] and path.is_file()]
    files = [path for path in files if "Npix=" in str(path.relative_to(folder))] or files
    if not files:
        raise ClusterError("a folder with no Parquet files; name the catalogs in it, as in FOLDER/*.fits")
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(20), str(path)))


class ParquetCatalog(Catalog):
    format = "parquet"

    def __init__(self, files: Sequence[Path | bytes]) -> None:
        self._groups: list[tuple[Path | bytes, Any, int]] = []
        self._last_read: dict[int, tuple[int, Any]] = {}  # By column: pieces are smaller than row groups.
        for number, content in enumerate(files):
            with _open(content) as file:
                if not number:
                    self.schema = file.schema_arrow
                elif not file.schema_arrow.equals(self.schema):
                    raise ClusterError(f"{content!s} has other columns than {files[0]!s}")
                self._groups += [(content, file.metadata, group) for group in range(file.num_row_groups)]
        self._starts = [0, *accumulate(footer.row_group(group).num_rows for _, footer, group in self._groups)]
        self.n_rows = self._starts[-1]
        metadata = self.schema.metadata or {}
        header = parse_header(metadata[ASTROPY_KEY].decode()) if ASTROPY_KEY in metadata else {}
        self._meta = dict(header.get("meta", {}))
        if RECORD_KEY.encode() in metadata:
            self._meta[RECORD_KEY] = metadata[RECORD_KEY.encode()].decode()
        described = {entry["name"]: entry for entry in header.get("datatype", [])}
        self.headings = [
            _heading(name, field, described.get(field.name, {}))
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
        (content, footer, group), name = self._groups[place], self.schema.field(index).name
        try:
            with _open(content, footer) as file:
                column = file.read_row_group(group, [name], use_threads=False).column(name)
        except (OSError, KeyError, pa.ArrowException) as error:
            raise ClusterError(f"cannot read column {name}: {str(error).splitlines()[0]}") from error
        self._last_read[index] = place, column
        return column

    def stored(self, index: int, start: int, stop: int) -> NDArray[Any]:
        values = to_numpy(self.arrow(index, start, stop).combine_chunks())
        values = values.reshape(stop - start, *self.headings[index].shape)
        mask = f"{self.names[index]}.mask"  # How astropy stores a masked column.
        if mask in self.names and not nulls_of(values).any():
            return with_nulls(values, self.stored(self.names.index(mask), start, stop).astype(bool))
        return values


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
