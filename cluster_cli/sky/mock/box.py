"""The patch of sky that a mock's galaxies are drawn in."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cluster_cli.arrays import Bools, Floats
from cluster_cli.sky.mock.census import box_area
from cluster_cli.sky.mock.settings import MockSettings
from cluster_cli.sky.sphere import chord, east_north, separation, unit_vectors

MIDDLE = np.array([1.0, 0.0, 0.0])


@dataclass(frozen=True)
class Discs:
    centres: Floats
    radius: float  # degrees

    def hold(self, vectors: Floats) -> Bools:
        if not len(self.centres):
            return np.zeros(len(vectors), bool)
        distance = self._index.query(vectors, distance_upper_bound=float(chord(self.radius)))[0]
        return np.asarray(np.isfinite(distance))

    @cached_property
    def _index(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.centres)


NO_DISCS = Discs(np.empty((0, 3)), 0.0)


@dataclass(frozen=True)
class Box:
    """A box of longitude and latitude around (0, 0), less round holes. `frame` turns it into place."""

    width: float
    height: float
    frame: Floats
    holes: Discs = NO_DISCS

    @classmethod
    def of(cls, settings: MockSettings, area: float, rng: np.random.Generator) -> "Box":
        side = min(math.sqrt(area), 180)
        width, height = settings.size or (min(area / box_area(1, side), 360), side)
        centre = unit_vectors(np.array([settings.ra]), np.array([settings.dec]))[0]
        frame = np.array([centre, *east_north(centre)])
        holes = cls(width, height, frame).scatter(settings.holes, rng)
        # Each hole takes 1% of the area, and all together no more than a fifth.
        radius = math.sqrt(box_area(width, height) * min(0.01, 0.2 / max(len(holes), 1)) / math.pi)
        if settings.cutout:  # Its cluster needs the middle.
            holes = holes[separation(holes, MIDDLE) > radius]
        return cls(width, height, frame, Discs(holes, radius))

    def scatter(self, count: int, rng: np.random.Generator) -> Floats:
        """Unit vectors spread evenly over the box."""
        across, up = rng.uniform(-1, 1, (2, count))
        latitude = np.degrees(np.arcsin(up * math.sin(math.radians(self.height) / 2)))
        vectors = unit_vectors(across * self.width / 2, latitude)
        if (lost := self.holes.hold(vectors)).any():
            vectors[lost] = self.scatter(int(lost.sum()), rng)
        return vectors

    def holds(self, vectors: Floats) -> Bools:
        x, y, z = vectors.T
        in_width = np.abs(np.arctan2(y, x)) <= math.radians(self.width) / 2
        in_height = np.abs(z) <= math.sin(math.radians(self.height) / 2)
        return np.asarray(in_width & in_height & ~self.holes.hold(vectors))
