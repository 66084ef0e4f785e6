"""How galaxies fill haloes in this catalog: the central's luminosity, and the number of satellites that are seen."""

import math
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.methods.fof.constants import GATHERED_VOLUME
from cluster_cli.methods.fof.density import Density
from cluster_cli.report.haloes import constants as usual
from cluster_cli.report.haloes.abundance import matched, smooth_prior
from cluster_cli.report.haloes.census import Census
from cluster_cli.report.haloes.light import Light
from cluster_cli.report.haloes.shells import Shells, log_redshift

MASS_STEP = 0.06
_MASSES = np.arange(10, 15.7, MASS_STEP)  # for h = 1
_MASS_KNOTS, _Z_KNOTS = np.linspace(10.5, 15, 8), 6
_BEND_MASS, _BEND_LOG_Z = 0.77, 0.1  # a relation can bend over this many dex, and evolve over this in ln(1 + z)
_LUMINOSITY_STEP = 0.15
_MASS_DOUBT = 0.5  # dex, by which a luminosity may belong to other haloes than the published ones
_ANY_BAND = 0.5  # dex
_ABUNDANCE_DOUBT = 1.0  # in ln density at one luminosity, of the published relation in an unknown band
_DWARFS = -0.15  # dex from the transition mass
_RICH, _BELIEF = 4, 20  # satellites that show a mass; groups that would say as much as the published scatter
_SATELLITE_BINS = np.array([2, 4, 7, 12, 20, 35, 60, 110, 200, 400])  # the fewest in each
_LN_MEANS = np.linspace(-12, 8, 161)
_SEEN_WIDTH = 0.4  # dex of mass, over which centrals come to be seen
_UNKNOWN_DEPTH = 0.7  # dex of doubt in the number of satellites, with neither magnitudes nor a volume
_NORMAL = np.linspace(-8, 8, 321)
_NORMAL_SHARES = np.array([math.erfc(-x / 2**0.5) / 2 for x in _NORMAL])


def trial_masses(shells: Shells) -> Floats:
    return _MASSES - math.log10(shells.haloes.little_h)


def halo_densities(shells: Shells) -> Floats:
    """To a cubic Mpc, by shell and trial mass."""
    return shells.haloes.mass_function(trial_masses(shells), shells.z[:, None]) * MASS_STEP


def central_scatter(census: Census, light: Light) -> float:
    """In dex at one mass: that among rich groups of like number and depth, less what their masses' own spread adds."""
    rich = census.take((census.satellites >= _RICH) & np.isfinite(census.brightest))
    limits = light.limit(log_redshift(rich.z))
    terms = np.column_stack([np.log(rich.satellites / rich.coverage), *(limits**power for power in range(3))])
    freedom = len(limits) - terms.shape[1]
    if freedom <= 0:
        return usual.CENTRAL_SCATTER
    misses = rich.brightest - terms @ np.linalg.lstsq(terms, rich.brightest)[0]
    of_masses = (usual.CENTRAL_SLOPE / math.log(10)) ** 2 * (np.mean(1 / rich.satellites) + usual.NUMBER_SCATTER**2)
    variance = max((np.ptp(np.quantile(misses, [0.16, 0.84])) / 2) ** 2 * len(misses) / freedom - of_masses, of_masses)
    return math.sqrt((freedom * variance + _BELIEF * usual.CENTRAL_SCATTER**2) / (freedom + _BELIEF))


