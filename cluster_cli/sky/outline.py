"""How far a place is from the edge of the field, and where the field has gaps."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, spread_rows
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.footprint import OUTLINE_SAMPLE, SkyMesh
from cluster_cli.sky.gaps import Gaps
from cluster_cli.sky.projection import Projection
from cluster_cli.sky.sphere import arc, normalised

_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True)
class Outline:
    """The convex outline of a narrow field; for a wide one, that of its patches and holes."""

    projection: Projection
    vectors: Floats  # some of the galaxies
    is_sample: bool
    gaps: Gaps | None = None

    @classmethod
    def of(cls, field: SkyField, count: int, field_share: float = 0.0) -> "Outline":
        """`field` is `count` galaxies, or a sample. Gaps are sought if some are field galaxies and there is no mask."""
        vectors = field.take(spread_rows(len(field.points), OUTLINE_SAMPLE)).vectors
        gaps = Gaps.among(vectors, field.projection.frame, field_share) if field_share and not field.mask else None
        return cls(field.projection, vectors, count > OUTLINE_SAMPLE, gaps)

    def margins(self, places: Floats) -> Floats:
        """Degrees from each of these unit vectors to the edge."""
        return self._on_plane(places) if self.projection.flat else self._on_sphere(places)

    def _on_plane(self, places: Floats) -> Floats:
        limits = (_DIRECTIONS @ self.projection.project(self.vectors).T).max(axis=1, keepdims=True)
        blocks = np.array_split(self.projection.project(places), 1 + len(places) // 1000)
        return np.concatenate([(limits - _DIRECTIONS @ block.T).min(axis=0) for block in blocks])

    def _on_sphere(self, places: Floats) -> Floats:
        from scipy.spatial import KDTree

        mesh = SkyMesh.of(self.vectors)
        if mesh is None:
            return np.zeros(len(places))
        ends = mesh.vectors[mesh.outline(mesh.surveyed())]
        if not len(ends):
            return np.full(len(places), np.inf)
        along = np.linspace(0, 1, 17)[:, None, None]
        edge = normalised(along * ends[:, 0] + (1 - along) * ends[:, 1]).reshape(-1, 3)
        # Galaxies that were not sampled can lie outside the sample's outline, by about its own coarseness.
        slack = np.median(np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)) / 2 if self.is_sample else 0
        return arc(np.maximum(KDTree(edge, compact_nodes=False, balanced_tree=False).query(places)[0] - slack, 0))
