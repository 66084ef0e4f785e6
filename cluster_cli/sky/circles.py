"""The share of a circle on the sky that a survey observed."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Bools, Floats, spread_rows
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import Tree, build_tree
from cluster_cli.sky.density import surface_density
from cluster_cli.sky.field import Mask
from cluster_cli.sky.sphere import east_north
from cluster_cli.sky.window import Mesh, Window, padded

# A sunflower's seeds, each of which stands for an equal part of the disc.
_SEEDS = np.arange(55)
_RADII, _BEARINGS = np.sqrt((_SEEDS + 0.5) / len(_SEEDS)), _SEEDS * np.pi * (3 - np.sqrt(5))
_CIRCLES_AT_ONCE = 512
_GAP_SAMPLE = 10_000  # more would show smaller holes, but slow every run


def observed_shares(mask: Mask, centres: Floats, degrees: Floats) -> Floats:
    """Of the circles of these radii around these unit vectors."""
    shares = np.empty(len(centres))

    def probe(start: int, stop: int) -> None:
        east, north = east_north(middles := centres[start:stop, None])
        angles = (np.radians(degrees[start:stop, None]) * _RADII)[..., None]
        outwards = np.cos(_BEARINGS)[:, None] * north + np.sin(_BEARINGS)[:, None] * east
        places = np.cos(angles) * middles + np.sin(angles) * outwards
        shares[start:stop] = mask(places.reshape(-1, 3)).reshape(-1, len(_SEEDS)).mean(axis=1)

    map_chunks(probe, len(centres), _CIRCLES_AT_ONCE)
    return shares


@dataclass(frozen=True)
class Gaps:
    """In place of a mask: the parts of the sky that are too empty to have been observed."""

    window: Window
    cells: Tree  # those that a gap touches
    widths: Floats

    @classmethod
    def among(cls, vectors: Floats, frame: Floats, field_share: float) -> "Gaps":
        """Only field galaxies are bound to be everywhere, so the room between a member table's clusters is no gap."""
        vectors = vectors[spread_rows(len(vectors), _GAP_SAMPLE)]
        window = Mesh.around(vectors, frame).window(field_share * surface_density(vectors))
        touched = window.shares < 1
        touched[window.mesh.areas.argmax()] = True  # An index cannot be empty.
        cells = build_tree(window.mesh.tree.points[touched])
        return cls(window, cells, np.sqrt(window.mesh.areas[touched][cells.order]))

    def __call__(self, vectors: Floats) -> Floats:
        return self.window.shares[self.window.cells_at(vectors)]

    def are_near(self, centres: Floats, degrees: Floats) -> Bools:
        """False for a circle that is clear of them all."""
        distances, cells = nearest(self.cells, padded(centres), 1)
        return np.asarray(distances[:, 0] < np.radians(degrees) + self.widths[cells[:, 0]])
