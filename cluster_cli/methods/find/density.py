"""Haloes on the sphere: which galaxies one reaches, and how dense it is at each of them.

Angles are radians, and `log_z` is ln(1 + z). Every density is per steradian and relative to the field's
own distribution in redshift, so a galaxy with no redshift needs no rule of its own: its redshift factor is 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.tree import Tree
from cluster_cli.methods.find.constants import LEAST_COVERAGE, LEAST_MEMBERSHIP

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
# One halo's share of one galaxy, which is that many radii from its centre.
SHARE = record_type("share distance", "galaxy halo")
# A richness of 0 marks an empty slot. It includes the members in gaps, which leave a share `coverage`. `radius` is
# the geometric mean of the axes, and `stretch` the major axis over it. The rest say how well it is pinned down:
# `central_odds` is what a central adds to the likelihood, `certain` sums its members' probabilities squared, and
# `ambiguity` is their mean chance of being another's.
HALO = record_type(
    "x y z major_x major_y major_z log_z richness coverage radius stretch dispersion"
    " central_odds certain ambiguity objects log_z_variance radius_information dispersion_information"
    " log_ratio log_prior log_odds"
)
# One halo at one galaxy: the offsets along its axes, its density, and the galaxy's pull on its fit.
SAMPLE = record_type("along across density pull")
# Who claims a galaxy: the two densest haloes there, and sums over all that reach it.
CLAIM = record_type("density rival_density distance members objects outliers", "halo rival")

NO_REDSHIFT = -1e9  # the tree's fourth coordinate for a galaxy with no redshift
PROFILE_ROWS = 100  # to a radius
REDSHIFT_REACH = 4.5  # standard deviations
_STUDENT_PEAK = math.gamma(8) / math.gamma(7.5) / math.sqrt(15 * math.pi)


class Indexed(NamedTuple):
    """Galaxies or gaps, in the order of their tree."""

    tree: Tree
    records: Records
    line_of_sight_scale: float  # the tree's fourth coordinate over ln(1 + z)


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
def _is_within(galaxy: Record, centre: Record, radius: float, length: float) -> bool:
    step = offset(galaxy, centre)
    return (dot(step, step) <= radius * radius) & ~(abs(galaxy.log_z - centre.log_z) > length)  # type: ignore[no-any-return]


@inline
def gather(among: Indexed, centre: Record, radius: float, length: float, rows: Ints) -> int:
    """List in `rows` the records in a cylinder of half-length `length`, and count them. NaN is any redshift."""
    tree, scale = among.tree, among.line_of_sight_scale
    near, far = (centre.log_z - length) * scale, (centre.log_z + length) * scale
    next_node, count = 0, 0
    while next_node < len(tree.skip):
        node = np.uint64(next_node)
        gap = (
            max(tree.low[node, 0] - centre.x, centre.x - tree.high[node, 0], 0.0),
            max(tree.low[node, 1] - centre.y, centre.y - tree.high[node, 1], 0.0),
            max(tree.low[node, 2] - centre.z, centre.z - tree.high[node, 2], 0.0),
        )
        is_beyond = (tree.low[node, 3] > far) | ((tree.high[node, 3] < near) & (tree.low[node, 3] > NO_REDSHIFT))
        if is_beyond | (dot(gap, gap) > radius * radius):
            next_node = tree.skip[node]
            continue
        next_node += 1
        if tree.skip[node] == next_node:
            for row in range(tree.start[node], tree.stop[node]):
                rows[np.uint64(count)] = row
                count += _is_within(among.records[np.uint64(row)], centre, radius, length)
    return count


@inline
def on_sky(halo: Record, place: Record, blur: float, prior: HaloPrior, sample: Record) -> float:
    """Fill in a sample as for a galaxy with no redshift, and return its distance in the halo's radii."""
    major, minor = axes(halo)
    step = offset(place, halo)
    sample.along, sample.across = dot(step, major), dot(step, minor)
    scale = 1 / (halo.radius * halo.stretch)  # One division, since they are most of the cost.
    distance = math.sqrt(sample.along**2 + (sample.across * halo.stretch**2) ** 2 + blur) * scale
    sample.density = 0.0
    if distance < prior.reach:
        row = distance * PROFILE_ROWS
        sample.density = look_up(prior.profile, row, 0) * (halo.richness * (scale * halo.stretch) ** 2)
        sample.pull = look_up(prior.profile, row, 1)
    return distance  # type: ignore[no-any-return]


