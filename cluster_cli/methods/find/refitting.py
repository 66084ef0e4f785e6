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
    LEAST_COVERAGE,
    LEAST_DISPERSION,
    MOST_RADIUS,
    SIZE_FREEDOM,
    UNEVEN_COST,
    UNEVEN_GALAXIES,
    UNUSUAL_SHARE,
)
from cluster_cli.methods.find.density import (
    REDSHIFT_REACH,
    HaloPrior,
    Indexed,
    Record,
    Records,
    Vector,
    axes,
    dot,
    gather,
    in_redshift,
    look_up,
    offset,
    on_sky,
    record_type,
)

_MOST_STEPS = 20
_SETTLED = 0.02  # the largest relative change in a step
_ROOM_TO_GROW = 1.2

# Sums over a halo's galaxies, each weighted by its probability of membership.
# `certain` sums that probability's square, which is what counts as information.
# The members expected in gaps are `hidden`; they add to the sums on the sky, as missing data do.
MOMENTS = record_type(
    "count certain hidden objects pull x y xx yy xy"
    " log_z_pull log_z_shift log_z_information dispersion_gradient dispersion_information"
)


@inline
def _add_on_sky(sums: Record, sample: Record, share: float) -> None:
    pull = share * sample.pull
    sums.pull += pull
    sums.x += pull * sample.along
    sums.y += pull * sample.across
    sums.xx += pull * sample.along**2
    sums.yy += pull * sample.across**2
    sums.xy += pull * sample.along * sample.across


@inline
def _add(sums: Record, halo: Record, galaxy: Record, sample: Record, share: float) -> None:
    sums.count += share
    sums.certain += share * share
    sums.objects += share * galaxy.objects
    _add_on_sky(sums, sample, share)
    if not math.isnan(galaxy.log_z):
        step, precision = galaxy.log_z - halo.log_z, 1 / (halo.dispersion**2 + galaxy.variance)
        weight = 16 * precision / (15 + step * step * precision)
        intrinsic = halo.dispersion**2 * precision
        sums.log_z_pull += share * weight
        sums.log_z_shift += share * weight * step
        sums.log_z_information += share * share * precision
        sums.dispersion_gradient += share * intrinsic * (weight * step * step - 1)
        sums.dispersion_information += 2 * share * intrinsic**2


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
    halo.radius = min(halo.radius * math.exp(expansion), MOST_RADIUS)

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
def _sample(pair: Records, galaxies: Records, prior: HaloPrior, rows: Ints, samples: Records) -> None:
    for slot in range(2):
        halo = pair[slot]
        for i in range(len(rows)):
            sample, galaxy = samples[i, slot], galaxies[np.uint64(rows[i])]
            sample.density = 0.0
            if halo.richness > 0 and on_sky(halo, galaxy, 0.0, prior, sample) < prior.reach:
                sample.density *= in_redshift(halo, galaxy)


@inline
def _weigh(pair: Records, galaxies: Records, rows: Ints, samples: Records, others: Floats, sums: Records) -> None:
    for slot in range(2):
        sums[slot] = sums[2]
        for i in range(len(rows) if pair[slot].richness > 0 else 0):
            if samples[i, slot].density > 0:
                share = samples[i, slot].density / (others[i] + samples[i, 0].density + samples[i, 1].density)
                _add(sums[slot], pair[slot], galaxies[np.uint64(rows[i])], samples[i, slot], share)


@inline
def _add_hidden(pair: Records, gaps: Records, prior: HaloPrior, rows: Ints, sample: Record, sums: Records) -> None:
    for slot in range(2):
        halo = pair[slot]
        for i in range(len(rows) if halo.richness > 0 else 0):
            gap = gaps[np.uint64(rows[i])]
            if on_sky(halo, gap, gap.blur, prior, sample) < prior.reach:
                sums[slot].hidden += sample.density * gap.area
                _add_on_sky(sums[slot], sample, sample.density * gap.area)
        if halo.richness > 0:
            halo.coverage = max(1 - sums[slot].hidden / halo.richness, LEAST_COVERAGE)


