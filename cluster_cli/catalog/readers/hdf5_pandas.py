"""DataFrames in HDF5, in pandas' fixed and table formats.

pandas.read_hdf would unpickle the file's attributes, and so run whatever they hold. Here h5py reads the arrays, and
pickletools, which only lists a pickle's instructions, shows the names and text that pandas keeps in pickles.
"""

import pickletools
import re
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from cluster_cli.catalog.cells import as_text, with_nulls
from cluster_cli.catalog.schema import Column
from cluster_cli.catalog.table import Catalog, MemoryCatalog, distinct_names
from cluster_cli.errors import ClusterError

Named = tuple[str, NDArray[Any]]
Instruction = tuple[str, Any]

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERAL = re.compile(r"(SHORT_)?(BIN)?(UNICODE|STRING|INT|LONG|FLOAT)\d?")


def tables_of_frame(group: Any) -> list[Catalog]:
    """A Series gives no table. The index comes last, unless it only counts the rows."""
    read = {"frame": _fixed, "frame_table": _appendable}.get(attribute(group, "pandas_type"))
    if not read:
        return []
    named, index = read(group)
    named += [(name or "index", values) for name, values in index if name or not _counts_rows(values)]
    names = distinct_names(name for name, _ in named)
    table = MemoryCatalog.of([Column(name, values) for name, (_, values) in zip(names, named, strict=True)], "hdf5")
    table.title = group.name.strip("/")
    return [table]


def as_stored(dataset: Any) -> NDArray[Any]:
    """Read in the file's own type, since h5py cannot convert the bit fields that PyTables makes of booleans."""
    kind, values = dataset.id.get_type(), np.empty(dataset.shape, dataset.dtype)
    if values.dtype.hasobject or kind.get_size() != values.itemsize:
        raise ClusterError(f"{dataset.name} has a type that PyTables does not write")
    dataset.id.read(h5py.h5s.ALL, h5py.h5s.ALL, values, kind)
    return values


def _counts_rows(values: NDArray[Any]) -> bool:
    return values.dtype.kind == "i" and np.array_equal(values, np.arange(len(values)))


def _fixed(group: Any) -> tuple[list[Named], list[Named]]:
    """Columns of one type lie together in a block."""
    if any("shape" in node.attrs for node in group.values()):  # The mark of a stand-in for an empty array.
        return [], []
    columns: dict[str, NDArray[Any]] = {}
    for block in range(group.attrs["nblocks"]):
        names = _labels(group, f"block{block}_items")
        values = _array(group[f"block{block}_values"], ", ".join(names)).reshape(-1, len(names))
        columns |= {name: values[:, place] for place, name in enumerate(names)}
    return [(name, columns[name]) for name in _labels(group, "axis0")], _levels(group, "axis1")


def _labels(group: Any, axis: str) -> list[str]:
    levels = (as_text(values).tolist() for _, values in _levels(group, axis))
    return ["_".join(filter(None, parts)) for parts in zip(*levels, strict=True)]


def _levels(group: Any, axis: str) -> list[Named]:
    def named(key: str) -> Named:
        name = attribute(group[key], "name")
        return "" if name == "N." else name, _array(group[key], "the index")  # N. is None, pickled.

    if axis in group:
        return [named(axis)]
    levels = [named(f"{axis}_level{level}") for level in range(group.attrs[f"{axis}_nlevels"])]
    return [(name, _decoded(group[f"{axis}_label{n}"][()], values)) for n, (name, values) in enumerate(levels)]


def _array(dataset: Any, what: str) -> NDArray[Any]:
    if attribute(dataset, "PSEUDOATOM") == "object":
        cells = _listed(dataset[0].tobytes(), what)
        nulls = np.array([cell is None or cell != cell for cell in cells], bool)
        known = np.array([cell for cell, is_null in zip(cells, nulls, strict=True) if not is_null] or [""])
        return _decoded(np.where(nulls, -1, np.cumsum(~nulls) - 1), known)
    is_bool = dataset.id.get_type().get_class() == h5py.h5t.BITFIELD
    kind = "bool" if is_bool else attribute(dataset, "value_type") or attribute(dataset, "kind")
    return _typed(as_stored(dataset), kind)


