"""The galaxies near a place, on the sky and in redshift."""

import numpy as np

from cluster_cli.arrays import Floats, Ints, row_type
from cluster_cli.sky.field import SkyField


class Cylinders:
    """A field with redshifts, in order along one axis, so that each cylinder costs only a strip of it."""

    def __init__(self, field: SkyField) -> None:
        assert field.z is not None
        self.field, axis = field, int(np.argmax([np.ptp(values) for values in field.points.T]))
        self._axis, self._rows = axis, np.argsort(field.points[:, axis]).astype(row_type(len(field.points)))
        self._along, self._z = field.points[self._rows, axis], field.z[self._rows]

    def around(self, centres: Floats, degrees: Floats, z: Floats, half_lengths: Floats) -> list[Ints]:
        """The rows in each, by rising redshift. `centres` are unit vectors."""
        points, projection, found = self.field.points, self.field.projection, []
        for centre, angle, middle, half in zip(projection.project(centres), degrees, z, half_lengths, strict=True):
            radius = projection.distance(angle)
            first, last = np.searchsorted(self._along, (centre[self._axis] - radius, centre[self._axis] + radius))
            near = first + np.flatnonzero(np.abs(self._z[first:last] - middle) < half)
            near = near[np.sum((points[self._rows[near]] - centre) ** 2, axis=1) < radius**2]
            found.append(self._rows[near[np.argsort(self._z[near], kind="stable")]].astype(np.int64))
        return found
