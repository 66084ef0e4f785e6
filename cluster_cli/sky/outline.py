"""How far a place is from the edge of the field, and where the field has gaps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from cluster_cli.arrays import Bools, Floats, spread_rows
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.footprint import OUTLINE_SAMPLE, SkyMesh
from cluster_cli.sky.gaps import Gaps
from cluster_cli.sky.projection import Projection
from cluster_cli.sky.sphere import arc, chord, normalised

_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


@dataclass(frozen=True)
class Outline:
    """The convex outline of a narrow field; for a wide one, that of its patches and holes."""

    # Degrees from each of some unit vectors to the edge. Beyond a given angle they need only exceed it.
    margins: Callable[[Floats, float], Floats]
    gaps: Gaps | None = None

    @classmethod
    def of(cls, field: SkyField, count: int, field_share: float = 0.0) -> "Outline":
        """`field` is `count` galaxies, or a sample. Gaps are sought if some are field galaxies and there is no mask."""
        vectors, projection = field.take(spread_rows(len(field.points), OUTLINE_SAMPLE)).vectors, field.projection
        gaps = Gaps.among(vectors, projection.frame, field_share) if field_share and not field.mask else None
        if projection.flat:
            limits = (_DIRECTIONS @ projection.project(vectors).T).max(axis=1, keepdims=True)
            return cls(partial(_on_plane, projection, limits), gaps)
        return cls(_edge_on_sphere(vectors, is_sample=count > OUTLINE_SAMPLE), gaps)

    def cuts(self, centres: Floats, degrees: Floats) -> Bools:
        """Which of these circles reach the edge."""
        degrees = degrees + 1e-9  # The outermost galaxies are themselves on the outline, give or take rounding.
        return np.asarray(self.margins(centres, np.fmax.reduce(degrees, initial=0)) <= degrees)


def _on_plane(projection: Projection, limits: Floats, places: Floats, _: float) -> Floats:
    blocks = np.array_split(projection.project(places), 1 + len(places) // 1000)
    return np.concatenate([(limits - _DIRECTIONS @ block.T).min(axis=0) for block in blocks])


def _edge_on_sphere(vectors: Floats, is_sample: bool) -> Callable[[Floats, float], Floats]:
    from scipy.spatial import KDTree

    mesh = SkyMesh.of(vectors)
    if mesh is None:
        return partial(_everywhere, 0.0)
    ends = mesh.vectors[mesh.outline(mesh.surveyed())]
    if not len(ends):
        return partial(_everywhere, np.inf)
    along = np.linspace(0, 1, 17)[:, None, None]
    edge = normalised(along * ends[:, 0] + (1 - along) * ends[:, 1]).reshape(-1, 3)
    # Galaxies that were not sampled can lie outside the sample's outline, by about its own coarseness.
    slack = np.median(np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)) / 2 if is_sample else 0
    return partial(_on_sphere, KDTree(edge, compact_nodes=False, balanced_tree=False), slack)


def _on_sphere(edge: Any, slack: float, places: Floats, farthest: float) -> Floats:
    """Far from the edge, much of it is almost equally near, and to find the nearest point is slow."""
    chords = edge.query(places, distance_upper_bound=2 * (chord(farthest) + slack))[0]
    return arc(np.maximum(chords - slack, 0))


def _everywhere(margin: float, places: Floats, _: float) -> Floats:
    return np.full(len(places), margin)
