"""Arrow's arrays from and to NumPy's. Its own converters would import pandas, which takes longer than a small run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cluster_cli.catalog.cells import with_nulls
from cluster_cli.catalog.table import Catalog, Heading

TEXT = pa.large_string()


class ArrowCatalog(Catalog):
    """Columns in chunks, as they were parsed: text takes no more room than in the file."""

    def __init__(
        self,
        format: str,
        headings: Sequence[Heading],
        columns: Sequence[Any],
        meta: Mapping[str, Any],
        notes: tuple[str, ...] = (),
    ) -> None:
        self.format, self._columns, self._meta, self.notes = format, columns, meta, notes
        self.n_rows = len(columns[0]) if columns else 0
        self.headings = [replace(h, dtype=self.stored(index, 0, 0).dtype) for index, h in enumerate(headings)]

    @property
    def meta(self) -> Mapping[str, Any]:
        return self._meta

    def stored(self, index: int, start: int, stop: int) -> NDArray[Any]:
        return to_numpy(pa.concat_arrays(self._columns[index][start:stop].chunks))


def text_array(cells: Iterable[bytes]) -> Any:
    cells = list(cells)
    ends = np.cumsum([0, *map(len, cells)], dtype=np.int64)
    return pa.Array.from_buffers(TEXT, len(cells), [None, pa.py_buffer(ends), pa.py_buffer(b"".join(cells))])


def from_numbers(values: NDArray[Any]) -> Any:
    """They must be contiguous and in native byte order."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def is_flat_list(kind: Any) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    return bool(is_list and not pa.types.is_nested(kind.value_type))


def to_numpy(array: Any) -> NDArray[Any]:
    """Nulls become a mask, so that integers stay exact. Decimals become text, for the same reason."""
    kind, types = array.type, pa.types
    if types.is_dictionary(kind):
        return to_numpy(array.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType):
        return to_numpy(_uuid_text(array.storage) if kind.extension_name == "arrow.uuid" else array.storage)
    if types.is_fixed_size_list(kind):
        flat = to_numpy(array.values.slice(array.offset * kind.list_size, len(array) * kind.list_size))
        return flat.reshape(len(array), kind.list_size, *flat.shape[1:])
    if is_flat_list(kind):
        flat, ends = to_numpy(array.flatten()), np.cumsum(to_numpy(array.value_lengths().fill_null(0)))
        return np.fromiter(np.split(flat, ends)[:-1], object, len(array))
    if types.is_nested(kind):
        return np.fromiter(array.to_pylist(), object, len(array))
    if types.is_boolean(kind):
        return to_numpy(array.cast(pa.uint8())).view(bool)
    nulls = to_numpy(array.is_null()) if array.null_count else np.asarray(False)
    values: NDArray[Any]
    if types.is_integer(kind) or types.is_floating(kind):
        values = np.from_dlpack(pa.Array.from_buffers(kind, len(array), [None, array.buffers()[1]], 0, array.offset))
        if array.null_count:
            values = np.where(nulls, np.nan if types.is_floating(kind) else 0, values)
    elif types.is_timestamp(kind) or types.is_date(kind):
        values = array.to_numpy(zero_copy_only=False)
    elif "binary" in str(kind):
        values = np.array([cell or b"" for cell in array.to_pylist()], bytes)
    else:
        values = _unicode(array.cast(TEXT))
    return with_nulls(values, nulls)


def _uuid_text(storage: Any) -> Any:
    from uuid import UUID

    return pa.array([cell and str(UUID(bytes=cell)) for cell in storage.to_pylist()], TEXT)


def _unicode(text: Any) -> NDArray[np.str_]:
    """NumPy's text is UTF-32, padded with NULs."""
    if text.null_count == len(text):
        return np.zeros(len(text), "U1")
    import pyarrow.compute as pc  # A Parquet file of numbers is read without it.

    width = max(1, pc.max(pc.utf8_length(text)).as_py())
    padded = pc.utf8_rpad(text.fill_null(text_array([b""])[0]), width, "\0")
    return np.frombuffer(str(padded.buffers()[2], "utf-8").encode("utf-32-le"), f"<U{width}", len(text))