@inline
def _central_odds(
    halo: Record, galaxies: Records, prior: HaloPrior, rows: Ints, samples: Records, others: Floats, slot: int
) -> float:
    """How much likelier the members' light is if one near the middle is a central than if all are satellites."""
    usual, odds, total = prior.central_mean + prior.central_slope * math.log(max(halo.richness - 1, 0.5)), 0.0, 0.0
    for i in range(len(rows)):
        sample, galaxy = samples[i, slot], galaxies[np.uint64(rows[i])]
        if sample.density > 0:
            share = sample.density / (others[i] + samples[i, 0].density + samples[i, 1].density)
            nearness = share / (1 + (sample.along**2 + sample.across**2) / (CENTRAL_CORE * halo.radius) ** 2) ** 2
            total += nearness
            if not math.isnan(galaxy.brightness):
                chi2 = galaxy.brightness**2 - ((galaxy.brightness - usual) / prior.central_width) ** 2
                nearness *= UNUSUAL_SHARE + (1 - UNUSUAL_SHARE) * math.exp(chi2 / 2) / prior.central_width
            odds += nearness * galaxy.central_odds
    return odds / total


@inline
def _log_odds(
    pair: Records, galaxies: Records, prior: HaloPrior, rows: Ints, samples: Records, others: Floats, sums: Records
) -> float:
    """For the pair against no halo at all. A halo that stands alone keeps a note of it."""
    log_ratio, log_prior = 0.0, 0.0
    for i in range(len(rows)):
        first, second = samples[i, 0].density, samples[i, 1].density
        if first + second > 0:
            total = others[i] + first + second
            shared = first * second + (first + second) * (others[i] - galaxies[np.uint64(rows[i])].background)
            log_ratio += math.log(total / others[i])
            log_prior -= prior.overlap_cost * shared / total**2
    for slot in range(2):
        if pair[slot].richness > 0:
            log_ratio -= pair[slot].richness * pair[slot].coverage
            if sums[slot].count > 0:
                halo = pair[slot]
                halo.central_odds = _central_odds(halo, galaxies, prior, rows, samples, others, slot)
                halo.log_prior = _log_prior(halo, sums[slot], prior) + math.log(halo.central_odds)
            log_prior += pair[slot].log_prior if sums[slot].count > 0 else -math.inf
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
    index: Indexed,
    gaps: Indexed,
    prior: HaloPrior,
    haloes: Records,
    slots: Ints,
    starts: Records,
    pairs: Records,
    sums: Records,
    gathered: Ints,
    samples: Records,
    others: Floats,
) -> None:
    """Try in turn to replace `haloes[slots[move]]` with a fit from `starts[move]`, or with nothing.

    The rest is scratch: `pairs` is 2 x 2 haloes, before and after, and `sums` three moments, all zero.
    """
    galaxies = index.records
    for move in range(len(slots)):
        for slot in range(2):
            pairs[0, slot], pairs[1, slot] = haloes[slots[move, slot]], starts[move, slot]
        radius, length = _extent(pairs, prior)
        rows = gathered[: gather(index, pairs[1, 0], radius, length, gathered)]
        spare = gathered[len(rows) :]
        gap_rows = spare[: gather(gaps, pairs[1, 0], radius, math.nan, spare)]
        before, after, change = 0.0, 0.0, math.inf
        # Step 0 scores what is there now; the later ones fit what might replace it.
        for step in range(_MOST_STEPS + 1):
            pair = pairs[min(step, 1)]
            _sample(pair, galaxies, prior, rows, samples)
            for i in range(len(rows) if step == 0 else 0):
                galaxy = galaxies[np.uint64(rows[i])]
                others[i] = max(galaxy.density - samples[i, 0].density - samples[i, 1].density, galaxy.background)
            _weigh(pair, galaxies, rows, samples, others, sums)
            _add_hidden(pair, gaps.records, prior, gap_rows, samples[-1, 0], sums)
            if step in (0, _MOST_STEPS) or change < _SETTLED:
                before, after = after, _log_odds(pair, galaxies, prior, rows, samples, others, sums)
                if step > 0:
                    break
                continue
            change = 0.0
            for slot in range(2):
                if pair[slot].richness > 0:
                    if sums[slot].count > 1:
                        change = max(change, _update(pair[slot], sums[slot], prior))
                    if sums[slot].count <= 1 or pair[slot].richness < FEWEST_MEMBERS:
                        pair[slot].richness, change = 0.0, math.inf

        is_better = max(after, 0.0) > before
        for slot in range(2):
            pairs[1, slot].richness *= after > 0
            haloes[slots[move, slot]] = pairs[int(is_better), slot]
        for i in range(len(rows) if is_better else 0):
            fitted = samples[i, 0].density + samples[i, 1].density
            galaxies[np.uint64(rows[i])].density = others[i] + fitted * (after > 0)
