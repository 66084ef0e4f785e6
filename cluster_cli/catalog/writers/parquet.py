"""Parquet, with units where both astropy and Arrow's users look for them."""

import math
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cluster_cli.catalog.cells import as_text, joined, nulls_of
from cluster_cli.catalog.readers.arrow import from_numbers
from cluster_cli.catalog.readers.parquet import ASTROPY_KEY, ParquetCatalog
from cluster_cli.catalog.table import RECORD_KEY, Catalog, Labelled
from cluster_cli.catalog.writers.values import filled, nested_obstacle
from cluster_cli.catalog.writers.yaml_header import described

_GROUP_BYTES = 1 << 26
_STALE_KEYS = (b"IVOA.VOTable-Parquet",)  # Lists the columns, and must match them to be valid.


def obstacle(catalog: Catalog, index: int) -> str:
    heading = catalog.headings[index]
    if isinstance(catalog, ParquetCatalog):
        return ""
    if 0 in heading.shape:
        return "vectors of no length"
    return "complex numbers" if heading.dtype.kind == "c" else nested_obstacle(heading)


def write(table: Labelled, file: BinaryIO) -> None:
    kept = table.base if isinstance(table.base, ParquetCatalog) else None
    fields = [field.with_name(name) for field, name in zip(kept.schema, kept.names, strict=True)] if kept else []
    n_kept = len(fields)
    fields += [_field(table, index) for index in range(n_kept, len(table.names))]
    schema = pa.schema(fields, _metadata(table, kept))
    # Dictionaries of measured values only cost time.
    repetitive = [heading.name for heading in table.headings if heading.dtype.kind != "f"]
    with pq.ParquetWriter(file, schema, use_dictionary=repetitive) as writer:
        group, size = [], 0
        for start, stop in table.pieces():
            arrays = [kept.arrow(index, start, stop) for index in range(n_kept)] if kept else []
            arrays += [_to_arrow(table.stored(i, start, stop), fields[i].type) for i in range(n_kept, len(fields))]
            group.append(pa.Table.from_arrays(arrays, schema=schema))
            size += group[-1].nbytes
            if size > _GROUP_BYTES or stop == table.n_rows:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0


def _metadata(table: Labelled, kept: ParquetCatalog | None) -> dict[bytes, bytes]:
    inherited = (kept.schema.metadata or {}) if kept else {}
    metadata = {key: value for key, value in inherited.items() if not key.startswith(_STALE_KEYS)}
    metadata[ASTROPY_KEY] = "\n".join(described(table)).encode()
    if RECORD_KEY in table.meta:
        metadata[RECORD_KEY.encode()] = table.meta[RECORD_KEY].encode()
    for index, heading in enumerate(table.headings):
        if heading.is_text:  # astropy cuts text to this width.
            cells = (joined(piece.tolist()) if heading.is_ragged else piece for piece in table.scan(index))
            widths = (_width(piece, keeps_nulls=bool(kept)) for piece in cells)
            metadata[f"table::len::{heading.name}".encode()] = b"%d" % max([1, *widths])
    return metadata


def _width(text: NDArray[Any], keeps_nulls: bool) -> int:
    """astropy spells a null as None, which must not be cut to N or No."""
    least = len("None") if keeps_nulls and nulls_of(text).any() else 1
    return int(np.strings.str_len(np.asarray(text)).max(initial=least))


def _field(table: Catalog, index: int) -> Any:
    heading = table.headings[index]
    kind = pa.string() if heading.is_text else pa.from_numpy_dtype(heading.dtype.newbyteorder("="))
    if not heading.is_scalar:
        kind = pa.list_(kind, -1 if heading.is_ragged else math.prod(heading.shape))
    about = {"unit": heading.unit, "ucd": heading.ucd, "description": heading.description}
    about["shape"] = ",".join(map(str, heading.shape)) if len(heading.shape) > 1 else ""
    return pa.field(heading.name, kind, metadata={key: text for key, text in about.items() if text})


def _to_arrow(values: NDArray[Any], kind: Any) -> Any:
    if pa.types.is_fixed_size_list(kind):
        return pa.FixedSizeListArray.from_arrays(_to_arrow(values.ravel(), kind.value_type), kind.list_size)
    if pa.types.is_list(kind):
        offsets = np.cumsum([0, *map(len, values)], dtype=np.int32)
        return pa.ListArray.from_arrays(offsets, _to_arrow(joined(values.tolist()), kind.value_type))
    if values.dtype.kind in "SU":  # Blank text is empty, since astropy reads a null as the word None.
        return pa.array(as_text(filled(values.astype(values.dtype.newbyteorder("=")))), kind)
    plain, nulls = np.asarray(values), nulls_of(values)
    plain = plain.astype(plain.dtype.newbyteorder("="), "C")
    if plain.dtype.kind in "iuf" and not nulls.any():
        return from_numbers(plain)
    return pa.array(plain, kind, mask=np.ascontiguousarray(nulls) if nulls.any() else None)
