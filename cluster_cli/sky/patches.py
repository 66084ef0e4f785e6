"""A sample of whole neighbourhoods, in which galaxies keep their neighbours as they would not in `spread_rows`."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Bools, Floats, spread_rows
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.sky.sphere import CHUNK

PATCH_SAMPLE = 20_000
_PATCHES = 5


@dataclass(frozen=True)
class Patches:
    """A few discs, among unit vectors or any other points."""

    centres: Floats
    radii: Floats

    @classmethod
    def of(cls, points: Floats, count: int, most: int) -> "Patches":
        """To hold about `most` of `count` galaxies. `points` may be just their `spread_rows(count, PATCH_SAMPLE)`."""
        if count <= most:
            return cls(points[:1], np.array([np.inf]))
        sample = points[spread_rows(len(points), PATCH_SAMPLE)]
        centres, radii = sample[(2 * np.arange(_PATCHES) + 1) * len(sample) // (2 * _PATCHES)], np.empty(_PATCHES)
        wanted = max(len(sample) * most // (count * _PATCHES), 1)
        for patch, centre in enumerate(centres):
            distances = np.linalg.norm(sample - centre, axis=1)
            radii[patch] = np.sort(distances)[wanted - 1 : wanted + 1].mean()
            sample = sample[np.argsort(distances, kind="stable")[wanted - 1 :]]
        return cls(centres, radii)

    def hold(self, points: Floats) -> Bools:
        is_held = np.zeros(len(points), bool)

        def check(start: int, stop: int) -> None:
            axes = np.ascontiguousarray(points[start:stop].T)
            for centre, radius in zip(self.centres, self.radii, strict=True):
                steps = axes - centre[:, None]
                is_held[start:stop] |= np.einsum("ij,ij->j", steps, steps) <= radius**2

        map_chunks(check, len(points), CHUNK)
        return is_held


def in_patches(points: Floats, most: int) -> Bools:
    """Which rows of a whole catalog are in its patches."""
    return Patches.of(points, len(points), most).hold(points)
