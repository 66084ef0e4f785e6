"""From the sky to Euclidean coordinates in degrees, and back."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, spread_rows
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.sky.sphere import CHUNK, arc, chord, east_north, normalised

DEGREES_PER_RADIAN = 180 / np.pi
# A tangent plane stretches lengths by 1% this many degrees from its centre.
PLANE_REACH = 5.7
ORIENTATION_SAMPLE = 20_000


@dataclass(frozen=True)
class Projection:
    """A gnomonic plane (two coordinates) or, if not `flat`, the sphere of radius 180/pi (three).

    The axes follow the field's own shape rather than north, so a field that is turned to another place
    on the sky keeps its coordinates, and no method can tell.
    """

    frame: Floats  # rows: the field's long axis, its short axis, its centre
    flat: bool

    @classmethod
    def of(cls, vectors: Floats) -> "Projection":
        centre = normalised(np.einsum("ij->j", vectors))
        sample = vectors[spread_rows(len(vectors), ORIENTATION_SAMPLE)]
        return cls.around(centre, sample, float(np.einsum("ij,j->i", vectors, centre).min()))

    @classmethod
    def around(cls, centre: Floats, sample: Floats, least_cosine: float) -> "Projection":
        """From the mean direction, some of the galaxies, and the cosine of the angle to the farthest."""
        compass = np.array(east_north(centre))
        offsets = (sample - centre) @ compass.T
        long_axis = np.linalg.eigh(offsets.T @ offsets)[1][:, 1]
        if np.sum((offsets @ long_axis) ** 3) < 0:
            long_axis = -long_axis
        x = long_axis @ compass
        flat = least_cosine >= np.cos(np.radians(PLANE_REACH))
        return cls(np.array([x, np.cross(centre, x), centre]), bool(flat))

    @property
    def centre(self) -> Floats:
        return np.asarray(self.frame[2])

    @property
    def dimensions(self) -> int:
        return 2 if self.flat else 3

    def project(self, vectors: Floats) -> Floats:
        points = np.empty((len(vectors), self.dimensions))

        def convert(start: int, stop: int) -> None:
            # Not a matrix product, whose rounding depends on a row's place in the array.
            x, y, z = vectors[start:stop].T
            turned = [x * axis[0] + y * axis[1] + z * axis[2] for axis in self.frame]
            scale = DEGREES_PER_RADIAN / turned[2] if self.flat else DEGREES_PER_RADIAN
            for axis in range(self.dimensions):
                points[start:stop, axis] = turned[axis] * scale

        map_chunks(convert, len(vectors), CHUNK)
        return points

    def vectors(self, points: Floats) -> Floats:
        """The directions of points. A redshift coordinate after the sky's is ignored."""
        rows = points.reshape(-1, points.shape[-1])
        vectors = np.empty((len(rows), 3))

        def convert(start: int, stop: int) -> None:
            x, y, z = (*rows[start:stop, :2].T, DEGREES_PER_RADIAN) if self.flat else rows[start:stop, :3].T
            turned = [x * axis[0] + y * axis[1] + z * axis[2] for axis in self.frame.T]
            vectors[start:stop] = normalised(np.array(turned).T)

        map_chunks(convert, len(rows), CHUNK)
        return vectors.reshape(*points.shape[:-1], 3)

    def distance(self, degrees: float) -> float:
        """The distance between points that are this angle apart."""
        return degrees if self.flat else float(chord(degrees)) * DEGREES_PER_RADIAN

    def degrees(self, distances: Floats | float) -> Floats:
        return np.asarray(distances) if self.flat else arc(np.divide(distances, DEGREES_PER_RADIAN))
