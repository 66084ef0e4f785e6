"""Haloes on the sphere: which galaxies one reaches, and how dense it is at each of them.

Angles are radians, and `log_z` is ln(1 + z). Every density is per steradian and relative to the field's
own distribution in redshift, so a galaxy with no redshift needs no rule of its own: its redshift factor is 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.tree import Tree

Records = NDArray[Any]
Record = Any
Vector = tuple[float, float, float]


def record_type(floats: str, integers: str = "") -> np.dtype[Any]:
    return np.dtype([(name, float) for name in floats.split()] + [(name, int) for name in integers.split()])


# `inverse_nz` is 1 / n(z). `objects` is the density of haloes and lone galaxies around the galaxy,
# `background` that of galaxies in no halo, and `density` that with the haloes added.
GALAXY = record_type("x y z log_z variance inverse_nz objects background density")
# A richness of 0 marks an empty slot. `radius` is the geometric mean of the axes, and `stretch` the major
# axis over it. The last four say how well the galaxies pin the halo down.
HALO = record_type(
    "x y z major_x major_y major_z log_z richness radius stretch dispersion"
    " radius_information dispersion_information log_ratio log_odds"
)
# One halo at one galaxy: the offsets along its axes, its density, and the galaxy's pull on its fit.
SAMPLE = record_type("along across density pull")
# Who claims a galaxy: the two densest haloes there, and sums over all that reach it.
CLAIM = record_type("density rival_density distance members objects outliers", "halo rival")

NO_REDSHIFT = -1e9  # the tree's fourth coordinate for a galaxy with no redshift
PROFILE_ROWS = 100  # to a radius
REDSHIFT_REACH = 4.5  # standard deviations
_STUDENT_PEAK = math.gamma(8) / math.gamma(7.5) / math.sqrt(15 * math.pi)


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
    abundance: Floats  # from ln richness 0: ln of the haloes per object and unit of ln richness
    abundance_step: float
    most_variance: float  # of a measured ln(1 + z)
    line_of_sight_scale: float  # the tree's fourth coordinate over ln(1 + z)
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
def gather(
    tree: Tree, galaxies: Records, prior: HaloPrior, centre: Record, radius: float, length: float, rows: Ints
) -> int:
    """List in `rows` the galaxies in a cylinder of half-length `length`, and count them. NaN is any redshift."""
    near, far = (centre.log_z - length) * prior.line_of_sight_scale, (centre.log_z + length) * prior.line_of_sight_scale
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
                count += _is_within(galaxies[np.uint64(row)], centre, radius, length)
    return count


@inline
def on_sky(halo: Record, galaxy: Record, prior: HaloPrior, sample: Record) -> float:
    """Fill in a sample as if the galaxy had no redshift, and return its distance in the halo's radii."""
    major, minor = axes(halo)
    step = offset(galaxy, halo)
    sample.along, sample.across = dot(step, major), dot(step, minor)
    scale = 1 / (halo.radius * halo.stretch)  # One division, since they are most of the cost.
    distance = math.sqrt(sample.along**2 + (sample.across * halo.stretch**2) ** 2) * scale
    sample.density = 0.0
    if distance < prior.reach:
        place = distance * PROFILE_ROWS
        sample.density = look_up(prior.profile, place, 0) * (halo.richness * (scale * halo.stretch) ** 2)
        sample.pull = look_up(prior.profile, place, 1)
    return distance  # type: ignore[no-any-return]


@inline
def in_redshift(halo: Record, galaxy: Record) -> float:
    """Student's t with 15 degrees of freedom: nearly Gaussian, more forgiving, and with no exponential."""
    if math.isnan(galaxy.log_z):
        return 1.0
    precision = 1 / (halo.dispersion**2 + galaxy.variance)
    chi2 = (galaxy.log_z - halo.log_z) ** 2 * precision
    density = _STUDENT_PEAK * math.sqrt(precision) * galaxy.inverse_nz / (1 + chi2 / 15) ** 8
    return density if chi2 < REDSHIFT_REACH**2 else 0.0


@kernel
def claim(
    tree: Tree,
    galaxies: Records,
    prior: HaloPrior,
    haloes: Records,
    first: int,
    claims: Records,
    rows: Ints,
    samples: Records,
) -> None:
    """Add the haloes from `first` on to the `claims` on each galaxy."""
    sample = samples[0]
    for index in range(first, len(haloes)):
        halo = haloes[index]
        for i in range(gather(tree, galaxies, prior, halo, prior.reach * halo.radius * halo.stretch, math.nan, rows)):
            galaxy, held = galaxies[rows[i]], claims[rows[i]]
            distance = on_sky(halo, galaxy, prior, sample)
            members = sample.density * in_redshift(halo, galaxy)
            outliers = 0.0 if math.isnan(galaxy.log_z) else sample.density * prior.outlier_share
            held.members += members
            held.outliers += outliers
            held.objects += members / halo.richness
            density = members + outliers
            if density > held.density:
                held.rival, held.rival_density = held.halo, held.density
                held.halo, held.density, held.distance = index, density, distance
            elif density > held.rival_density:
                held.rival, held.rival_density = index, density


@inline
def _parabola(galaxy: Record, centre: Record, radius: float, length: float) -> float:
    step, along = offset(galaxy, centre), (galaxy.log_z - centre.log_z) * (1 / length)
    surface = (1 - dot(step, step) * (1 / radius**2)) * (2 / math.pi / radius**2)
    return surface if math.isnan(along) else surface * (1 - along * along) * (centre.inverse_nz * 0.75 / length)


@kernel
def smooth(
    tree: Tree,
    galaxies: Records,
    prior: HaloPrior,
    order: Ints,
    radii: Floats,
    lengths: Floats,
    share: float,
    weights: Floats,
    sums: Floats,
    is_anchor: Bools,
    rows: Ints,
) -> None:
    """The density of `weights` around the galaxies in `order`, leaving each one's own weight out.

    The kernel is a parabola out to each galaxy's own radius and length. The first galaxy whose sum is
    still NaN becomes an anchor, and serves all within `share` of the kernel: so the cost stays linear.
    """
    for anchor in order:
        if not math.isnan(sums[anchor]):
            continue
        is_anchor[anchor] = True
        centre, radius, length = galaxies[anchor], radii[anchor], lengths[anchor]
        total, served = 0.0, 0
        for i in range(gather(tree, galaxies, prior, centre, radius, length, rows)):
            row = np.uint64(rows[i])
            total += weights[row] * _parabola(galaxies[row], centre, radius, length)
            rows[np.uint64(served)] = row
            served += _is_within(galaxies[row], centre, share * radius, share * length)
        for i in range(served):
            row = np.uint64(rows[i])
            if math.isnan(sums[row]) and math.isnan(galaxies[row].log_z) == math.isnan(centre.log_z):
                sums[row] = max(total - weights[row] * _parabola(galaxies[row], centre, radius, length), 0.0)
