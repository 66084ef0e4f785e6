"""The one move of the search: refit two slots from a new start, and keep the result if it is more probable.

With empty slots on either side, that is a birth, a death, a split, a merger or a plain refinement.
All other haloes stand still meanwhile, so a move costs only the galaxies that it reaches.
"""

import math

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.methods.find.constants import (
    CENTRAL_CORE,
    FEWEST_MEMBERS,
    LEAST_DISPERSION,
    LEAST_RADIUS,
    MOST_RADIUS,
    SIZE_FREEDOM,
    UNEVEN_COST,
    UNEVEN_GALAXIES,
    UNUSUAL_SHARE,
)
from cluster_cli.methods.find.density import (
    REDSHIFT_REACH,
    HaloPrior,
    Record,
    Records,
    Vector,
    axes,
    dot,
    look_up,
    offset,
    place_of,
)
from cluster_cli.methods.find.moments import (
    ACROSS,
    ALONG,
    BACKGROUND,
    DENSITY,
    MEMBERSHIP,
    OTHERS,
    copy_near,
    sample,
    sum_in_redshift,
    sum_on_sky,
)
from cluster_cli.sky.wide_tree import WideTree, gather

_MOST_STEPS = 20
_SETTLED = 0.02  # the largest relative change in a step
_ROOM_TO_GROW = 1.2
_HUGE = 1e150


@inline
def _student(residual: float, scatter: float, firmness: float) -> tuple[float, float, float]:
    """A prior with heavy tails, so that clear evidence overrules it: the residual, its precision and its cost."""
    chi2, weight = (residual / scatter) ** 2, firmness * (SIZE_FREEDOM + 1)
    return residual, weight / (SIZE_FREEDOM + chi2) / scatter**2, weight / 2 * math.log(1 + chi2 / SIZE_FREEDOM)


@inline
def _size_priors(halo: Record, prior: HaloPrior) -> tuple[Vector, Vector]:
    """Of ln radius and ln dispersion, about what is usual at this richness and redshift."""
    place, log_mass = (halo.log_z - prior.first_log_z) / prior.log_z_step, math.log(max(halo.richness - 1, 0.5))
    wider = math.log(halo.radius) - look_up(prior.by_redshift, place, 0) - prior.radius_slope * log_mass
    hotter = math.log(halo.dispersion) - look_up(prior.by_redshift, place, 1) - prior.dispersion_slope * log_mass
    firmness = 1 + prior.rigidity * halo.richness * (wider > 0)
    return _student(wider, prior.radius_scatter, firmness), _student(hotter, prior.dispersion_scatter, 1.0)


@inline
def _newton(gradient: float, information: float, size_prior: Vector) -> float:
    """A bounded step towards the peak of a likelihood times a prior."""
    residual, precision, _ = size_prior
    return min(max((gradient - residual * precision) / (information + precision), -0.5), 0.5)


@inline
def _move(halo: Record, x: float, y: float, turn: float) -> None:
    """Shift the centre along the halo's own axes, and turn them."""
    major, minor = axes(halo)
    centre = (
        halo.x + x * major[0] + y * minor[0],
        halo.y + x * major[1] + y * minor[1],
        halo.z + x * major[2] + y * minor[2],
    )
    length = math.sqrt(dot(centre, centre))
    halo.x, halo.y, halo.z = centre = centre[0] / length, centre[1] / length, centre[2] / length
    cos, sin = math.cos(turn), math.sin(turn)
    major = cos * major[0] + sin * minor[0], cos * major[1] + sin * minor[1], cos * major[2] + sin * minor[2]
    tilt = dot(major, centre)
    major = major[0] - tilt * centre[0], major[1] - tilt * centre[1], major[2] - tilt * centre[2]
    length = math.sqrt(dot(major, major))
    halo.major_x, halo.major_y, halo.major_z = major[0] / length, major[1] / length, major[2] / length


