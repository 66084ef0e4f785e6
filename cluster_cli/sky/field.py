"""What a method is given: the usable galaxies as points in a Euclidean space, and what that space means."""

from dataclasses import dataclass, replace

import numpy as np

from cluster_cli.arrays import Bools, Floats, Rows
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.lengths import Length
from cluster_cli.sky.projection import Projection
from cluster_cli.sky.sphere import unit_vectors


@dataclass(frozen=True)
class SkyField:
    """Galaxies on the sky. `points` are in degrees: the projection's coordinates, then any line-of-sight one."""

    points: Floats
    projection: Projection
    z: Floats | None = None  # NaN where a galaxy has none
    z_err: Floats | None = None
    cosmology: Cosmology = Cosmology()  # noqa: RUF009
    line_of_sight_scale: float | None = None  # under --use-z, the last coordinate is this times ln(1 + z)

    length_unit = "deg"

    @classmethod
    def of(
        cls,
        ra: Floats,
        dec: Floats,
        z: Floats | None = None,
        z_err: Floats | None = None,
        cosmology: Cosmology | None = None,
    ) -> "SkyField":
        vectors = unit_vectors(ra, dec)
        projection = Projection.of(vectors)
        return cls(projection.project(vectors), projection, z, z_err, cosmology or Cosmology())

    @property
    def vectors(self) -> Floats:
        """Unit vectors, worked out at each use, since keeping them would cost as much memory as `points`."""
        return self.projection.vectors(self.points)

    @property
    def is_curved(self) -> bool:
        """Whether the first three coordinates lie on a sphere, and so have only two degrees of freedom."""
        return not self.projection.flat

    def take(self, rows: Bools | Rows) -> "SkyField":
        """Some of the galaxies, in the same space."""
        z, z_err = (None if column is None else column[rows] for column in (self.z, self.z_err))
        return replace(self, points=self.points[rows], z=z, z_err=z_err)

    def on_sphere(self) -> "SkyField":
        """The same field with no plane, where `distance` is exact rather than good to 1%."""
        if self.is_curved:
            return self
        sphere = replace(self.projection, flat=False)
        points = sphere.project(self.vectors)
        if self.line_of_sight_scale is not None:
            points = np.column_stack([points, self.points[:, -1]])
        return replace(self, points=points, projection=sphere)

    def degrees(self, length: Length) -> float:
        """A physical length is the angle that it spans at the galaxies' median redshift."""
        if not length.is_physical:
            return length.degrees
        if self.z is None or not np.any(self.z > 0):
            raise ClusterError(
                f"a length of {length} needs redshifts above zero; name them with --z or --cz, or give an angle"
            )
        return length.mpc / float(self.cosmology.mpc_per_degree(float(np.median(self.z[self.z > 0]))))

    def distance(self, length: Length) -> float:
        """A user's length as a distance between `points`."""
        return self.projection.distance(self.degrees(length))

    def lengths(self, distances: Floats | float) -> Floats:
        """Distances between `points`, in `length_unit`."""
        return self.projection.degrees(distances)


@dataclass(frozen=True)
class TableField:
    """Plain numeric columns: `points` = (values - offset) / scale."""

    points: Floats
    names: tuple[str, ...]
    offset: Floats
    scale: Floats

    length_unit = ""
    is_curved = False

    @classmethod
    def of(cls, values: Floats, names: tuple[str, ...] = (), scale: str = "none") -> "TableField":
        """`scale` is none, range or std. A constant column is left as it is."""
        values = np.asarray(values, dtype=np.float64)
        spread = np.ones(values.shape[1])
        if scale == "range":
            spread = np.ptp(values, axis=0)
        elif scale == "std" and len(values) > 1:
            spread = values.std(axis=0, ddof=1)
        spread[spread == 0] = 1
        # Centred, so that sums of squares lose no digits to a large offset such as a Julian date.
        offset = values.mean(axis=0)
        names = names or tuple(f"col{number}" for number in range(1, len(spread) + 1))
        return cls(np.ascontiguousarray((values - offset) / spread), names, offset, spread)

    def values(self, points: Floats) -> Floats:
        return points * self.scale + self.offset

    def distance(self, length: Length) -> float:
        if length.unit:
            raise UsageError(f"under --columns a length is a bare number in the scaled columns' unit, not {length}")
        return length.value

    def lengths(self, distances: Floats | float) -> Floats:
        return np.asarray(distances)


Field = SkyField | TableField
