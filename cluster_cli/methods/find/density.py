"""Haloes on the sphere: how dense one is at a galaxy.

Angles are radians, and `log_z` is ln(1 + z). Every density is per steradian and relative to the field's
own distribution in redshift, so a galaxy with no redshift needs no rule of its own: its redshift factor is 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats
from cluster_cli.kernels.jit import inline
from cluster_cli.sky.wide_tree import Place

Records = NDArray[Any]
Record = Any
Vector = tuple[float, float, float]


def record_type(floats: str, integers: str = "") -> np.dtype[Any]:
    return np.dtype([(name, float) for name in floats.split()] + [(name, int) for name in integers.split()])


# `inverse_nz` is 1 / n(z). `objects` is the density of haloes and lone galaxies around the galaxy,
# `background` that of galaxies in no halo, and `density` that with the haloes added. `brightness` is a score,
# `affinity` how much likelier its light is for a satellite than for the field, and `central_odds` as in `Light`.
GALAXY = record_type("x y z log_z variance inverse_nz brightness affinity central_odds objects background density")
# A cell of sky that the survey missed, whole or in part. `blur` is the mean square distance from its centre.
GAP = record_type("x y z log_z area blur")
# A richness of 0 marks an empty slot. It includes the members in gaps, which leave a share `coverage`. `radius` is
# the geometric mean of the axes, and `stretch` the major axis over it. The rest say how well it is pinned down:
# `central_odds` is what a central adds to the likelihood, `certain` sums its members' probabilities squared, and
# `ambiguity` is their mean chance of being another's.
HALO = record_type(
    "x y z major_x major_y major_z log_z richness coverage radius stretch dispersion"
    " central_odds certain ambiguity objects log_z_variance radius_information dispersion_information"
    " log_ratio log_prior log_odds"
)

PROFILE_ROWS = 100  # to a radius
REDSHIFT_REACH = 4.5  # standard deviations
_STUDENT_PEAK = math.gamma(8) / math.gamma(7.5) / math.sqrt(15 * math.pi)


class Shape(NamedTuple):
    """What a halo's density depends on, as values that a loop can keep in its registers."""

    centre: Place
    major: Vector
    minor: Vector
    per_major: float  # 1 over the major radius
    axis_ratio: float
    peak: float  # the surface density where the profile is 1
    variance: float  # in ln(1 + z)


class HaloPrior(NamedTuple):
    """What the kernels know of haloes in general. Tables have evenly spaced rows."""

    profile: Floats  # from the centre to `reach` radii: surface density, and -2 dln(density)/d(r^2)
    reach: float
    centre_information: float  # Fisher information of one member, at unit radius
    radius_information: float
    by_redshift: Floats  # ln radius and ln dispersion of a pair, and n(z)
    first_log_z: float
    log_z_step: float
    radius_slope: float  # against ln(richness - 1)
    radius_scatter: float
    dispersion_slope: float
    dispersion_scatter: float
    rigidity: float  # how much firmer each member makes the prior against an oversized halo
    abundance: Floats  # from ln richness 0: ln of the haloes per object and unit of ln richness
    abundance_step: float
    most_variance: float  # of a measured ln(1 + z)
    central_mean: float  # of the brightness of a pair's central,
    central_slope: float  # against ln(richness - 1)
    central_width: float
    outlier_share: float  # members whose redshift is far off, for each one whose redshift is not
    shape_variance: float  # of each component of ln(axis ratio)
    overlap_cost: float  # in log odds, for each galaxy that two haloes share


@inline
def look_up(table: Floats, place: float, column: int) -> float:
    place = min(max(place, 0.0), len(table) - 1.000001)
    row = np.uint64(place)
    below = table[row, column]
    return below + (place - row) * (table[row + np.uint64(1), column] - below)  # type: ignore[no-any-return]


@inline
def offset(a: Record, b: Record) -> Vector:
    return a.x - b.x, a.y - b.y, a.z - b.z


@inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def axes(halo: Record) -> tuple[Vector, Vector]:
    x, y, z = halo.major_x, halo.major_y, halo.major_z
    return (x, y, z), (halo.y * z - halo.z * y, halo.z * x - halo.x * z, halo.x * y - halo.y * x)


@inline
def place_of(record: Record) -> Place:
    return record.x, record.y, record.z, record.log_z


@inline
def shape_of(halo: Record) -> Shape:
    major, minor = axes(halo)
    peak = halo.richness / halo.radius**2
    return Shape(
        place_of(halo), major, minor, 1 / (halo.radius * halo.stretch), halo.stretch**2, peak, halo.dispersion**2
    )


@inline
def on_sky(halo: Shape, place: Place, blur: float) -> Vector:
    """The offsets along the halo's axes, and the distance in its radii."""
    step = place[0] - halo.centre[0], place[1] - halo.centre[1], place[2] - halo.centre[2]
    along, across = dot(step, halo.major), dot(step, halo.minor)
    return along, across, math.sqrt(along * along + (across * halo.axis_ratio) ** 2 + blur) * halo.per_major


@inline
def in_redshift(halo: Shape, log_z: float, variance: float) -> tuple[float, float, float, float]:
    """Student's t with 15 degrees of freedom: nearly Gaussian, more forgiving, and with no exponential.

    Returns the density, and for a fit the offset, its precision, and the weight that the tails leave it.
    """
    step, precision = log_z - halo.centre[3], 1 / (halo.variance + variance)
    chi2 = step * step * precision
    tail = 1 / (1 + chi2 * (1 / 15))
    density = _STUDENT_PEAK * math.sqrt(precision) * tail**8 * (chi2 < REDSHIFT_REACH**2)
    return (1.0, 0.0, 0.0, 0.0) if math.isnan(log_z) else (density, step, precision, 16 / 15 * tail * precision)


@inline
def member_weight(galaxy: Record) -> float:
    """What turns a halo's density there into that of such members, over the field's own n(z) and light."""
    return galaxy.affinity * (1.0 if math.isnan(galaxy.log_z) else galaxy.inverse_nz)  # type: ignore[no-any-return]
