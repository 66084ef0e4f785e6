"""From positions to the page. On the sky, x is degrees east and y degrees north, and x is drawn leftwards."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, spread_rows
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.projection import DEGREES_PER_RADIAN
from cluster_cli.sky.sphere import east_north, normalised, ra_dec

_STEREOGRAPHIC_REACH = 75  # degrees from the centre, where it magnifies by 1.6


@dataclass(frozen=True)
class Stereographic:
    """Keeps clusters round, and north up at the centre."""

    frame: Floats  # rows: east, north, the centre

    @classmethod
    def around(cls, centre: Floats) -> "Stereographic":
        return cls(np.array([*east_north(centre), centre]))

    @property
    def central_ra(self) -> float:
        return float(ra_dec(self.frame[2])[0])

    def place(self, vectors: Floats) -> Floats:
        turned = vectors @ self.frame.T
        return np.asarray(turned[..., :2] * (2 * DEGREES_PER_RADIAN / np.maximum(1 + turned[..., 2:], 1e-9)))

    def locate(self, xy: Floats) -> Floats:
        half = xy / (2 * DEGREES_PER_RADIAN)
        height = 1 - np.sum(half**2, axis=-1, keepdims=True)
        return normalised(np.concatenate([2 * half, height], axis=-1) @ self.frame)


@dataclass(frozen=True)
class Hammer:
    """The whole sky in equal areas."""

    central_ra: float

    def place(self, vectors: Floats) -> Floats:
        x, y, z = np.moveaxis(vectors, -1, 0)
        half_ra = (np.arctan2(y, x) - np.radians(self.central_ra - 180)) % (2 * np.pi) / 2 - np.pi / 2
        from_axis = np.sqrt(x * x + y * y)
        scale = np.sqrt(2 / (1 + from_axis * np.cos(half_ra))) * DEGREES_PER_RADIAN
        return np.stack([2 * from_axis * np.sin(half_ra) * scale, z * scale], axis=-1)

    def locate(self, xy: Floats) -> Floats:
        """Places beyond the rim wrap round."""
        x, y = np.moveaxis(xy, -1, 0) / DEGREES_PER_RADIAN
        scale = np.sqrt(np.maximum(1 - (x / 4) ** 2 - (y / 2) ** 2, 0))
        ra = 2 * np.arctan2(scale * x, 4 * scale**2 - 2) + np.radians(self.central_ra)
        dec = np.arcsin(np.clip(scale * y, -1, 1))
        return np.stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)], axis=-1)


@dataclass(frozen=True)
class Plain:
    """A table's first two columns. A lone column lies along y = 0."""

    names: tuple[str, ...]

    def place(self, values: Floats) -> Floats:
        return values[..., :2] if len(self.names) > 1 else values * [1, 0]

    def locate(self, xy: Floats) -> Floats:
        return xy[..., : len(self.names)]


Chart = Stereographic | Hammer | Plain


def chart_of(field: Field) -> Chart:
    if not isinstance(field, SkyField):
        return Plain(field.names)
    centre = field.projection.centre
    if (field.vectors @ centre).min() > np.cos(np.radians(_STEREOGRAPHIC_REACH)):
        return Stereographic.around(centre)
    # The seam goes in the widest stretch of RA with no galaxies, if there is one to speak of.
    ra = np.sort(ra_dec(field.take(spread_rows(len(field.points), 100_000)).vectors)[0])
    gaps = np.diff(ra, append=ra[0] + 360)
    widest = np.argmax(gaps)
    return Hammer(30 * round((ra[widest] + gaps[widest] / 2 + 180) / 30) % 360 if gaps[widest] > 30 else 180)


def unwrapped(chart: Stereographic | Hammer, ra: Floats) -> Floats:
    """Running on past 0 or 360, with the chart's seam."""
    return np.asarray((ra - chart.central_ra + 180) % 360 - 180 + chart.central_ra)


def trace(chart: Chart, lines: Floats) -> Floats:
    """Lines of positions on the page, broken where they cross the seam of the whole sky."""
    xy = chart.place(lines)
    if isinstance(chart, Hammer):
        x = xy[..., 0]
        xy[..., 1:, :][(x[..., 1:] * x[..., :-1] < 0) & (np.abs(np.diff(x)) > 30)] = np.nan
    return xy