def _appendable(group: Any) -> tuple[list[Named], list[Named]]:
    """Each field of the rows is a block of columns, or one column."""
    table = group["table"]
    rows = as_stored(table)
    columns: dict[str, NDArray[Any]] = {}
    for field in table.dtype.names[1:]:
        names = _listed(table.attrs[f"{field}_kind"], "the column names")
        values = _typed(rows[field], attribute(table, f"{field}_dtype")).reshape(len(rows), len(names))
        if attribute(table, f"{field}_meta") == "category":
            categories = group.get(f"meta/{field}/meta/table")
            values = _decoded(values, categories["values"] if categories else np.zeros(1, "S1"))
        elif values.dtype.kind == "S":
            null = attribute(table, f"{field}_nan_rep") or attribute(group, "nan_rep")
            values = with_nulls(values, values == null.encode())
        columns |= {name: values[:, place] for place, name in enumerate(names)}
    order = [name for name in _literals(group.attrs["non_index_axes"]) if isinstance(name, str)]
    order = order if set(order) == set(columns) else list(columns)
    about = _literals(group.attrs["info"])
    name = about[about.index("index_name") + 1] if "index_name" in about else ""
    index = _typed(rows["index"], attribute(table, "index_kind"))
    return [(str(name), columns[name]) for name in order], [(str(name or ""), index)]


def _typed(values: NDArray[Any], kind: str) -> NDArray[Any]:
    """Booleans and times are stored as integers; times with a zone, in UTC."""
    if time := re.match(r"(datetime64|timedelta64)(?:\[(\w+))?", kind):
        return with_nulls(values.astype(f"{time[1]}[{time[2] or 'ns'}]"), values == np.iinfo(np.int64).min)
    return values.astype(bool) if kind == "bool" else values


def _decoded(codes: NDArray[Any], categories: NDArray[Any]) -> NDArray[Any]:
    values = categories[codes]
    values[codes < 0] = np.zeros((), values.dtype)
    return with_nulls(values, codes < 0)


def attribute(node: Any, name: str) -> str:
    value = node.attrs.get(name, "")
    return value.decode() if isinstance(value, bytes) else "" if isinstance(value, h5py.Empty) else str(value)


def _instructions(pickled: bytes) -> list[Instruction]:
    """A pickle's instructions by name, with "literal" for each that only gives a number, a text or a null."""
    memo: dict[int | None, Instruction] = {}
    instructions: list[Instruction] = []
    for code, argument, _ in pickletools.genops(bytes(pickled)):
        if code.name == "MEMOIZE" or code.name.endswith("PUT"):
            memo[len(memo) if argument is None else argument] = instructions[-1]
        elif code.name.endswith("GET"):
            instructions.append(memo[argument])
        elif code.name in _CONSTANTS or _LITERAL.fullmatch(code.name):
            instructions.append(("literal", _CONSTANTS.get(code.name, argument)))
        elif code.name == "STACK_GLOBAL" and instructions[-1] == ("literal", "NA"):  # pandas.NA, after its module.
            instructions[-2:] = [("literal", None)]
        elif code.name not in ("FRAME", "MARK", "APPEND", "APPENDS"):
            instructions.append((code.name, None))
    return instructions


def _literals(pickled: bytes) -> list[Any]:
    return [value for name, value in _instructions(pickled) if name == "literal"]


def _listed(pickled: bytes, what: str) -> list[Any]:
    """The items of a pickled list, or array of objects, all of which must be literals."""
    instructions = _instructions(pickled)
    start = next((n + 1 for n, (name, _) in enumerate(instructions) if name in ("LIST", "EMPTY_LIST")), 0)
    items = [value for name, value in instructions[start:] if name == "literal"]
    rest = [name for name, _ in instructions[start + len(items) :]]
    if not start or rest not in (["STOP"], ["TUPLE", "BUILD", "STOP"]):
        raise ClusterError(f"holds pickled Python objects ({what}), which are never loaded; save it with to_parquet")
    return items