@inline
def _update(halo: Record, sums: Record, prior: HaloPrior) -> float:
    """One step of expectation-maximisation under the priors. Returns the size of the step."""
    # Newton's step, since the plain one crawls where most galaxies are background.
    growth = min(max((sums.count - halo.richness * halo.coverage) / sums.certain, -0.5), 1.0)
    halo.richness = max(halo.richness * (1 + growth), min(sums.count / halo.coverage, halo.richness))
    radius_prior, dispersion_prior = _size_priors(halo, prior)

    x, y = sums.x / sums.pull, sums.y / sums.pull
    xx, yy, xy = sums.xx - x * sums.x, sums.yy - y * sums.y, sums.xy - x * sums.y
    # A profile with a sharper edge than a Gaussian's would overshoot.
    damping = min(4 / prior.radius_information, 1.0)
    # The scatter matrix is pulled towards a circle as if by some round members.
    rounding = 2 * halo.radius**2 / prior.shape_variance + xx + yy
    plus = damping * (xx - yy) / rounding + (1 - damping) * (halo.stretch**4 - 1) / (halo.stretch**4 + 1)
    cross = damping * 2 * xy / rounding
    elongation = math.sqrt(plus**2 + cross**2)
    spread = (xx / halo.stretch**2 + yy * halo.stretch**2) / halo.radius**2
    _move(halo, damping * x, damping * y, 0.5 * math.atan2(cross, plus))
    halo.stretch = math.sqrt(math.sqrt((1 + elongation) / (1 - elongation)))
    # The centre uses up one member.
    freedom = 2 * max(sums.count + sums.hidden - 1, 0.0)
    expansion = _newton(spread - freedom, (spread + freedom) / damping, radius_prior)
    halo.radius = min(max(halo.radius * math.exp(expansion), LEAST_RADIUS), MOST_RADIUS)

    gradient = sums.dispersion_gradient
    if sums.log_z_pull > 0:
        halo.log_z += sums.log_z_shift / sums.log_z_pull
        gradient += halo.dispersion**2 * sums.log_z_pull / sums.count
    widening = _newton(gradient, sums.dispersion_information + max(gradient, 0.0), dispersion_prior)
    halo.dispersion = max(halo.dispersion * math.exp(widening), LEAST_DISPERSION)
    return max(abs(growth), abs(expansion), abs(widening), math.sqrt(x * x + y * y) / halo.radius)


@inline
def _log_prior(halo: Record, sums: Record, prior: HaloPrior) -> float:
    """The expected number of haloes that the galaxies could not tell from this one: Laplace's approximation."""
    halo.certain = certain = max(sums.certain, 1.0)
    halo.radius_information = prior.radius_information * (certain - 1)
    halo.dispersion_information = sums.dispersion_information * (certain - 1) / max(sums.count, 1.0)
    field = look_up(prior.by_redshift, (halo.log_z - prior.first_log_z) / prior.log_z_step, 2)
    volume = (
        math.sqrt(2 * math.pi / certain)
        * (2 * math.pi * halo.radius**2 / (prior.centre_information * certain))
        * min(field * math.sqrt(2 * math.pi / sums.log_z_information), 1.0)
        / math.sqrt(1 + prior.radius_scatter**2 * halo.radius_information)
        / math.sqrt(1 + prior.dispersion_scatter**2 * halo.dispersion_information)
        / (1 + prior.shape_variance * halo.radius_information / 4)
    )
    radius_prior, dispersion_prior = _size_priors(halo, prior)
    cost = radius_prior[2] + dispersion_prior[2] + 2 * math.log(halo.stretch) ** 2 / prior.shape_variance
    ambiguous = max(sums.count - sums.certain, 0.0)
    cost += UNEVEN_COST * ambiguous**2 / (ambiguous + UNEVEN_GALAXIES)
    halo.ambiguity = ambiguous / sums.count
    abundance = look_up(prior.abundance, math.log(halo.richness) / prior.abundance_step, 0)
    halo.objects, halo.log_z_variance = sums.objects / sums.count, 1 / sums.log_z_information
    return abundance + math.log(volume * halo.objects) - cost


@inline
def _central_odds(halo: Record, galaxies: Records, prior: HaloPrior, rows: Ints, samples: Floats) -> float:
    """How much likelier the members' light is if one near the middle is a central than if all are satellites."""
    usual, odds, total = prior.central_mean + prior.central_slope * math.log(max(halo.richness - 1, 0.5)), 0.0, 0.0
    per_core = 1 / (CENTRAL_CORE * halo.radius) ** 2
    for i in range(len(rows)):
        galaxy = galaxies[np.uint64(rows[i])]
        nearness = samples[MEMBERSHIP, i] / (1 + (samples[ALONG, i] ** 2 + samples[ACROSS, i] ** 2) * per_core) ** 2
        total += nearness
        if not math.isnan(galaxy.brightness) and nearness > 0:
            chi2 = galaxy.brightness**2 - ((galaxy.brightness - usual) / prior.central_width) ** 2
            nearness *= UNUSUAL_SHARE + (1 - UNUSUAL_SHARE) * math.exp(chi2 / 2) / prior.central_width
        odds += nearness * galaxy.central_odds
    return odds / total


