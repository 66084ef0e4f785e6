"""The expectation step of a move: two haloes' densities at the galaxies around them, and their members' sums.

The galaxies are copied into a table `near`, a column each, so that the loops over them run in vector registers. After
them come the gaps, as galaxies that were not seen and have no redshift: their expected members are missing data.
"""

import math

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline
from cluster_cli.methods.find.constants import LEAST_COVERAGE
from cluster_cli.methods.find.density import (
    PROFILE_ROWS,
    HaloPrior,
    Record,
    Records,
    in_redshift,
    look_up,
    member_weight,
    on_sky,
    record_type,
    shape_of,
)

# The rows of `near`. OTHERS is the density of the background and of all haloes that stand still.
X, Y, Z, LOG_Z, VARIANCE, BLUR, WEIGHT, OBJECTS, BACKGROUND, IS_SEEN, OTHERS = NEAR_ROWS = range(11)
# The rows of each halo's `samples`. PULL and Z_PULL are a member's weights in the fit of the centre.
ALONG, ACROSS, DENSITY, PULL, Z_STEP, Z_PRECISION, Z_PULL, MEMBERSHIP = SAMPLE_ROWS = range(8)
VECTOR = 8  # columns, that a loop takes at once

# Sums over a halo's galaxies, each weighted by its probability of membership.
# `certain` sums that probability's square, which is what counts as information.
# The members expected in gaps are `hidden`; they add to the sums on the sky alone.
MOMENTS = record_type(
    "count certain hidden objects pull x y xx yy xy"
    " log_z_pull log_z_shift log_z_information dispersion_gradient dispersion_information"
)


@inline
def copy_near(galaxies: Records, rows: Ints, gaps: Records, gap_rows: Ints, near: Floats) -> int:
    """Returns how many columns it filled: whole vectors, made up with gaps of no area."""
    for i in range(len(rows)):
        galaxy = galaxies[np.uint64(rows[i])]
        near[X, i], near[Y, i], near[Z, i], near[LOG_Z, i] = galaxy.x, galaxy.y, galaxy.z, galaxy.log_z
        near[VARIANCE, i], near[BLUR, i], near[WEIGHT, i] = galaxy.variance, 0.0, member_weight(galaxy)
        near[OBJECTS, i], near[BACKGROUND, i] = galaxy.objects, galaxy.background
        near[IS_SEEN, i], near[OTHERS, i] = 1.0, galaxy.density
    size = -(-(len(rows) + len(gap_rows)) // VECTOR) * VECTOR
    for i in range(len(rows), size):
        is_gap = i - len(rows) < len(gap_rows)
        gap = gaps[gap_rows[i - len(rows)] if is_gap else 0]
        near[X, i], near[Y, i], near[Z, i], near[LOG_Z, i] = gap.x, gap.y, gap.z, math.nan
        near[VARIANCE, i], near[BLUR, i], near[WEIGHT, i] = 0.0, gap.blur, gap.area * is_gap
        near[OBJECTS, i], near[BACKGROUND, i], near[IS_SEEN, i], near[OTHERS, i] = 0.0, 1.0, 0.0, 1.0
    return size


@inline
def sample(halo: Record, prior: HaloPrior, near: Floats, size: int, samples: Floats) -> None:
    """All of a halo's rows but its memberships, which depend on its partner."""
    shape, reach = shape_of(halo), prior.reach
    for i in range(size):
        along, across, distance = on_sky(shape, (near[X, i], near[Y, i], near[Z, i], 0.0), near[BLUR, i])
        density, step, precision, pull = in_redshift(shape, near[LOG_Z, i], near[VARIANCE, i])
        samples[ALONG, i], samples[ACROSS, i], samples[PULL, i] = along, across, distance * PROFILE_ROWS
        samples[DENSITY, i] = shape.peak * density * near[WEIGHT, i] * (distance < reach)
        samples[Z_STEP, i], samples[Z_PRECISION, i], samples[Z_PULL, i] = step, precision, pull
    for i in range(size):  # Apart, since no vector can look a table up.
        row = samples[PULL, i]
        surface, samples[PULL, i] = look_up(prior.profile, row, 0), look_up(prior.profile, row, 1)
        samples[DENSITY, i] *= surface


@inline
def sum_on_sky(halo: Record, near: Floats, size: int, samples: Floats, partner: Floats, sums: Record) -> None:
    """This also sets the memberships, and the halo's coverage."""
    count = certain = hidden = objects = pulls = x = y = xx = yy = xy = 0.0
    for i in range(size):
        density, along, across = samples[DENSITY, i], samples[ALONG, i], samples[ACROSS, i]
        share = density / (near[OTHERS, i] + near[IS_SEEN, i] * (density + partner[DENSITY, i]))
        seen, pull = share * near[IS_SEEN, i], share * samples[PULL, i]
        count, certain, hidden = count + seen, certain + seen * seen, hidden + share * (1 - near[IS_SEEN, i])
        objects += seen * near[OBJECTS, i]
        pulls, x, y = pulls + pull, x + pull * along, y + pull * across
        xx, yy, xy = xx + pull * along * along, yy + pull * across * across, xy + pull * along * across
        samples[MEMBERSHIP, i] = seen
    sums.count, sums.certain, sums.hidden, sums.objects = count, certain, hidden, objects
    sums.pull, sums.x, sums.y, sums.xx, sums.yy, sums.xy = pulls, x, y, xx, yy, xy
    halo.coverage = max(1 - hidden / halo.richness, LEAST_COVERAGE)


@inline
def sum_in_redshift(halo: Record, size: int, samples: Floats, sums: Record) -> None:
    pulls = shift = information = gradient = curvature = 0.0
    for i in range(size):
        share, step, precision = samples[MEMBERSHIP, i], samples[Z_STEP, i], samples[Z_PRECISION, i]
        pull = samples[Z_PULL, i]
        pulls, shift, information = (
            pulls + share * pull,
            shift + share * pull * step,
            information + share**2 * precision,
        )
        gradient, curvature = gradient + share * precision * (pull * step * step - 1), curvature + share * precision**2
    sums.log_z_pull, sums.log_z_shift, sums.log_z_information = pulls, shift, information
    sums.dispersion_gradient = halo.dispersion**2 * gradient
    sums.dispersion_information = 2 * halo.dispersion**4 * curvature
