"""The part of the sky, or of a table's space, that a catalog covers, judged from the catalog itself."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints, spread_rows
from cluster_cli.errors import ClusterError
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.projection import DEGREES_PER_RADIAN, Projection
from cluster_cli.sky.sphere import normalised

OUTLINE_SAMPLE = 30_000
MAX_HULL_DIMENSIONS = 6
# An empty circle this many times the usual large one (the 90th percentile) is outside the survey.
# In a uniform field it would hold 35 galaxies.
_HOLE_RADIUS = 3.0


@dataclass(frozen=True)
class Region:
    """A union of simplices. Where the points span fewer dimensions than they have, so does the region."""

    corners: Floats  # (simplices, rank + 1, d)
    on_sphere: bool = False

    @cached_property
    def sizes(self) -> Floats:
        sides = self.corners[:, 1:] - self.corners[:, :1]
        gram = np.linalg.det(sides @ sides.transpose(0, 2, 1))
        return np.asarray(np.sqrt(np.abs(gram)) / math.factorial(sides.shape[1]))

    @property
    def volume(self) -> float:
        return float(self.sizes.sum())

    def sample(self, count: int, rng: np.random.Generator) -> Floats:
        sizes = self.sizes
        corners = self.corners[rng.choice(len(sizes), count, p=sizes / sizes.sum())]
        points = np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(corners.shape[1]), count), corners)
        return normalised(points) * DEGREES_PER_RADIAN if self.on_sphere else np.asarray(points)


def footprint(field: Field) -> Region:
    """The convex hull of a narrow field or a table, and the survey's outline on the sphere."""
    if not isinstance(field, SkyField):
        return convex_hull(field.points)
    sky = field.points[:, : field.projection.dimensions]
    mesh = SkyMesh.of(sky / DEGREES_PER_RADIAN) if field.is_curved else None
    if mesh is None:
        return convex_hull(sky)
    is_narrow = Projection.of(mesh.vectors).flat  # It is one piece of a wide field.
    return mesh.region(np.ones(len(mesh.triangles), bool) if is_narrow else mesh.surveyed())


def convex_hull(points: Floats) -> Region:
    from scipy.spatial import ConvexHull

    points = points[spread_rows(len(points), OUTLINE_SAMPLE)]
    middle = points.mean(axis=0)
    whitened, spreads, _ = np.linalg.svd(points - middle, full_matrices=False)
    rank = int(np.count_nonzero(spreads > 1e-9 * max(spreads[0], np.abs(points).max())))
    if rank > MAX_HULL_DIMENSIONS:
        raise ClusterError(f"a convex hull takes at most {MAX_HULL_DIMENSIONS} columns, and there are {rank}")
    if rank < 2:
        return Region(points[None, [whitened[:, 0].argmin(), whitened[:, 0].argmax()][: rank + 1]])
    faces = points[_in_order(ConvexHull(whitened[:, :rank], qhull_options="QJ").simplices)]
    return Region(np.insert(faces, 0, middle, axis=1))


def sky_area(vectors: Floats) -> float:
    """The square degrees that these galaxies were drawn from, less holes and gaps; 0 if they span none."""
    mesh = SkyMesh.of(vectors)
    if mesh is None:
        return 0.0
    filled = mesh.filled()
    # The outermost galaxies lie inside the true edge, by about the area that each galaxy has to itself.
    n_galaxies, n_outermost = len(np.unique(mesh.triangles[filled])), len(mesh.outline(filled))
    return mesh.region(filled).volume * n_galaxies / max(n_galaxies - n_outermost, n_galaxies / 2)


@dataclass(frozen=True)
class SkyMesh:
    """The Delaunay triangles of some of the galaxies, on the sphere."""

    vectors: Floats
    triangles: Ints

    @classmethod
    def of(cls, vectors: Floats) -> "SkyMesh | None":
        """None where the galaxies lie on one great circle."""
        from scipy.spatial import ConvexHull, QhullError

        vectors = vectors[spread_rows(len(vectors), OUTLINE_SAMPLE)]
        try:
            # With the sphere's centre added, the faces that close a partial sky's hull all touch it.
            faces = ConvexHull(np.vstack([vectors, np.zeros(3)])).simplices
        except QhullError:
            return None
        return cls(vectors, _in_order(faces[faces.max(axis=1) < len(vectors)]))

    def region(self, chosen: Bools) -> Region:
        return Region(self.vectors[self.triangles[chosen]] * DEGREES_PER_RADIAN, on_sphere=True)

    def filled(self) -> Bools:
        """The triangles that do not span a hole, a gap or a bay."""
        corners = self.vectors[self.triangles]
        sides = corners - np.roll(corners, 1, axis=1)
        twice_area = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
        circumradius = np.linalg.norm(sides, axis=2).prod(axis=1) / np.maximum(2 * twice_area, 1e-300)
        return np.asarray(circumradius <= _HOLE_RADIUS * np.quantile(circumradius, 0.9))

    def surveyed(self) -> Bools:
        """`filled`, unless that leaves specks in an empty sky: those are clusters, not a survey's patches."""
        from scipy.sparse import coo_array, csgraph

        filled, everything = self.filled(), np.ones(len(self.triangles), bool)
        ends = self._sides(filled).T
        links = coo_array((np.ones(ends.shape[1]), ends), shape=(len(self.vectors),) * 2)
        pieces = csgraph.connected_components(links, directed=False)[1]
        in_pieces = np.bincount(pieces[ends[0]]).max() < 0.9 * ends.shape[1]
        return everything if in_pieces and self.region(filled).volume < 0.1 * self.region(everything).volume else filled

    def outline(self, chosen: Bools) -> Ints:
        """The pairs of `vectors` rows that bound the chosen triangles."""
        codes, uses = np.unique(self._sides(chosen) @ [len(self.vectors), 1], return_counts=True)
        return np.column_stack(np.divmod(codes[uses == 1], len(self.vectors)))

    def _sides(self, chosen: Bools) -> Ints:
        return self.triangles[chosen][:, [0, 1, 0, 2, 1, 2]].reshape(-1, 2)


def _in_order(faces: Ints) -> Ints:
    """Qhull's order depends on rounding, and random points drawn from the faces must not."""
    faces = np.sort(faces, axis=1).astype(np.int64)
    return np.asarray(faces[np.lexsort(faces.T)])
