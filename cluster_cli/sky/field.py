"""The table of galaxies that a method is given: points in a Euclidean space, and what that space means."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Self

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints, RowNumbers, Rows, some_rows
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.lengths import Length
from cluster_cli.sky.projection import Projection
from cluster_cli.sky.sphere import unit_vectors

Mask = Callable[[Floats], Floats]  # the share that the survey observed, at each unit vector; fit to pickle


@dataclass(frozen=True)
class _Field:
    points: Floats
    _: KW_ONLY
    rows: RowNumbers | None = None  # in the catalog; None for 0, 1, 2, ...
    columns: Mapping[str, Floats] = field(default_factory=dict)  # by the names in `catalog.roles`; NaN where blank
    line_of_sight_scale: float | None = None  # under --use-z, the last coordinate is this times ln(1 + z)

    @property
    def z(self) -> Floats | None:
        return self.columns.get("z")

    @property
    def z_err(self) -> Floats | None:
        return self.columns.get("z_err")

    def with_columns(self, **columns: Floats | None) -> Self:
        """None takes a column away."""
        every = {**self.columns, **columns}
        return replace(self, columns={name: values for name, values in every.items() if values is not None})

    def take(self, rows: Rows) -> Self:
        """Some of the galaxies, in the same space."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(
            self, points=self.points[rows], rows=some_rows(self.rows, len(self.points), rows), columns=columns
        )

    def catalog_rows(self, galaxies: Ints) -> Ints:
        """What a table must hold to name these galaxies. It then stays true in groups, blocks and tiles."""
        return galaxies if self.rows is None else self.rows[galaxies].astype(np.int64)

    def present(self, n_rows: int) -> Bools:
        """Which of the catalog's rows are here."""
        is_here = np.zeros(n_rows, bool)
        is_here[slice(None) if self.rows is None else self.rows] = True
        return is_here


@dataclass(frozen=True)
class SkyField(_Field):
    """Galaxies on the sky. `points` are in degrees: the projection's coordinates, then any line-of-sight one."""

    projection: Projection  # of the whole catalog, or group
    cosmology: Cosmology = Cosmology()  # noqa: RUF009
    mask: Mask | None = None

    length_unit = "deg"
    is_sky = True

    @classmethod
    def of(
        cls,
        ra: Floats,
        dec: Floats,
        z: Floats | None = None,
        z_err: Floats | None = None,
        cosmology: Cosmology | None = None,
    ) -> "SkyField":
        """From arrays, where there is no catalog."""
        vectors = unit_vectors(ra, dec)
        projection = Projection.of(vectors)
        return cls(projection.project(vectors), projection, cosmology or Cosmology()).with_columns(z=z, z_err=z_err)

    @property
    def vectors(self) -> Floats:
        """Unit vectors, worked out at each use, since keeping them would cost as much memory as `points`."""
        return self.projection.vectors(self.points)

    @property
    def is_curved(self) -> bool:
        """Whether the first three coordinates lie on a sphere, and so have only two degrees of freedom."""
        return not self.projection.flat

    def positions(self, points: Floats) -> Floats:
        """Unit vectors."""
        return self.projection.vectors(points)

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
class TableField(_Field):
    """Plain numeric columns: `points` = (values - offset) / scale."""

    names: tuple[str, ...]
    offset: Floats
    scale: Floats

    length_unit = ""
    is_sky = is_curved = False

    @classmethod
    def of(cls, values: Floats, names: tuple[str, ...] = (), scale: str = "none") -> "TableField":
        """`scale` is none, range or std. A constant column is left as it is."""
        values = np.asarray(values, dtype=np.float64)
        rising = np.sort(values, axis=0)  # so that sums round alike for any order of the rows
        spread = np.ones(values.shape[1])
        if scale == "range":
            spread = np.ptp(values, axis=0)
        elif scale == "std" and len(values) > 1:
            spread = rising.std(axis=0, ddof=1)
        spread[spread == 0] = 1
        # Centred, so that sums of squares lose no digits to a large offset such as a Julian date.
        offset = rising.mean(axis=0)
        names = names or tuple(f"col{number}" for number in range(1, len(spread) + 1))
        return cls(np.ascontiguousarray((values - offset) / spread), names, offset, spread)

    def positions(self, points: Floats) -> Floats:
        """In the columns' own units."""
        return points * self.scale + self.offset

    def on_sphere(self) -> "TableField":
        """Its distances are exact as they are."""
        return self

    def distance(self, length: Length) -> float:
        if length.unit:
            raise UsageError(f"under --columns a length is a bare number in the scaled columns' unit, not {length}")
        return length.value

    def lengths(self, distances: Floats | float) -> Floats:
        return np.asarray(distances)


Field = SkyField | TableField
