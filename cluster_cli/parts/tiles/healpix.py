"""Tiles and their margins. In HEALPix's nested order, every pixel is one range of the finest pixels."""

import math
from dataclasses import dataclass

import numpy as np
from astropy_healpix import neighbours, xyz_to_healpix

from cluster_cli.arrays import Floats, Ints

FINEST = 24  # the order of the pixels that serve as keys, 0.01 arcsec wide
_BASE_WIDTH = math.degrees(math.sqrt(math.pi / 3))  # of a pixel of order 0; each order halves it
# A step shorter than this, halved likewise, ends in the same pixel or in a neighbour, however sheared they are.
_BASE_STEP = math.degrees(0.66)
_RINGS, _CELL_ORDERS = 4, 6  # a margin is a few rings of cells, which are no finer than 1/64 of the tile


def keys_of(vectors: Floats) -> Ints:
    return np.asarray(xyz_to_healpix(*vectors.T, nside=1 << FINEST, order="nested"), np.int64)


def order_for(degrees: float) -> int:
    """That of the largest pixels that are no wider than this."""
    return min(max(math.ceil(math.log2(_BASE_WIDTH / degrees)), 0), FINEST)


def pixels_of(keys: Ints, order: int) -> Ints:
    """The pixels that hold any of the keys."""
    pixels = keys >> 2 * (FINEST - order)
    return np.unique(pixels[np.diff(pixels, prepend=-1) != 0])


def covering(keys: Ints, order: int, most: int) -> tuple[int, Ints]:
    """The order, this one or a coarser, at which `most` pixels hold all the keys; and those pixels' first keys."""
    pixels = pixels_of(keys, order)
    while len(pixels) > most:
        order, pixels = order - 1, np.unique(pixels >> 2)
    return order, pixels << 2 * (FINEST - order)


@dataclass(frozen=True)
class Tile:
    order: int
    pixel: int

    @property
    def keys(self) -> tuple[int, int]:
        """Its first, and one past its last."""
        shift = 2 * (FINEST - self.order)
        return self.pixel << shift, self.pixel + 1 << shift

    def split(self, sample_keys: Ints, most: float) -> list["Tile"]:
        """Quartered until none has more than `most` of the sorted keys."""
        first, last = np.searchsorted(sample_keys, self.keys)
        if last - first <= max(most, 1) or self.order == FINEST:
            return [self]
        quarters = (Tile(self.order + 1, 4 * self.pixel + quarter) for quarter in range(4))
        return [tile for quarter in quarters for tile in quarter.split(sample_keys, most)]

    def margin(self, keys: Ints, degrees: float) -> tuple[Ints, Ints]:
        """Ranges of keys that take in all the sky outside this tile within `degrees` of any of `keys`."""
        degrees = min(degrees, 180) * (1 + 1e-6) + 1e-9
        coarse = math.floor(math.log2(_RINGS * _BASE_STEP / degrees))
        order = max(min(coarse, self.order + _CELL_ORDERS, FINEST), 0)
        cells = pixels_of(keys, order)
        for _ in range(math.ceil(degrees * 2**order / _BASE_STEP)):
            with np.errstate(invalid="ignore"):  # A few pixels have only seven neighbours.
                around = neighbours(cells, 1 << order, order="nested")
            cells = np.union1d(cells, around[around >= 0])
        starts, stops = (np.stack([cells, cells + 1]) << 2 * (FINEST - order)).astype(np.int64)
        first, last = self.keys
        # What lies before the tile, and then what lies after it.
        starts, stops = np.append(starts, np.maximum(starts, last)), np.append(np.minimum(stops, first), stops)
        return starts[starts < stops], stops[starts < stops]
