"""The share of a circle on the sky that a survey observed."""

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.sky.field import Mask
from cluster_cli.sky.sphere import east_north

# A sunflower's seeds, each of which stands for an equal part of the disc.
_SEEDS = np.arange(55)
_RADII, _BEARINGS = np.sqrt((_SEEDS + 0.5) / len(_SEEDS)), _SEEDS * np.pi * (3 - np.sqrt(5))
_CIRCLES_AT_ONCE = 512


def observed_shares(mask: Mask, centres: Floats, degrees: Floats) -> Floats:
    """Of the circles of these radii around these unit vectors."""
    shares = np.empty(len(centres))

    def probe(start: int, stop: int) -> None:
        frames = np.stack([*east_north(centres[start:stop]), centres[start:stop]], axis=1)
        across = np.sin(angles := np.radians(degrees[start:stop, None]) * _RADII)
        places = np.stack([across * np.sin(_BEARINGS), across * np.cos(_BEARINGS), np.cos(angles)], axis=2) @ frames
        shares[start:stop] = mask(places.reshape(-1, 3)).reshape(-1, len(_SEEDS)).mean(axis=1)

    map_chunks(probe, len(centres), _CIRCLES_AT_ONCE)
    return shares
