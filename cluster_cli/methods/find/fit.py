"""Galaxies, the haloes found among them so far, and the density that those and the background predict."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.threads import thread_map
from cluster_cli.kernels.tree import in_input_order
from cluster_cli.methods.find.constants import BIAS, DEPTH_SPACINGS, MEMBER_GAPS, PIVOT_RICHNESS, SHARED, SURROUNDINGS
from cluster_cli.methods.find.density import CLAIM, GALAXY, HALO, SHARE, HaloPrior, Records, claim
from cluster_cli.methods.find.moments import MOMENTS, NEAR_ROWS, SAMPLE_ROWS, VECTOR
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.records import Indexed, indexed, indexed_galaxies, indexed_gaps
from cluster_cli.methods.find.refitting import try_moves
from cluster_cli.methods.find.smoothing import smooth
from cluster_cli.methods.find.tracers import Tracers
from cluster_cli.sky.wide_tree import with_spare_lanes

Haloes = tuple[Records, HaloPrior]  # with the prior under which they were fitted
NEW_SLOT = -1
# Haloes or moves to a kernel call, and a hundred times as many galaxies, so that Ctrl-C is heard.
_BATCH = 1000
_NO_SHARES = np.empty(0, SHARE)


def claims_on(galaxies: Indexed, kinds: Sequence[Haloes], shares: Records = _NO_SHARES) -> tuple[Records, int]:
    """By `density.claim`, of haloes that are numbered on through their kinds."""
    claims, scratch = np.zeros(len(galaxies.records), CLAIM), np.empty(galaxies.wide.size, np.int64)
    claims["halo"] = claims["rival"] = -1
    first = n_shares = 0
    for haloes, prior in kinds:
        for batch in np.split(haloes, range(_BATCH, len(haloes), _BATCH)):
            n_shares += claim(galaxies.wide, galaxies.records, prior, batch, first, claims, shares[n_shares:], scratch)
            first += len(batch)
    return claims, n_shares


class HaloFit:
    """Per-galaxy arrays are in the order of `tree`. Any haloes that are `given` come first, and are never moved."""

    def __init__(self, tracers: Tracers, population: Population, given: Haloes | None = None) -> None:
        count = len(tracers)
        self.index = indexed_galaxies(tracers.vectors, tracers.log_z, tracers.error, population)
        self.tree, self.galaxies, self.mesh = self.index.tree, self.index.records, tracers.mesh
        self.likely_log_z = np.nan_to_num(self.galaxies["log_z"], nan=population.median_log_z)
        light, order = population.light, self.tree.order
        self.galaxies["brightness"] = light.brightness.scores(tracers.brightness[order], self.likely_log_z)
        self.colour = light.colour.scores(tracers.colour[order], self.likely_log_z)
        self._given = given or (np.zeros(0, HALO), population.prior)
        self.haloes, self.n_given = self._given[0].copy(), len(self._given[0])
        self.surroundings = np.full((len(population.clumping) - 1, count), population.objects)
        self.searched_density = np.zeros(count)  # as it was when new haloes were last sought there
        self.is_sought = np.ones(count, bool)  # where new haloes may be
        self._voids = indexed(GALAXY, self.mesh.vectors[np.append(self.mesh.voids, 0)])  # An index cannot be empty.
        self.adopt(population)
        self.find_gaps()

    @cached_property
    def most_crowded_first(self) -> Ints:
        """An order that depends neither on that of the rows nor on where the catalog ends."""
        return np.argsort(nearest(self.tree, self.tree.points, 4)[0].sum(axis=1), kind="stable")

    def adopt(self, population: Population) -> None:
        """Set the background from this population and the surroundings as last measured."""
        self.population = population
        even, clumped = population.clumping[0], population.clumping[1:]
        self.galaxies["inverse_nz"] = population.inverse_nz(self.likely_log_z)
        brightness = self.galaxies["brightness"]
        self._as_lone, as_satellite = population.light.densities(brightness, self.colour)
        self.galaxies["affinity"] = as_satellite / self._as_lone
        self.galaxies["central_odds"] = population.light.central_odds(brightness, self.colour)
        self.galaxies["objects"] = even * population.objects + np.einsum("s,sn->n", clumped, self.surroundings)
        self.tally()

    def tally(self) -> None:
        """Drop the empty slots, and work out afresh which haloes claim each galaxy."""
        self.haloes = self.haloes[self.haloes["richness"] > 0]
        self.claims = claims = claims_on(self.index, self.kinds)[0]
        self.galaxies["background"] = self.population.lone_share * self.galaxies["objects"] + claims["outliers"]
        self.galaxies["density"] = self.galaxies["background"] + claims["members"]

    def shares(self) -> Records:
        """Each halo's share of each galaxy, where that is worth a row."""
        shares = np.empty(claims_on(self.index, self.kinds)[1], SHARE)
        claims_on(self.index, self.kinds, shares)
        return shares

    def find_gaps(self) -> None:
        """Fit the window: the sky is unobserved where the haloes and the field should have filled it."""
        members = in_input_order(self._voids.tree, claims_on(self._voids, self.kinds)[0]["members"])[:-1]
        field = self.population.objects * self.population.lone_share
        members *= 1 + MEMBER_GAPS * field / (field + members / 10)
        self.window = self.mesh.window(self.population.objects + members)
        self.gaps = indexed_gaps(self.window)

    @property
    def kinds(self) -> list[Haloes]:
        return [self._given, (self.haloes[self.n_given :], self.population.prior)]

    @property
    def log_posterior(self) -> float:
        """The Poisson likelihood over the window, and the haloes' priors. It compares any two fits of one catalog."""
        galaxies, haloes, population = self.galaxies, self.haloes, self.population
        nz = np.where(np.isnan(galaxies["log_z"]), 1, population.at(self.likely_log_z, population.nz))
        density = self._as_lone * nz * galaxies["density"]
        members = haloes["richness"] @ haloes["coverage"] + np.sum(self.claims["outliers"] / galaxies["density"])
        expected = members + population.objects * self.window.area
        return float(np.log(density).sum() - expected + haloes["log_prior"].sum())

    @property
    def membership(self) -> Floats:
        """The probability that each galaxy is in the halo that claims it."""
        return np.asarray(self.claims["density"] / self.galaxies["density"])

    @property
    def lone(self) -> Floats:
        """The probability that each galaxy is in no halo."""
        return np.asarray(self.population.lone_share * self.galaxies["objects"] / self.galaxies["density"])

    @property
    def host_richness(self) -> Floats:
        return np.asarray(np.append(self.haloes["richness"], 1)[self.claims["halo"]])

    def object_weights(self, bias: float = 0.0) -> Floats:
        """A lone galaxy is one object, and so are the members of a halo together."""
        return np.asarray(self.lone + self.host_richness**bias * self.claims["objects"] / self.galaxies["density"])

    def usual_size(self, richness: float) -> tuple[Floats, Floats]:
        """The radius and apparent dispersion of a halo of this richness, at each galaxy."""
        population, log_z = self.population, self.likely_log_z
        dispersion = population.usual_dispersion(richness, log_z)
        return population.usual_radius(richness, log_z), np.sqrt(dispersion**2 + population.typical_error**2)

    def surrounding_kernels(self) -> list[tuple[Floats, Floats]]:
        """Radii and lengths at each galaxy: those that follow the cosmic web, and one for the survey's depth."""
        population, everywhere = self.population, np.ones(len(self.galaxies))
        radii, lengths = self.usual_size(min(population.typical_richness, PIVOT_RICHNESS))
        depth = min(DEPTH_SPACINGS / np.sqrt(population.objects), 1.0), population.log_z_spread
        return [*((a * radii, b * lengths) for a, b in SURROUNDINGS), (depth[0] * everywhere, depth[1] * everywhere)]

    def measure_surroundings(self) -> None:
        """Measure the density of objects around each galaxy."""
        weights, order = self.object_weights(BIAS), self.most_crowded_first
        weights *= self.object_weights().sum() / weights.sum()
        sums = thread_map(lambda kernel: self.smoothed(weights, order, *kernel, SHARED)[0], self.surrounding_kernels())
        self.surroundings = np.array(sums)

    def smoothed(
        self, weights: Floats, order: Ints, radii: Floats, lengths: Floats, share: float
    ) -> tuple[Floats, Floats]:
        """The sums and the counts of `smooth`."""
        sums, counts, gaps = np.full(len(weights), np.nan), np.zeros(len(weights)), self.gaps
        weights, scratch = with_spare_lanes(weights), self._scratch()
        for first in range(0, len(order), 100 * _BATCH):
            part = order[first : first + 100 * _BATCH]
            shares = self.population.share_within(self.likely_log_z[part], lengths[part])
            kernels = np.column_stack([radii[part], lengths[part], 1 / shares])
            smooth(self.index.wide, gaps.wide, gaps.records, part, kernels, share, weights, sums, counts, scratch)
        return sums, counts

    def attempt(self, slots: Ints, starts: Records) -> None:
        """Try in turn to replace each pair of `slots` with a fit from a pair of `starts`. `claims` go stale."""
        old, new = len(self.haloes), np.count_nonzero(slots == NEW_SLOT)
        slots[slots == NEW_SLOT] = old + np.arange(new)
        haloes, prior = np.append(self.haloes, np.zeros(new, HALO)), self.population.prior
        indexes = self.index.wide, self.galaxies, self.gaps.wide, self.gaps.records
        # Room for a move that reaches everything; pages that are never reached cost nothing.
        room = len(self.galaxies) + len(self.gaps.records) + VECTOR
        tables = np.empty((len(NEAR_ROWS), room)), np.empty((2, len(SAMPLE_ROWS), room))
        scratch = np.zeros((2, 2), HALO), np.zeros(2, MOMENTS), self._scratch(), *tables
        for first in range(0, len(slots), _BATCH):
            part = slice(first, first + _BATCH)
            try_moves(*indexes, prior, haloes, slots[part], starts[part], *scratch)
        self.haloes = haloes[(haloes["richness"] > 0) | (np.arange(len(haloes)) < old)]

    def _scratch(self) -> Ints:
        return np.empty(self.index.wide.size + self.gaps.wide.size, np.int64)
