"""Writing a labelled catalog, or a table of our own, in any output format."""

import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.catalog.table import Catalog, Labelled, MemoryCatalog, Record, listed
from cluster_cli.errors import ClusterError


def check_writable(catalog: Catalog, format: str) -> None:
    """Raise, before the work starts, if the format would lose a column of the catalog."""
    if obstacles := _obstacles(catalog, format):
        kinds = " or ".join(dict.fromkeys(obstacles.values()))
        own = [catalog.format] if catalog.format in ("fits", "parquet") else []
        able = (other for other in (*own, "ecsv", "parquet", "fits") if not _obstacles(catalog, other))
        advice = next((f"use --format {other}" for other in able), "no format holds all of these columns")
        raise ClusterError(f"{format} cannot hold {kinds} ({listed([*obstacles], 4)}); {advice}")


def _obstacles(catalog: Catalog, format: str) -> dict[str, str]:
    return {
        heading.name: obstacle
        for index, heading in enumerate(catalog.headings)
        if (obstacle := _writer(format).obstacle(catalog, index) or _bytes_obstacle(catalog, index, format))
    }


def _bytes_obstacle(catalog: Catalog, index: int, format: str) -> str:
    """Parquet's binary columns are mostly text, which is all that the other formats can make of them."""
    if format == "parquet" or catalog.format != "parquet":
        return ""
    from cluster_cli.catalog.readers.parquet import ParquetCatalog

    return "raw bytes" if isinstance(catalog, ParquetCatalog) and catalog.holds_raw_bytes(index) else ""


def free_names(catalog: Catalog, columns: Columns) -> list[Column]:
    """The columns, with a suffix on each name that the catalog has in any letter case: ID_CLUSTER_2."""
    taken = {name.lower() for name in catalog.names}
    clashing = [column.name for column in columns if column.name.lower() in taken]
    taken |= {column.name.lower() for column in columns}
    number = 2
    while any(f"{name}_{number}".lower() in taken for name in clashing):
        number += 1
    return [replace(c, name=f"{c.name}_{number}") if c.name in clashing else c for c in columns]


def write_labelled(catalog: Catalog, columns: Columns, path: Path, format: str, record: Record | None) -> None:
    """The catalog with `columns` after its own, a piece at a time; gzipped if the name ends in .gz."""
    table, write = Labelled(catalog, columns, record), _writer(format).write
    with path.open("wb") as file:
        if path.suffix.lower() != ".gz":
            write(table, file)
            return
        from gzip import GzipFile
        from tempfile import TemporaryFile

        # Writers seek, which gzip cannot. With no name or time in its header, reruns are identical.
        with TemporaryFile(dir=path.parent) as plain, GzipFile("", "wb", 6, file, mtime=0) as packed:
            write(table, plain)
            plain.seek(0)
            shutil.copyfileobj(plain, packed)


def write_table(columns: Columns, path: Path, format: str, record: Record | None) -> None:
    write_labelled(MemoryCatalog.of(columns), (), path, format, record)


def as_table(columns: Columns, record: Record | None) -> Any:
    """An astropy Table, as reading the written file would give."""
    return Labelled(MemoryCatalog.of(columns), (), record).to_table()


def _writer(format: str) -> ModuleType:
    """Each has `write(table, file)`, and `obstacle(catalog, index)`, which names what it cannot hold."""
    return import_module(f"cluster_cli.catalog.writers.{format}")
