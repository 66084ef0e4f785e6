"""Positions as unit vectors, which have no seam at RA 0 and no trouble at the poles."""

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.kernels.threads import map_chunks

# Rows handled at a time, so that temporaries stay in the processor's cache.
CHUNK = 1 << 15


def unit_vectors(ra: Floats, dec: Floats) -> Floats:
    """(n, 3) unit vectors from degrees."""
    vectors = np.empty((len(ra), 3))

    def convert(start: int, stop: int) -> None:
        longitude, latitude = (
            np.radians(ra[start:stop], dtype=float),
            np.radians(dec[start:stop], dtype=float),
        )
        from_axis = np.cos(latitude)
        vectors[start:stop, 0] = from_axis * np.cos(longitude)
        vectors[start:stop, 1] = from_axis * np.sin(longitude)
        vectors[start:stop, 2] = np.sin(latitude)

    map_chunks(convert, len(ra), CHUNK)
    return vectors


def ra_dec(vectors: Floats) -> tuple[Floats, Floats]:
    """Degrees, with RA in [0, 360), from vectors of any length."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    # A tiny negative angle wraps to exactly 360, hence the second remainder.
    return np.degrees(np.arctan2(y, x)) % 360 % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))


def normalised(vectors: Floats) -> Floats:
    """Unit vectors. One of no length, as from points that balance exactly, becomes RA 0, Dec 0."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    length = np.sqrt(x * x + y * y + z * z)[..., None]
    if (length > 0).all():
        return np.asarray(vectors / length)
    return np.where(length > 0, vectors / np.where(length > 0, length, 1), [1.0, 0.0, 0.0])


def east_north(vectors: Floats) -> tuple[Floats, Floats]:
    """The unit vectors that point east and north at each position."""
    ra = np.arctan2(vectors[..., 1], vectors[..., 0])
    east = np.stack([-np.sin(ra), np.cos(ra), np.zeros_like(ra)], axis=-1)
    return east, np.cross(vectors, east)


def chord(degrees: Floats | float) -> Floats:
    """The straight distance between unit vectors that are `degrees` apart."""
    return np.asarray(2 * np.sin(np.radians(np.minimum(degrees, 180.0)) / 2))


def arc(chords: Floats | float) -> Floats:
    """The angle, in degrees, between unit vectors that are `chords` apart."""
    return np.asarray(np.degrees(2 * np.arcsin(np.minimum(np.divide(chords, 2), 1.0))))


def separation(a: Floats, b: Floats) -> Floats:
    """The angle between unit vectors, in degrees."""
    step = a - b
    return arc(np.sqrt(np.einsum("...i,...i", step, step)))
