"""An equal-area map of a piece of sky, and the straight lines and outlines that are drawn on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.sky.sphere import east_north, normalised

ANGLES = np.linspace(0, np.pi, 24, endpoint=False)
_MOST_CELLS_ACROSS = 300  # A thin diagonal strip would need countless.


def directions(angles: Floats) -> Floats:
    return np.column_stack([np.cos(angles), np.sin(angles)])


@dataclass(frozen=True)
class FlatMap:
    """Lambert's projection, in radians."""

    frame: Floats  # rows: two axes and the centre

    @classmethod
    def of(cls, vectors: Floats, field_frame: Floats) -> "FlatMap":
        """Its axes follow the field's, so that a turn of the sky changes nothing."""
        turned = field_frame[[2, 0, 1]]
        centre = normalised(turned @ vectors.sum(axis=0))
        return cls(np.array([*east_north(centre), centre]) @ turned)

    def places(self, vectors: Floats) -> Floats:
        x, y, z = (vectors[:, 0] * axis[0] + vectors[:, 1] * axis[1] + vectors[:, 2] * axis[2] for axis in self.frame)
        stretch = np.sqrt(2 / np.maximum(1 + z, 1e-12))
        return np.column_stack([x * stretch, y * stretch])

    def vectors(self, places: Floats) -> Floats:
        squares = np.sum(places**2, axis=1, keepdims=True)
        return np.asarray(np.hstack([places * np.sqrt(np.maximum(1 - squares / 4, 0)), 1 - squares / 2]) @ self.frame)


@dataclass(frozen=True)
class Line:
    chart: FlatMap
    normal: Floats
    offset: float

    def is_beyond(self, vectors: Floats) -> Bools:
        x, y = self.chart.places(vectors).T
        return np.asarray(x * self.normal[0] + y * self.normal[1] > self.offset)


@dataclass(frozen=True)
class Scatter:
    """Places on a map."""

    places: Floats

    @cached_property
    def covariance(self) -> Floats:
        return np.asarray(np.cov(self.places.T, bias=True))

    @cached_property
    def has_area(self) -> bool:
        narrow, wide = np.linalg.eigvalsh(self.covariance)
        return bool(narrow > 1e-9 * wide + 1e-24)

    @cached_property
    def whitened(self) -> Floats:
        whitening = np.linalg.inv(np.linalg.cholesky(self.covariance))
        return np.asarray((self.places - self.places.mean(axis=0)) @ whitening.T)

    @cached_property
    def corners(self) -> Floats:
        """Of the convex outline, anticlockwise."""
        along = directions(ANGLES) @ self.whitened.T
        rows = np.append(along.argmax(axis=1), along.argmin(axis=1))
        return np.asarray(self.places[rows[rows != np.roll(rows, 1)]])

    @cached_property
    def area(self) -> float:
        """That they were drawn from: each corner lies inside the true edge by the area that a place has to itself."""
        x, y = (self.corners - self.corners[0]).T
        count = len(self.places)
        return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2 * count / max(count - len(x), 1)

    def cell_side(self, mean_count: float) -> float:
        side = np.sqrt(self.area * mean_count / len(self.places))
        return float(max(side, np.ptp(self.places.T.copy(), axis=1).max() / _MOST_CELLS_ACROSS))

    def cells(self, side: float) -> tuple[Floats, Ints, Bools]:
        """The centres of a square grid, the counts, and which cells lie almost wholly inside the outline."""
        steps = np.floor(self.places.T.copy() / side).astype(np.int64)
        first, shape = steps.min(axis=1), np.ptp(steps, axis=1) + 1
        centres = (np.indices(shape).reshape(2, -1).T + first + 0.5) * side
        counts = np.bincount((steps[0] - first[0]) * shape[1] + steps[1] - first[1], minlength=len(centres))
        edges = np.roll(self.corners, -1, axis=0) - self.corners
        inward = edges[:, ::-1] * [-1, 1] / np.linalg.norm(edges, axis=1, keepdims=True)
        return (
            centres,
            counts,
            np.all(inward @ centres.T > np.sum(self.corners * inward, axis=1)[:, None] + side / 3, 0),
        )
