"""Unclustered catalogs that cover the same ground as the data."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, spread_rows
from cluster_cli.errors import ClusterError
from cluster_cli.sky.coverage import Coverage
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.footprint import footprint
from cluster_cli.sky.projection import DEGREES_PER_RADIAN
from cluster_cli.sky.sphere import ra_dec, unit_vectors

SHAPES = ("hull", "box", "pca")
Sampler = Callable[[int, np.random.Generator], Floats]


@dataclass(frozen=True)
class Randoms:
    """A survey's random catalog."""

    values: Floats  # a row each: RA and DEC in degrees, or the clustered columns
    name: str = "randoms"


def reference_sampler(field: Field, reference: str | Randoms) -> Sampler:
    """Draws points in the field's space."""
    points = field.points if field.line_of_sight_scale is None else field.points[:, :-1]
    if isinstance(reference, Randoms):
        draw = _from_randoms(field, reference)
    elif reference == "hull":
        draw = Coverage.of(field).draw if isinstance(field, SkyField) else footprint(field).sample
    elif field.is_curved:
        draw = _band(points)
    elif reference == "pca":
        draw = _box(points, np.linalg.eigh(np.atleast_2d(np.cov(points.T, bias=True)))[1])
    else:
        draw = _box(points, _tightest_axes(points) if field.is_sky else np.eye(points.shape[1]))
    return draw if points.shape == field.points.shape else _with_line_of_sight(draw, field.points[:, -1])


def _box(points: Floats, axes: Floats) -> Sampler:
    """Uniform in the smallest box whose sides follow the columns of `axes`."""
    # An eigenvector's sign is arbitrary, and the draws must not depend on it.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    turned = points @ axes
    low, high = turned.min(axis=0), turned.max(axis=0)
    return lambda count, rng: rng.uniform(low, high, (count, len(axes))) @ axes.T


def _tightest_axes(points: Floats) -> Floats:
    """The sky has no preferred axes, so a box there is turned to fit as closely as it can."""
    angles = np.radians(np.arange(180))
    directions = np.array([np.cos(angles), np.sin(angles)])
    widths = np.ptp(points[spread_rows(len(points), 10_000)] @ directions, axis=0)
    best = np.argmin(widths[:90] * widths[90:])
    return np.asarray(directions[:, [best, best + 90]])


def _band(points: Floats) -> Sampler:
    """A box on the sphere: ranges of longitude and latitude about the great circle along the field."""
    longitude, latitude = ra_dec(points[:, [2, 0, 1]])
    along, across = (longitude + 180) % 360 - 180, np.sin(np.radians(latitude))

    def draw(count: int, rng: np.random.Generator) -> Floats:
        longitudes, sines = rng.uniform([along.min(), across.min()], [along.max(), across.max()], (count, 2)).T
        return unit_vectors(longitudes, np.degrees(np.arcsin(sines)))[:, [1, 2, 0]] * DEGREES_PER_RADIAN

    return draw


def _from_randoms(field: Field, randoms: Randoms) -> Sampler:
    if isinstance(field, SkyField):
        vectors, centre = unit_vectors(*randoms.values.T), field.projection.centre
        radius = np.arccos(min((field.vectors @ centre).min(), 1))
        # One random catalog often serves a whole survey of fields; only the part around this one counts.
        pool = field.projection.project(vectors[vectors @ centre >= np.cos(min(1.05 * radius, np.pi))])
    else:
        pool = (randoms.values - field.offset) / field.scale

    def draw(count: int, rng: np.random.Generator) -> Floats:
        if len(pool) < count:
            raise ClusterError(
                f"{randoms.name} has {len(pool):,} rows in this field, and a reference set needs {count:,}; "
                "give --reference a denser random catalog, or hull"
            )
        return pool[rng.choice(len(pool), count, replace=False)]

    return draw


def _with_line_of_sight(on_sky: Sampler, observed: Floats) -> Sampler:
    """Adds the line of sight from the catalog's own n(z), smoothed by Silverman's rule to remove its clusters."""
    smoothing = 1.06 * observed.std() * len(observed) ** -0.2

    def draw(count: int, rng: np.random.Generator) -> Floats:
        return np.column_stack([on_sky(count, rng), rng.normal(rng.choice(observed, count), smoothing)])

    return draw
