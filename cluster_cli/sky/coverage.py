"""Where and how deeply a survey looked, for the methods that see only points."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Bools, Floats, spread_rows
from cluster_cli.sky.depth import Depth
from cluster_cli.sky.field import Mask, SkyField
from cluster_cli.sky.footprint import OUTLINE_SAMPLE, Region, footprint
from cluster_cli.sky.pieces import Piece
from cluster_cli.sky.projection import Projection

_PROBES = 50_000
_LEAST_SHARE = 0.1  # A galaxy was seen, whatever a coarse mask says of its place.


@dataclass(frozen=True)
class Exposure:
    """The density of field galaxies at each place, over a typical one. It is small, and can be pickled."""

    projection: Projection
    depth: Depth
    mask: Mask | None
    unit: float = 1.0

    def at(self, points: Floats, least_share: float = _LEAST_SHARE) -> Floats:
        vectors = self.projection.vectors(points)
        shares = 1.0 if self.mask is None else np.maximum(self.mask(vectors), least_share)
        return self.depth.at(vectors) * shares / self.unit


@dataclass(frozen=True)
class Coverage:
    sample: SkyField
    whole: Piece

    @classmethod
    def of(cls, field: SkyField) -> "Coverage":
        """The field is in canonical order."""
        sample = field.take(spread_rows(len(field.points), OUTLINE_SAMPLE))
        return cls(sample, Piece.of(sample))

    @property
    def pieces(self) -> list[SkyField]:
        return [self.sample.take(piece.rows) for piece in self.whole.leaves]

    def are_apart(self, pairs: Floats) -> Bools:
        """Whether each pair of the field's points lies in two pieces."""
        return self.whole.are_apart(*self.sample.projection.vectors(pairs).transpose(1, 0, 2))

    @cached_property
    def exposure(self) -> Exposure | None:
        """None where it is the same everywhere."""
        depth, mask = Depth.of(self.whole, self.sample.mask), self.sample.mask
        if not depth.n_steps and mask is None:
            return None
        exposure = Exposure(self.sample.projection, depth, mask)
        return replace(exposure, unit=float(np.median(exposure.at(self.sample.points))))

    @cached_property
    def region(self) -> Region:
        corners = [footprint(piece).corners for piece in self.pieces]
        return Region(np.concatenate(corners), self.sample.is_curved)

    @property
    def volume(self) -> float:
        """The integral of the `exposure`, over square degrees."""
        if self.exposure is None:
            return self.region.volume
        probes = self.region.sample(_PROBES, np.random.default_rng(0))
        return self.region.volume * float(self.exposure.at(probes, 1 / _PROBES).mean())

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Unclustered galaxies, as the survey would have seen them."""
        if self.exposure is None:
            return self.region.sample(count, rng)
        drawn, greatest = self.region.sample(0, rng), self.exposure.at(self.sample.points).max()
        while len(drawn) < count:
            points = self.region.sample(2 * count, rng)
            is_seen = rng.random(len(points)) * greatest < self.exposure.at(points, 1 / _PROBES)
            drawn = np.vstack([drawn, points[is_seen]])
        return drawn[:count]
