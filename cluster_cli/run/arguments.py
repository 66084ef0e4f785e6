"""What Python callers pass, in the forms that the command line would give."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from cluster_cli.catalog.readers.npy import tables_of_arrays
from cluster_cli.errors import UsageError

PathLike = str | os.PathLike[str]


def as_text(value: object) -> str | None:
    return None if value is None else str(value)


def as_path(name: PathLike | None) -> Path | None:
    return None if name is None else Path(name)


def as_astropy(source: Any) -> Table:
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
