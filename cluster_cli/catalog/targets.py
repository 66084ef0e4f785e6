"""Places where clusters are known to be: one that was typed, or a list in any format."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.catalog.cells import nulls_of, parse_angles, parse_number
from cluster_cli.catalog.cluster_lists import of_clusters
from cluster_cli.catalog.positions import read_positions
from cluster_cli.catalog.reading import open_catalog
from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.table import Catalog, Heading, listed
from cluster_cli.errors import ClusterError, UsageError

_LEAST_Z, _MOST_Z = -0.01, 20.0


@dataclass(frozen=True)
class Targets:
    """ICRS degrees. What a target lacks is NaN."""

    ra: Floats
    dec: Floats
    z: Floats
    z_err: Floats
    columns: Columns = ()  # of the list
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.ra)

    @classmethod
    def at(cls, text: str) -> "Targets":
        """From RA,DEC or RA,DEC,Z. A sexagesimal RA is in hours."""
        words = [word.strip() for word in text.split(",")]
        if len(words) not in (2, 3):
            raise UsageError(f"--at is RA,DEC or RA,DEC,Z, as in 229.19,7.02 or 15:16:45,+07:01:17,0.035; not {text!r}")
        ra, dec = (parse_angles(np.array([word]), 1, unit) for word, unit in zip(words, (15, 1), strict=False))
        z = np.array([parse_number(words[2]) if words[2:] else np.nan])
        if not -180 <= ra[0] <= 360:
            raise UsageError(f"--at has {words[0]!r} for RA, which is neither degrees nor hours:minutes:seconds")
        if not abs(dec[0]) <= 90:
            raise UsageError(f"--at has {words[1]!r} for Dec, which is no angle from -90 to 90 degrees")
        if words[2:] and not _LEAST_Z < z[0] < _MOST_Z:
            raise UsageError(f"--at has {words[2]!r} for Z, which is no redshift; divide km/s by the speed of light")
        return cls(ra % 360, dec, z, np.full(1, np.nan))

    @classmethod
    def read(cls, source: Any) -> "Targets":
        """From a path or an astropy Table, whose columns are found as a catalog's are."""
        is_path = isinstance(source, str | os.PathLike)
        if not (is_path or hasattr(source, "colnames")):
            raise UsageError(f"targets is a path or an astropy Table, not {type(source).__name__}")
        try:
            catalog = open_catalog(Path(source) if is_path else source, Selection())
            read = read_positions(catalog, of_clusters(catalog, Selection()), need_redshifts=False)
        except ClusterError as error:
            raise ClusterError(f"--targets {source if is_path else 'table'}: {_unadvised(str(error))}") from None
        z, z_err = (read.columns.get(name, np.full(catalog.n_rows, np.nan)) for name in ("z", "z_err"))
        names = ", ".join(str(read.chosen[role]) for role in ("ra", "dec", "z", "cz") if role in read.chosen)
        notes = [f"placed by {names}{', with no redshift' * ('z' not in read.columns)}.", *map(_unadvised, read.notes)]
        if arrays := [heading.name for heading in catalog.headings if not heading.is_scalar]:
            notes.append(f"columns of arrays ({listed(arrays)}) are not carried; join them by TARGET.")
        columns = [_carried(catalog, heading) for heading in catalog.headings if heading.is_scalar]
        return cls(read.ra, read.dec, z, z_err, columns, tuple(f"Targets: {note}" for note in notes))


def _unadvised(message: str) -> str:
    """The options that name columns are the galaxies', so a list's must be renamed."""
    cause, _, advice = message.rpartition(";")
    if not cause or "--" not in advice:
        return message
    return cause if "--hdu" in advice else f"{cause}; call the columns to use RA, DEC and Z"


def _carried(catalog: Catalog, heading: Heading) -> Column:
    """With no UCD, so that no reader takes the list's position for the cluster's."""
    values = catalog.column(heading.name)
    if (nulls := nulls_of(values)).any():
        # Our tables have no masks. A blank is NaN, or else empty text, which keeps every digit of a long id.
        values = np.asarray(values)
        is_exact = values.dtype.kind in "bf" or (values.dtype.kind in "iu" and np.all(abs(values[~nulls]) < 2**53))
        values = np.where(nulls, np.nan, values) if is_exact else np.where(nulls, "", values.astype(str))
    return Column(heading.name, values, heading.unit, description=heading.description)
