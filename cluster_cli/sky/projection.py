"""From the sky to Euclidean coordinates in degrees, and back."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.sky.sphere import CHUNK, arc, chord, east_north, normalised

DEGREES_PER_RADIAN = 180 / np.pi
# A tangent plane stretches lengths by 1% this many degrees from its centre.
PLANE_REACH = 5.7
ORIENTATION_SAMPLE = 20_000
_SUM_UNIT = 2.0**62 / CHUNK  # A chunk of unit vectors in this many parts adds up within 64 bits.
_RING_BITS = 20


def exact_sum(vectors: Floats) -> list[int]:
    """Of unit vectors, in whole numbers, which add up alike in any order and in any parts."""

    def add(start: int, stop: int) -> list[int]:
        return [int((axis * _SUM_UNIT).astype(np.int64).sum()) for axis in vectors[start:stop].T]

    return [sum(axis) for axis in zip([0, 0, 0], *map_chunks(add, len(vectors), CHUNK), strict=True)]


def mean_direction(exact_sums: Iterable[list[int]]) -> Floats:
    return normalised(np.array([float(sum(axis)) for axis in zip(*exact_sums, strict=True)]))


def seen_from(centre: Floats, count: int, vectors: Floats) -> tuple[Floats, float]:
    """Among some of a catalog's `count` galaxies: those that orient it, and the cosine of the angle to the farthest.

    They lie in thousands of thin rings about the centre, which no order of the rows or turn of the sky changes.
    """

    def look(start: int, stop: int) -> tuple[Floats, float]:
        x, y, z = vectors[start:stop].T
        cosines = x * centre[0] + y * centre[1] + z * centre[2]
        phases = ((1 - cosines).view(np.int64) >> _RING_BITS) & (2**_RING_BITS - 1)
        return vectors[start:stop][phases < 2**_RING_BITS * ORIENTATION_SAMPLE // count + 1], float(cosines.min())

    samples, cosines = zip((vectors[:0], 1.0), *map_chunks(look, len(vectors), CHUNK), strict=True)
    return np.concatenate(samples), min(cosines)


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
        centre = mean_direction([exact_sum(vectors)])
        return cls.around(centre, *seen_from(centre, len(vectors), vectors))

    @classmethod
    def around(cls, centre: Floats, sample: Floats, least_cosine: float) -> "Projection":
        """From the mean direction, some of the galaxies, and the cosine of the angle to the farthest."""
        compass = np.array(east_north(centre))
        offsets = (sample[np.lexsort(sample.T)] - centre) @ compass.T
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

    def project(self, vectors: Floats, overwrite: bool = False) -> Floats:
        """With `overwrite`, the points may take the place of the vectors."""
        points = vectors if overwrite and not self.flat else np.empty((len(vectors), self.dimensions))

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
