"""Galaxies, the haloes found among them so far, and the density that those and the background predict."""

from functools import partial

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.threads import thread_map
from cluster_cli.kernels.tree import in_input_order
from cluster_cli.methods.find.claims import Haloes, claims_on, renew_claims
from cluster_cli.methods.find.constants import BIAS, DISTURBED, MEMBER_GAPS, SHARED, UNSETTLED
from cluster_cli.methods.find.density import GALAXY, HALO, Records
from cluster_cli.methods.find.moments import MOMENTS, NEAR_ROWS, SAMPLE_ROWS, VECTOR
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.records import indexed, indexed_galaxies, indexed_gaps
from cluster_cli.methods.find.refitting import try_moves
from cluster_cli.methods.find.smoothing import Smoother
from cluster_cli.methods.find.tracers import Tracers

NEW_SLOT = -1
_BATCH = 1000  # moves to a kernel call, so that Ctrl-C is heard


class HaloFit:
    """Per-galaxy arrays are in the order of `tree`. Any haloes that are `given` come first, and are never moved."""

    def __init__(self, tracers: Tracers, population: Population, given: Haloes | None = None) -> None:
        count = len(tracers)
        self.index = indexed_galaxies(tracers.vectors, tracers.log_z, tracers.error, population)
        self.tree, self.galaxies, self.mesh = self.index.tree, self.index.records, tracers.mesh
        self.likely_log_z = np.nan_to_num(self.galaxies["log_z"], nan=population.median_log_z)
        self.smoother = Smoother(self.index, population.grid_rows(self.likely_log_z))
        light, order = population.light, self.tree.order
        self.galaxies["brightness"] = light.brightness.scores(tracers.brightness[order], self.likely_log_z)
        self.colour = light.colour.scores(tracers.colour[order], self.likely_log_z)
        self._given = given or (np.zeros(0, HALO), population.prior)
        self.haloes, self.n_given = self._given[0].copy(), len(self._given[0])
        self.surroundings = np.full((len(population.clumping) - 1, count), population.objects)
        self.tried_at: dict[str, Floats] = {}  # the densities at which each kind of move was last tried
        self.is_sought = np.ones(count, bool)  # where new haloes may be, and the surroundings therefore matter
        self._voids = indexed(GALAXY, self.mesh.vectors[np.append(self.mesh.voids, 0)])  # An index cannot be empty.
        self._tallied = np.zeros(count)  # the densities that `claims` add up to
        self.adopt(population)
        self.find_gaps()

    def adopt(self, population: Population) -> None:
        """Take the galaxies' odds and the background from this population."""
        self.population = population
        self.galaxies["inverse_nz"] = population.inverse_nz(self.likely_log_z)
        brightness = self.galaxies["brightness"]
        self._as_lone, as_satellite = population.light.densities(brightness, self.colour)
        self.galaxies["affinity"] = as_satellite / self._as_lone
        self.galaxies["central_odds"] = population.light.central_odds(brightness, self.colour)
        self.tally()

    def tally(self) -> None:
        """Drop the empty slots, and work out afresh each galaxy's background and which haloes claim it."""
        even, clumped = self.population.clumping[0], self.population.clumping[1:]
        self.galaxies["objects"] = even * self.population.objects + np.einsum("s,sn->n", clumped, self.surroundings)
        self.haloes = self.haloes.compress(self.haloes["richness"] > 0)
        self.claims = claims_on(self.index, self.kinds)
        self._add_up(slice(None))

    def tally_moves(self) -> None:
        """As `tally`, where moves have changed the density. Outliers elsewhere on the line of sight stay stale."""
        is_stale = np.abs(self.galaxies["density"] / self._tallied - 1) > DISTURBED
        # A birth moves its host to another slot, which may leave the density just as it was.
        was = self.tallied_richness
        is_replaced = np.abs(self.haloes["richness"][: len(was)] - was) > UNSETTLED * was
        is_stale |= np.append(is_replaced, False)[self.claims["halo"]]
        is_kept = self.haloes["richness"] > 0
        if not is_kept.all():
            self.haloes = self.haloes.compress(is_kept)
            renumbered = np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1)
            for name in ("halo", "rival"):
                self.claims[name] = renumbered[self.claims[name]]
        self._add_up(renew_claims(self.claims, self.index, self.kinds, is_stale))

    def _add_up(self, rows: Ints | slice) -> None:
        background = self.population.lone_share * self.galaxies["objects"][rows] + self.claims["outliers"][rows]
        self._tallied[rows] = background + self.claims["members"][rows]
        self.tallied_richness = self.haloes["richness"].copy()
        self.galaxies["background"][rows], self.galaxies["density"][rows] = background, self._tallied[rows]

    def find_gaps(self) -> None:
        """Fit the window: the sky is unobserved where the haloes and the field should have filled it."""
        members = in_input_order(self._voids.tree, claims_on(self._voids, self.kinds)["members"])[:-1]
        field = self.population.objects * self.population.lone_share
        members *= 1 + MEMBER_GAPS * field / (field + members / 10)
        self.window = self.mesh.window(self.population.objects + members)
        self.gaps = indexed_gaps(self.window)
        # Room for a move that reaches everything; pages that are never reached cost nothing.
        room = len(self.galaxies) + len(self.gaps.records) + VECTOR
        self._tables = np.empty((len(NEAR_ROWS), room)), np.empty((2, len(SAMPLE_ROWS), room))
        for move in ("refine", "merge"):  # A new gap changes no density, and yet a halo's members and its pieces.
            self.tried_at.pop(move, None)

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

    def measure_surroundings(self, least_share: float = 0.0) -> None:
        """Measure the density of objects around each galaxy, under each kernel that so much of the field follows."""
        weights, kernels = self.object_weights(BIAS), self.population.surrounding_kernels()
        weights *= self.object_weights().sum() / weights.sum()
        order = self.smoother.most_crowded_first(self.is_sought)

        def measure(kernel: int) -> None:
            sums = self.smoother.smoothed(weights, self.gaps, kernels[kernel], order, SHARED)[0]
            self.surroundings[kernel] = np.where(np.isnan(sums), self.population.objects, sums)

        thread_map(measure, np.flatnonzero(self.population.clumping[1:] >= least_share).tolist())

    def unsettled(self, move: str, tolerance: float) -> Bools:
        """The galaxies whose density has changed by so much since they last were unsettled for this kind of move."""
        density = np.ascontiguousarray(self.galaxies["density"])
        last = self.tried_at.setdefault(move, np.zeros(len(density)))
        has_changed: Bools = np.abs(last - density) > tolerance * density
        np.copyto(last, density, where=has_changed)
        return has_changed

    def attempt(self, slots: Ints, starts: Records) -> None:
        """Try in turn to replace each pair of `slots` with a fit from a pair of `starts`. `claims` go stale."""
        old, new = len(self.haloes), np.count_nonzero(slots == NEW_SLOT)
        slots[slots == NEW_SLOT] = old + np.arange(new)
        haloes, prior = np.zeros(old + new, HALO), self.population.prior
        haloes[:old] = self.haloes
        tree, gaps = self.index.wide, self.gaps
        scratch = np.zeros((2, 2), HALO), np.zeros(2, MOMENTS), np.empty(tree.size + gaps.wide.size, np.int64)
        try_some = partial(try_moves, tree, self.galaxies, gaps.wide, gaps.records, prior, haloes)
        for first in range(0, len(slots), _BATCH):
            try_some(slots[first : first + _BATCH], starts[first : first + _BATCH], *scratch, *self._tables)
        self.haloes = haloes.compress((haloes["richness"] > 0) | (np.arange(len(haloes)) < old))