@inline
def _log_odds(
    pair: Records, galaxies: Records, prior: HaloPrior, rows: Ints, near: Floats, samples: Floats, sums: Records
) -> float:
    """For the pair against no halo at all. A halo that stands alone keeps a note of it."""
    log_ratio, log_prior, ratio = 0.0, 0.0, 1.0
    for i in range(len(rows)):
        first, second, others = samples[0, DENSITY, i], samples[1, DENSITY, i], near[OTHERS, i]
        total = others + first + second
        log_prior -= (
            prior.overlap_cost * (first * second + (first + second) * (others - near[BACKGROUND, i])) / total**2
        )
        ratio *= total / others
        if ratio > _HUGE:  # One logarithm serves many galaxies.
            log_ratio, ratio = log_ratio + math.log(ratio), 1.0
    log_ratio += math.log(ratio)
    for slot in range(len(pair)):
        halo = pair[slot]
        if halo.richness > 0:
            log_ratio -= halo.richness * halo.coverage
            if sums[slot].count > 0:
                halo.central_odds = _central_odds(halo, galaxies, prior, rows, samples[slot])
                halo.log_prior = _log_prior(halo, sums[slot], prior) + math.log(halo.central_odds)
            log_prior += halo.log_prior if sums[slot].count > 0 else -math.inf
    pair[0].log_ratio, pair[0].log_odds = log_ratio, log_ratio + log_prior
    return log_ratio + log_prior


@inline
def _extent(pairs: Records, prior: HaloPrior) -> tuple[float, float]:
    """The cylinder around the first start that holds all four haloes."""
    centre, radius, length = pairs[1, 0], 0.0, 0.0
    for index in range(4):
        halo, room = pairs[index // 2, index % 2], _ROOM_TO_GROW if index >= 2 else 1.0
        if halo.richness > 0:
            step = offset(halo, centre)
            radius = max(radius, math.sqrt(dot(step, step)) + room * prior.reach * halo.radius * halo.stretch)
            window = REDSHIFT_REACH * math.sqrt((room * halo.dispersion) ** 2 + prior.most_variance)
            length = max(length, abs(halo.log_z - centre.log_z) + window)
    return radius, length


@kernel
def try_moves(
    tree: WideTree,
    galaxies: Records,
    gap_tree: WideTree,
    gaps: Records,
    prior: HaloPrior,
    haloes: Records,
    slots: Ints,
    starts: Records,
    pairs: Records,
    sums: Records,
    scratch: Ints,
    near: Floats,
    samples: Floats,
) -> None:
    """Try in turn to replace `haloes[slots[move]]` with a fit from `starts[move]`, or with nothing.

    The rest is scratch: `pairs` is 2 x 2 haloes, before and after, and each slot has its `sums` and `samples`.
    """
    for move in range(len(slots)):
        for slot in range(len(sums)):
            pairs[0, slot], pairs[1, slot] = haloes[slots[move, slot]], starts[move, slot]
        centre, (radius, length) = place_of(pairs[1, 0]), _extent(pairs, prior)
        rows, spare = scratch[: gather(tree, centre, radius, length, scratch)], scratch[tree.size :]
        size = copy_near(galaxies, rows, gaps, spare[: gather(gap_tree, centre, radius, math.nan, spare)], near)
        before, after, change = 0.0, 0.0, math.inf
        # Step 0 scores what is there now; the later ones fit what might replace it.
        for step in range(_MOST_STEPS + 1):
            pair = pairs[min(step, 1)]
            for slot in range(len(pair)):
                if pair[slot].richness > 0:
                    sample(pair[slot], prior, near, size, samples[slot])
                for i in range(0 if pair[slot].richness > 0 else size):
                    samples[slot, DENSITY, i] = 0.0
            for i in range(len(rows) if step == 0 else 0):
                others = near[OTHERS, i] - samples[0, DENSITY, i] - samples[1, DENSITY, i]
                near[OTHERS, i] = max(others, near[BACKGROUND, i])
            for slot in range(len(pair)):
                if pair[slot].richness > 0:
                    sum_on_sky(pair[slot], near, size, samples[slot], samples[1 - slot], sums[slot])
                    sum_in_redshift(pair[slot], size, samples[slot], sums[slot])
            if step == 0 or step == _MOST_STEPS or change < _SETTLED:
                before, after = after, _log_odds(pair, galaxies, prior, rows, near, samples, sums)
                if step > 0:
                    break
                continue
            change = 0.0
            for slot in range(len(pair)):
                if pair[slot].richness > 0:
                    if sums[slot].count > 1:
                        change = max(change, _update(pair[slot], sums[slot], prior))
                    if sums[slot].count <= 1 or pair[slot].richness < FEWEST_MEMBERS:
                        pair[slot].richness, change = 0.0, math.inf

        is_better = max(after, 0.0) > before
        for slot in range(len(sums)):
            pairs[1, slot].richness *= after > 0
            haloes[slots[move, slot]] = pairs[int(is_better), slot]
        for i in range(len(rows) if is_better else 0):
            fitted = samples[0, DENSITY, i] + samples[1, DENSITY, i]
            galaxies[np.uint64(rows[i])].density = near[OTHERS, i] + fitted * (after > 0)
