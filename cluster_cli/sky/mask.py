"""The share of the sky that a survey observed, by HEALPix pixel."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.errors import ClusterError
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.sky.sphere import CHUNK

FINEST_ORDER = 29
_CHECKED_GALAXIES = 10_000
NOTHING_OBSERVED = "it says that nothing was observed"
Shares = NDArray[np.float32]


class PixelShares(Protocol):
    def at(self, pixels: Ints) -> Shares: ...

    def contents(self) -> Iterable[NDArray[Any]]:
        """All that it says."""


class Runs(NamedTuple):
    """Each pixel from a start to before its stop has that share."""

    starts: Ints
    stops: Ints
    shares: Shares

    @classmethod
    def of_pixels(cls, pixels: Ints, shares: Floats | Shares) -> "Runs":
        seen = np.flatnonzero(shares > 0)
        seen = seen[np.argsort(pixels[seen], kind="stable")]
        pixels, shares = pixels[seen], shares[seen]
        is_first = np.ones(len(pixels), bool)
        is_first[1:] = (np.diff(pixels) != 1) | (np.diff(shares) != 0)
        return cls(pixels[is_first], pixels[np.roll(is_first, -1)] + 1, shares[is_first].astype(np.float32))

    @classmethod
    def joined(cls, parts: Iterable["Runs"]) -> "Runs":
        """Sorted. A run is drawn out to the end of any earlier one that overlaps it, which must have its share."""
        nothing = cls.of_pixels(np.empty(0, np.int64), np.empty(0))
        starts, stops, shares = map(np.concatenate, zip(nothing, *parts, strict=True))
        if not len(starts):
            raise ClusterError(NOTHING_OBSERVED)
        order = np.argsort(starts, kind="stable")
        starts, stops, shares = starts[order], np.maximum.accumulate(stops[order]), shares[order]
        if np.any((starts[1:] < stops[:-1]) & (np.diff(shares) != 0)):
            raise ClusterError("it lists a pixel twice, with different values")
        return cls(starts, stops, shares)

    def at(self, pixels: Ints) -> Shares:
        run = np.searchsorted(self.starts, pixels, side="right") - 1
        return np.where((run >= 0) & (pixels < self.stops[run]), self.shares[run], 0)

    def contents(self) -> Iterable[NDArray[Any]]:
        return self


@dataclass(frozen=True, eq=False)
class PixelMask:
    nside: int
    ordering: str  # nested or ring
    shares: PixelShares
    axes: Floats | None = None  # Of the map's frame, as rows in ICRS.

    def __call__(self, vectors: Floats) -> Floats:
        """The share observed at each ICRS unit vector; 0 where the position is blank."""
        shares, is_placed = np.zeros(len(vectors)), np.isfinite(np.einsum("ij->i", vectors))
        placed = vectors.compress(is_placed, axis=0)
        placed = placed if self.axes is None else np.einsum("ij,kj->ik", placed, self.axes)
        shares[is_placed] = self.shares.at(pixels_at(placed, self.nside, self.ordering))
        return shares


def pixels_at(vectors: Floats, nside: int, ordering: str = "nested") -> Ints:
    from astropy_healpix import xyz_to_healpix

    pixels = np.empty(len(vectors), np.int64)

    def locate(start: int, stop: int) -> None:
        pixels[start:stop] = xyz_to_healpix(*vectors[start:stop].T, nside=nside, order=ordering)

    map_chunks(locate, len(vectors), CHUNK)
    return pixels


def check_covers(mask: Callable[[Floats], Floats], vectors: Floats, option: str = "--mask") -> None:
    """Refuse a mask that cannot be that of the galaxies at these unit vectors."""
    sample = vectors[spread_rows(len(vectors), _CHECKED_GALAXIES)]
    sample = sample[np.isfinite(sample).all(axis=1)]
    outside = np.count_nonzero(mask(sample) == 0)
    if 2 * outside > len(sample):
        raise ClusterError(
            f"{outside / len(sample):.0%} of the galaxies lie where {option} says that nothing was observed. "
            "It may be of another field or in another frame, or be a veto mask, which marks what was left out"
        )