def central_luminosities(light: Light, luminosity: Floats, log_z: Floats, weights: Floats, scatter: float) -> Floats:
    """At each trial mass, from the centrals that are seen, each of which stands for `weights` of them."""
    shells, above = light.shells, _MASSES - usual.LOG_TRANSITION_MASS
    published = usual.LOG_L_STAR + math.log10(usual.CENTRAL_AMPLITUDE / shells.haloes.little_h**2)
    # Dwarfs go on as a power law, where the published cut-off was never measured.
    measured = np.maximum(above, _DWARFS)
    cut_off = (1 - 10**-measured) / math.log(10) + 10**-_DWARFS * (above - measured)
    relation = published + usual.CENTRAL_SLOPE * above + cut_off

    shell, limits = shells.shell_of(log_z), light.limit(shells.edges[1:])
    used = (shell >= 0) & np.isfinite(luminosity)
    edges = limits.min() + _LUMINOSITY_STEP * np.arange(30)
    is_complete = edges[:-1] >= limits[:, None]  # by shell and bin
    counts = np.histogram2d(shell[used], luminosity[used], [np.arange(len(limits) + 1), edges], weights=weights[used])
    counts, volumes = (counts[0] * is_complete).sum(axis=0), shells.volumes @ is_complete
    haloes = (is_complete.T * shells.volumes) @ halo_densities(shells)

    def bent(offsets: Floats) -> Floats:
        return np.maximum.accumulate(relation + np.interp(_MASSES, _MASS_KNOTS, offsets))

    def expected(offsets: Floats) -> Floats:
        shares = _normal_share((edges[:, None] - bent(offsets)) / scatter)
        return np.asarray((haloes * np.diff(shares, axis=0)).sum(axis=1))

    # The few brightest are as likely to be stars, blends or wrong redshifts.
    systematic = np.diag(usual.COUNT_DOUBT**2 + (10 / (counts + 1)) ** 2)
    slopes = np.interp(_MASS_KNOTS, _MASSES, np.gradient(relation, MASS_STEP))
    prior = smooth_prior(
        _ANY_BAND, np.hypot(usual.SHAPE_DOUBT, _MASS_DOUBT * slopes), _MASS_KNOTS[:, None] / _BEND_MASS
    )
    by_abundance = bent(matched(expected, counts, systematic, prior)[0])
    # Each part of the relation is believed as far as the volume in which it is seen is a fair one.
    cosmic = shells.cosmic_scatter(np.interp(by_abundance, edges[:-1], volumes))
    return np.maximum.accumulate(relation + (by_abundance - relation) / (1 + (cosmic / _ABUNDANCE_DOUBT) ** 2))


def threshold_masses(z: Floats, count: float, shells: Shells) -> Floats:
    """By shell, the mass above which haloes are as common as the centrals among `count` galaxies at redshifts `z`."""
    area = shells.area / math.radians(1) ** 2
    counted = Density.counted(np.expm1(log_redshift(z)), count, area, shells.haloes.cosmology, GATHERED_VOLUME)
    ln_centrals = math.log(usual.CENTRAL_SHARE) - 3 * np.log(counted.spacing(shells.z))
    heavier = np.log(np.cumsum(halo_densities(shells)[:, ::-1], axis=1))
    # More light haloes scatter into view than heavy ones out of it, since they fall in number about as 1 / M.
    masses = trial_masses(shells)[::-1] - MASS_STEP / 2 + math.log(10) * _SEEN_WIDTH**2 / 2
    return np.array([np.interp(density, row, masses) for density, row in zip(ln_centrals, heavier, strict=True)])


