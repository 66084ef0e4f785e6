"""HDF5: compound datasets, as astropy writes them, groups with a dataset for each column, and pandas' frames."""

from dataclasses import replace
from typing import Any

import h5py
from astropy.io.misc.hdf5 import read_table_hdf5

from cluster_cli.catalog.cells import as_text
from cluster_cli.catalog.readers.astropy_table import from_astropy
from cluster_cli.catalog.readers.hdf5_pandas import as_stored, attribute, tables_of_frame
from cluster_cli.catalog.readers.npy import tables_of_arrays
from cluster_cli.catalog.source import Source
from cluster_cli.catalog.table import Catalog, numbered
from cluster_cli.errors import ClusterError


def read_tables(source: Source) -> list[Catalog]:
    with source.open() as file, h5py.File(file) as root:
        nodes: list[Any] = [root]
        root.visititems(lambda _, node: nodes.append(node))
        datasets = [node for node in nodes if getattr(node, "shape", None)]
        source.check_unpacked(sum(dataset.nbytes for dataset in datasets))
        for dataset in datasets:
            _check_filters(dataset)
        frames = [node for node in nodes if "pandas_type" in node.attrs]
        tables = [table for frame in frames for table in tables_of_frame(frame)]
        in_frames = tuple(f"{frame.name.rstrip('/')}/" for frame in frames)
        groups: dict[str, dict[str, Any]] = {}
        for dataset in datasets:
            group, _, name = dataset.name.rpartition("/")
            if dataset.name.startswith(in_frames) or name.endswith("__table_column_meta__"):
                continue
            if attribute(dataset, "CLASS") == "TABLE" and "PYTABLES_FORMAT_VERSION" in root.attrs:
                tables += tables_of_arrays({name: as_stored(dataset)}, "hdf5", group)
            elif dataset.dtype.names:
                tables.append(_compound_table(root, dataset))
            else:
                groups.setdefault(group.strip("/"), {})[name] = dataset
        for group, members in groups.items():
            tables += _tables_of_group(group, members)
    return numbered(tables)


def _check_filters(dataset: Any) -> None:
    """HDF5's own error speaks only of a missing folder of plugins."""
    settings = dataset.id.get_create_plist()
    for code, _, _, name in map(settings.get_filter, range(settings.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise ClusterError(f"is compressed with {name.decode() or code}, which h5py lacks; save it with zlib")


def _compound_table(root: Any, dataset: Any) -> Catalog:
    table = read_table_hdf5(root, dataset.name)
    for name in set(dataset.dtype.names) & set(table.colnames):
        if dataset.dtype[name].hasobject and h5py.check_string_dtype(dataset.dtype[name]):
            table[name] = as_text(table[name].value.astype(bytes))
    catalog = from_astropy(table, "hdf5")
    catalog.title = dataset.name.strip("/")
    return catalog


def _tables_of_group(group: str, datasets: dict[str, Any]) -> list[Catalog]:
    arrays = {
        name: as_text(dataset[()].astype(bytes)) if h5py.check_string_dtype(dataset.dtype) else dataset[()]
        for name, dataset in datasets.items()
    }
    tables = tables_of_arrays(arrays, "hdf5", group)
    for table in tables:
        table.headings = [replace(h, unit=_unit(datasets[h.name])) if h.name in datasets else h for h in table.headings]
    return tables


def _unit(dataset: Any) -> str:
    unit = next((value for key, value in dataset.attrs.items() if key.lower() in ("unit", "units")), "")
    return unit.decode() if isinstance(unit, bytes) else str(unit)
