"""Where a catalog lies and what its redshifts cover, gathered a piece at a time."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.catalog.positions import PositionColumns, unusable_notes
from cluster_cli.catalog.table import Catalog


@dataclass(frozen=True)
class Overview:
    n_usable: int
    n_excluded: int
    n_redshifts: int
    ra_range: tuple[float, float] | None  # Degrees, eastwards: the first is the larger across RA 0.
    dec_range: tuple[float, float] | None
    z_range: tuple[float, float] | None
    notes: tuple[str, ...]

    @property
    def extent(self) -> tuple[float, float] | None:
        """Degrees on the sky: east to west at the middle declination, and south to north."""
        if not (self.ra_range and self.dec_range):
            return None
        (west, east), (south, north) = self.ra_range, self.dec_range
        return float((east - west) % 360 * np.cos(np.radians((south + north) / 2))), north - south


def overview(catalog: Catalog, columns: PositionColumns) -> Overview:
    lowest, highest = np.full(361, np.inf), np.full(361, -np.inf)  # The RAs in each whole degree.
    decs: list[float] = []
    redshifts: list[float] = []
    unusable: Counter[str] = Counter()
    n_redshifts = n_excluded = 0
    for start, stop in catalog.pieces():
        positions = columns.read(catalog, slice(start, stop))
        ra = positions.ra[positions.usable]
        np.minimum.at(lowest, ra.astype(np.intp), ra)
        np.maximum.at(highest, ra.astype(np.intp), ra)
        decs += _range(positions.dec[positions.usable]) or ()
        unusable.update(positions.unusable)
        n_excluded += positions.n_excluded
        if (z := positions.columns.get("z")) is not None:
            z = z[positions.usable & np.isfinite(z)]
            redshifts += _range(z) or ()
            n_redshifts += len(z)
    return Overview(
        catalog.n_rows - unusable.total() - n_excluded,
        n_excluded,
        n_redshifts,
        _shortest_arc(lowest[np.isfinite(lowest)], highest[np.isfinite(highest)]),
        _range(np.array(decs)),
        _range(np.array(redshifts)),
        columns.notes + unusable_notes(unusable),
    )


def _range(values: Floats) -> tuple[float, float] | None:
    return (float(values.min()), float(values.max())) if len(values) else None


def _shortest_arc(lowest: Floats, highest: Floats) -> tuple[float, float] | None:
    """What is left of the circle without the widest gap between these runs of RA, if any is wide."""
    if not len(lowest):
        return None
    gaps = (lowest - np.roll(highest, 1)) % 360
    first = int(gaps.argmax()) if gaps.max() > 45 else 0
    return float(lowest[first]), float(highest[first - 1])