@dataclass(frozen=True)
class Satellites:
    ln_mean: Floats  # seen, by shell and trial mass
    ln_seen: Floats  # the chance that the halo has a central that is seen, likewise
    doubt: float  # dex, common to all
    from_abundance: float  # the share of the variance before that the counts removed

    @classmethod
    def of(cls, census: Census, shells: Shells, thresholds: Floats, knows_depth: bool) -> "Satellites":
        """`thresholds` are by shell the masses whose centrals are just seen."""
        above = trial_masses(shells) - thresholds[:, None]
        seen = np.maximum(_normal_share(above / _SEEN_WIDTH), 1e-15)
        published = above - math.log10(usual.SATELLITE_MASS_RATIO)
        knots = np.linspace(shells.log_z[0], shells.log_z[-1], _Z_KNOTS)
        haloes, bin_shares = halo_densities(shells) * shells.volumes[:, None] * seen, _bin_shares()

        def ln_mean(bends: Floats) -> Floats:
            """The slope turns about ten satellites."""
            dex = published + np.interp(shells.log_z, knots, bends[1:])[:, None] + bends[0] * (published - 1)
            return np.asarray(math.log(10) * dex)

        def expected(bends: Floats) -> Floats:
            place = np.interp(ln_mean(bends), _LN_MEANS, np.arange(len(_LN_MEANS)) * (1 - 1e-12))
            cell = place.astype(np.int64) + len(_LN_MEANS) * shells.slab_of(shells.log_z)[:, None]
            size, beyond = usual.SLABS * len(_LN_MEANS), haloes * (place % 1)
            by_mean = np.bincount(cell.ravel(), (haloes - beyond).ravel(), size)
            by_mean += np.bincount(cell.ravel() + 1, beyond.ravel(), size)
            return np.ravel(by_mean.reshape(usual.SLABS, -1) @ bin_shares)

        numbers, slabs = census.satellites / census.coverage, shells.slab_of(log_redshift(census.z))
        edges = [np.arange(usual.SLABS + 1), np.append(_SATELLITE_BINS - 0.5, 1e9)]
        counts = np.histogram2d(slabs, numbers, edges)[0].ravel()
        # Groups as poor as most that are found may be false, or missed.
        poorest = np.median(numbers) + 1 if len(numbers) else np.inf
        unsure = usual.COUNT_DOUBT**2 + np.minimum(poorest / (_SATELLITE_BINS + 1), 30) ** 4
        cosmic = np.diag(shells.cosmic_scatter(shells.by_slab(shells.volumes)) ** 2)
        systematic = np.kron(cosmic, np.ones((len(unsure),) * 2)) + np.diag(np.tile(unsure, usual.SLABS))

        # Where the galaxies are, and so where the volume matters.
        shares = np.bincount(shells.shell_of(log_redshift(census.z)) + 1, numbers, usual.SHELLS + 1)[1:] + 1e-9
        shares /= shares.sum()
        typical = np.array([0, *(shares @ np.interp(shells.log_z, knots, knot) for knot in np.eye(_Z_KNOTS))])
        depth = 0 if knows_depth else min(float(shells.cosmic_scatter(shells.volumes.sum())), _UNKNOWN_DEPTH)
        prior = np.diag([usual.SHAPE_DOUBT**2, *np.zeros(_Z_KNOTS)])
        # Only time and a change in what is seen can alter the relation. Any other trend in the counts is structure.
        places = np.column_stack([knots / _BEND_LOG_Z, np.interp(knots, shells.log_z, thresholds) / _BEND_MASS])
        prior[1:, 1:] = smooth_prior(
            math.hypot(usual.OCCUPATION_DOUBT, depth), np.full(_Z_KNOTS, usual.OCCUPATION_DOUBT), places
        )
        bends, covariance = matched(expected, counts, systematic, prior)
        before, after = (float(typical @ matrix @ typical) for matrix in (prior, covariance))
        return cls(ln_mean(bends), np.log(seen), math.hypot(after**0.5, usual.MASS_FUNCTION_DOUBT), 1 - after / before)


def ln_chance_of_number(number: Floats | float, ln_mean: Floats) -> Floats:
    """A negative binomial, but for the terms that the mean does not change."""
    shape = usual.NUMBER_SCATTER**-2
    return np.asarray(number * ln_mean - (number + shape) * np.log(shape + np.exp(ln_mean)))


def _bin_shares() -> Floats:
    """The chance of each bin of satellites, for each of the means."""
    shape, numbers = usual.NUMBER_SCATTER**-2, np.arange(_SATELLITE_BINS[-1])
    ways = np.cumsum(np.log(np.append(shape**shape, (numbers[1:] + shape - 1) / numbers[1:])))
    fewer = np.cumsum(np.exp(ways + ln_chance_of_number(numbers.astype(float), _LN_MEANS[:, None])), axis=1)
    return np.asarray(np.maximum(np.diff(fewer[:, _SATELLITE_BINS - 1], append=1), 0))


def _normal_share(deviations: Floats) -> Floats:
    return np.asarray(np.interp(deviations, _NORMAL, _NORMAL_SHARES))
