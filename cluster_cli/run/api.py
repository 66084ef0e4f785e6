"""The Python entry point: what a command would write, as astropy tables."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike, NDArray

from cluster_cli.run.analysis import Job, analyse
from cluster_cli.catalog.changes import watching
from cluster_cli.catalog.readers.npy import tables_of_arrays
from cluster_cli.catalog.reading import open_catalog
from cluster_cli.catalog.selection import FRAMES, Selection
from cluster_cli.catalog.writing import as_table
from cluster_cli.errors import UsageError
from cluster_cli.kernels.threads import MAX_THREADS, using_threads
from cluster_cli.methods.base import Method
from cluster_cli.methods.checks import require_between, require_choice
from cluster_cli.sky.cosmology import DEFAULT_COSMOLOGY, Cosmology


class DataFrame(Protocol):
    """pandas's, which is no dependency."""

    @property
    def iloc(self) -> Any: ...


@dataclass(frozen=True)
class Result:
    catalog: Table  # the input with the new columns last
    summary: Table
    tables: Mapping[str, Table]  # side tables, such as "bic", "gap" and "edges"
    label_column: str
    parameters: Mapping[str, Any]  # as resolved
    statistics: Mapping[str, Any]
    notes: tuple[str, ...]


def cluster(
    source: "str | os.PathLike[str] | Table | Mapping[str, ArrayLike] | NDArray[Any] | DataFrame",
    method: Method,
    *,
    ra: str | None = None,
    dec: str | None = None,
    angle_unit: str | None = None,
    frame: str | None = None,
    z: str | None = None,
    cz: str | None = None,
    z_err: str | float | None = None,
    z_phot: str | None = None,
    z_phot_err: str | float | None = None,
    hdu: str | int | None = None,
    use_z: bool = False,
    columns: Sequence[str] = (),
    scale: str = "none",
    cosmology: str = DEFAULT_COSMOLOGY,
    seed: int = 0,
    threads: int | None = None,
) -> Result:
    """Run `method` on a file or a table, which is left unchanged. The keywords are the commands' options."""
    require_between("threads", threads, 1, MAX_THREADS)
    require_choice("frame", frame or "icrs", FRAMES)
    error, phot_error, table = (None if value is None else str(value) for value in (z_err, z_phot_err, hdu))
    selection = Selection(ra, dec, z, cz, error, table, tuple(columns), z_phot, phot_error, angle_unit, frame)
    job = Job(method, selection=selection, use_z=use_z, scale=scale, cosmology=Cosmology(cosmology), seed=seed)
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    with using_threads(threads), watching(path) as require_unchanged:
        catalog = open_catalog(path or _as_astropy(source), selection)
        analysis = analyse(catalog, job, path.name if path else "-")
        require_unchanged()  # To read the mapped pages of a file that has shrunk would kill the process.
        labelled = catalog.to_table(analysis.added)
        require_unchanged()
    record = analysis.record
    return Result(
        labelled,
        as_table(analysis.summary, record),
        {name: as_table(side_table, record) for name, side_table in analysis.tables.items()},
        record["label_column"],
        record["parameters"],
        analysis.clustering.statistics,
        analysis.notes,
    )


def _as_astropy(source: Any) -> Table:
    """Arrays are named as those of an NPY file are."""
    if isinstance(source, Table):
        return source
    if isinstance(source, np.ndarray):
        if not (source.dtype.names or source.ndim == 2) or not (tables := tables_of_arrays({"": source}, "table")):
            raise UsageError(f"an array of shape {source.shape} is no table; give it a row for each galaxy")
        table = tables[0]
        return Table({name: table.stored(index, 0, table.n_rows) for index, name in enumerate(table.names)}, copy=False)
    if hasattr(source, "iloc"):
        return Table.from_pandas(source)
    if not isinstance(source, Mapping):
        raise UsageError(f"a catalog is a path, a Table, a DataFrame, an array or a dict, not {type(source).__name__}")
    try:
        return Table(dict(source), copy=False)
    except (TypeError, ValueError) as error:
        raise UsageError(f"the dict's values are no columns: {error}") from None
