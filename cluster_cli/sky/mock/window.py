"""Which of a mock's galaxies the survey sees."""

import math
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.errors import UsageError
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.mock.box import MIDDLE, Box, Discs
from cluster_cli.sky.mock.census import box_area
from cluster_cli.sky.mock.settings import MAX_HOLES, MockSettings
from cluster_cli.sky.sphere import unit_vectors

_POINTING_FILL = 0.8  # a pointing's diameter over the distance to the next


@dataclass(frozen=True)
class Window:
    settings: MockSettings
    box: Box
    within: tuple[Discs, ...]  # the pointings and the cut-out, in the box's frame
    masks: Discs

    @classmethod
    def of(cls, settings: MockSettings, box: Box, cluster_z: Floats) -> "Window":
        within = [_pointings(settings.pointings, box)] if settings.pointings else []
        if settings.cutout:
            if not len(cluster_z):
                raise UsageError("--cutout needs a cluster to lie around")
            within.append(Discs(MIDDLE[None], settings.cutout / float(Cosmology().mpc_per_degree(cluster_z[0]))))
        return cls(settings, box, tuple(within), _masks(settings, box))

    def coverage(self, vectors: Floats, z: Floats | float = 0.0) -> Floats:
        """The share of the galaxies at redshift `z` that are observed at each unit vector on the sky."""
        vectors = vectors @ self.box.frame.T
        return np.asarray(self.box.holds(vectors) * self.share_kept(vectors, z))

    def randoms(self, count: int, seed: int = 0) -> Floats:
        """Those of `count` unit vectors on the sky, spread evenly over the box, that lie where the survey looked."""
        vectors = self.box.scatter(count, np.random.default_rng([seed, 4]))
        return np.asarray(vectors[self.share_kept(vectors, 0.0) > 0] @ self.box.frame)

    def share_kept(self, vectors: Floats, z: Floats | float) -> Floats:
        """`coverage`, for vectors that are in the box and in its frame."""
        share = 1.0 - self.masks.hold(vectors)
        for discs in self.within:
            share *= discs.hold(vectors)
        if self.settings.shallow:
            from_west = np.degrees(np.arctan2(vectors[:, 1], vectors[:, 0])) / self.box.width + 0.5
            share[(from_west < self.settings.shallow_area) & (z > self.settings.median_z)] *= 1 - self.settings.shallow
        return np.asarray(share)


def _pointings(count: int, box: Box) -> Discs:
    """In rows, as large as the box allows."""
    options = np.arange(1, count + 1)
    latitudes = box.height / 2 * (1 - 1 / options)  # of the outer rows, where meridians are closest
    pitches = np.minimum(box.height / options, box.width / np.ceil(count / options) * np.cos(np.radians(latitudes)))
    rows = int(options[pitches.argmax()])
    columns = math.ceil(count / rows)
    row, column = np.divmod(np.arange(count), columns)
    centres = unit_vectors(((column + 0.5) / columns - 0.5) * box.width, ((row + 0.5) / rows - 0.5) * box.height)
    return Discs(centres, _POINTING_FILL * float(pitches.max()) / 2)


def _masks(settings: MockSettings, box: Box) -> Discs:
    """They overlap each other and the box's edges, so that every place is as likely to be under one."""
    radius = settings.mask_radius / 60
    wider = Box(min(box.width + 2 * radius, 360), min(box.height + 2 * radius, 180), box.frame)
    count = round(-math.log1p(-settings.masked) * box_area(wider.width, wider.height) / (math.pi * radius**2))
    if count > MAX_HOLES:
        raise UsageError(f"that makes {count:.2g} masks, and {MAX_HOLES:,} is the limit; raise --mask-radius")
    return Discs(wider.scatter(count, np.random.default_rng([settings.seed, 3])), radius)
