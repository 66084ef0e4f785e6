"""The galaxies near a place, on the sky and in redshift."""

import numpy as np

from cluster_cli.arrays import Floats, Ints, row_type, runs
from cluster_cli.sky.field import SkyField

_BAND_SPACINGS = 4  # a band's width, in mean distances between galaxies
_TRIED_AT_ONCE = 1 << 17


class Cylinders:
    """A field with redshifts, in bands and in order along each, so that a cylinder costs only the box around it."""

    def __init__(self, field: SkyField) -> None:
        assert field.z is not None
        low, high = np.array([(axis.min(), axis.max()) for axis in field.points.T]).T
        self.field, self._z, self._axes = field, field.z, np.argsort(high - low)[-2:]
        self._low, self._size = low[self._axes], (high - low)[self._axes]
        self._width = _BAND_SPACINGS * float(self._size.max()) / len(field.z) ** 0.5 or 1.0
        across, along = (field.points[:, axis] for axis in self._axes)
        self._places = self._place(self._band(across), along)
        self._rows = np.argsort(self._places).astype(row_type(len(along)))
        self._places.sort()

    def around(self, centres: Floats, degrees: Floats, z: Floats, half_lengths: Floats) -> tuple[Ints, Ints]:
        """The rows in one after another, by rising redshift, and how many each has. `centres` are unit vectors."""
        projection = self.field.projection
        middles, radii = projection.project(centres), np.array([projection.distance(angle) for angle in degrees])
        owners, starts, lengths = self._stretches(middles, np.nan_to_num(radii))

        def inside(some: Ints) -> Ints:
            rows, owner = self._rows[runs(starts[some], lengths[some])], owners[some].repeat(lengths[some])
            is_near = np.abs(self._z[rows] - z[owner]) < half_lengths[owner]
            rows, owner = rows[is_near], owner[is_near]
            steps = self.field.points.take(rows, axis=0) - middles.take(owner, axis=0)
            return np.array([rows, owner])[:, np.einsum("ij,ij->i", steps, steps) < radii[owner] ** 2]

        cuts = np.flatnonzero(np.diff(lengths.cumsum() // _TRIED_AT_ONCE)) + 1
        rows, owner = np.hstack([*map(inside, np.split(np.arange(len(owners)), cuts))])
        counts, by_z = np.bincount(owner, minlength=len(centres)), np.argsort(self._z[rows], kind="stable")
        return rows[by_z[np.argsort(owner[by_z], kind="stable")]], counts

    def _stretches(self, middles: Floats, radii: Floats) -> tuple[Ints, Ints, Ints]:
        """For each band that a circle meets: the circle, and the start and length of its stretch of `_rows`."""
        across, along = middles.T[self._axes]
        first, last = (self._band(across + side * radii).astype(np.int64) for side in (-1, 1))
        owners, bands = np.repeat(np.arange(len(radii)), last + 1 - first), runs(first, last + 1 - first)
        starts = np.searchsorted(self._places, self._place(bands, (along - radii)[owners]))
        stops = np.searchsorted(self._places, self._place(bands, (along + radii)[owners]), "right")
        return owners, starts, stops - starts

    def _band(self, across: Floats) -> Floats:
        return np.asarray(np.floor(np.clip(across - self._low[0], 0, self._size[0]) / self._width))

    def _place(self, bands: Floats | Ints, along: Floats) -> Floats:
        return np.asarray(np.clip(along - self._low[1], 0, self._size[1]) + bands * (self._size[1] + self._width))