@inline
def in_redshift(halo: Record, galaxy: Record) -> float:
    """Student's t with 15 degrees of freedom: nearly Gaussian, more forgiving, and with no exponential."""
    if math.isnan(galaxy.log_z):
        return galaxy.affinity  # type: ignore[no-any-return]
    precision = 1 / (halo.dispersion**2 + galaxy.variance)
    chi2 = (galaxy.log_z - halo.log_z) ** 2 * precision
    density = _STUDENT_PEAK * math.sqrt(precision) * galaxy.inverse_nz * galaxy.affinity / (1 + chi2 / 15) ** 8
    return density if chi2 < REDSHIFT_REACH**2 else 0.0


@kernel
def claim(
    galaxies: Indexed,
    prior: HaloPrior,
    haloes: Records,
    first: int,
    claims: Records,
    shares: Records,
    rows: Ints,
    samples: Records,
) -> int:
    """Add haloes, numbered from `first`, to the `claims` on each galaxy.

    Their shares of the galaxies' present densities are listed as far as `shares` has room, and counted.
    """
    sample, count = samples[0], 0
    for index in range(len(haloes)):
        halo = haloes[index]
        for i in range(gather(galaxies, halo, prior.reach * halo.radius * halo.stretch, math.nan, rows)):
            galaxy, held = galaxies.records[rows[i]], claims[rows[i]]
            distance = on_sky(halo, galaxy, 0.0, prior, sample)
            members = sample.density * in_redshift(halo, galaxy)
            outliers = 0.0 if math.isnan(galaxy.log_z) else sample.density * prior.outlier_share * galaxy.affinity
            held.members += members
            held.outliers += outliers
            held.objects += members / (halo.richness * halo.coverage)
            density = members + outliers
            if density > held.density:
                held.rival, held.rival_density = held.halo, held.density
                held.halo, held.density, held.distance = first + index, density, distance
            elif density > held.rival_density:
                held.rival, held.rival_density = first + index, density
            if density > LEAST_MEMBERSHIP * galaxy.density:
                if count < len(shares):
                    share = shares[count]
                    share.share, share.distance = density / galaxy.density, distance
                    share.galaxy, share.halo = rows[i], first + index
                count += 1
    return count


@inline
def _parabola(place: Record, blur: float, centre: Record, radius: float, length: float, per_length: float) -> float:
    """In units of the kernel's mean over its disc. `per_length` is 1 over the share of n(z) that it takes in."""
    step, along = offset(place, centre), (place.log_z - centre.log_z) * (1 / length)
    surface = 2 * max(1 - (dot(step, step) + blur) * (1 / radius**2), 0.0)
    return surface if math.isnan(along) else surface * (1 - along * along) * per_length


@kernel
def smooth(
    galaxies: Indexed,
    gaps: Indexed,
    order: Ints,
    kernels: Floats,
    share: float,
    weights: Floats,
    sums: Floats,
    counts: Floats,
    rows: Ints,
) -> None:
    """The density of `weights` over the observed sky around the galaxies in `order`, each one's own left out.

    The kernel is a parabola, for which each galaxy has a row of `kernels`: radius, length and `per_length`. The
    first galaxy whose sum is still NaN becomes an anchor, and serves all within `share` of the kernel: so the cost
    stays linear. An anchor is given the `counts` of galaxies that its sum rests on.
    """
    for anchor in order:
        if not math.isnan(sums[anchor]):
            continue
        centre = galaxies.records[anchor]
        radius, length, per_length = kernels[anchor, 0], kernels[anchor, 1], kernels[anchor, 2]
        disc = area = math.pi * radius**2
        for i in range(gather(gaps, centre, radius, math.nan, rows)):
            gap = gaps.records[np.uint64(rows[i])]
            area -= gap.area * _parabola(gap, gap.blur, centre, radius, length, per_length)
        area = max(area, LEAST_COVERAGE * disc)
        total, heights, squares, served = 0.0, 0.0, 1e-300, 0
        for i in range(gather(galaxies, centre, radius, length, rows)):
            row = np.uint64(rows[i])
            height = _parabola(galaxies.records[row], 0.0, centre, radius, length, per_length) * (row != anchor)
            total, heights, squares = total + weights[row] * height, heights + height, squares + height**2
            rows[np.uint64(served)] = row
            served += _is_within(galaxies.records[row], centre, share * radius, share * length)
        sums[anchor], counts[anchor] = total / area, heights**2 / squares
        total += weights[anchor] * _parabola(centre, 0.0, centre, radius, length, per_length)
        for i in range(served):
            row = np.uint64(rows[i])
            galaxy = galaxies.records[row]
            if math.isnan(sums[row]) and math.isnan(galaxy.log_z) == math.isnan(centre.log_z):
                own = weights[row] * _parabola(galaxy, 0.0, centre, radius, length, per_length)
                sums[row] = max(total - own, 0.0) / area
