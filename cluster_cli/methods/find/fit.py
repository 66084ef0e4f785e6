"""Galaxies, the haloes found among them so far, and the density that those and the background predict."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.threads import thread_map
from cluster_cli.kernels.tree import in_input_order
from cluster_cli.methods.find.constants import BIAS, DISTURBED, MEMBER_GAPS, SHARED
from cluster_cli.methods.find.density import CLAIM, GALAXY, HALO, SHARE, HaloPrior, Records, claim
from cluster_cli.methods.find.moments import MOMENTS, NEAR_ROWS, SAMPLE_ROWS, VECTOR
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.records import Indexed, indexed, indexed_galaxies, indexed_gaps
from cluster_cli.methods.find.refitting import try_moves
from cluster_cli.methods.find.smoothing import smooth
from cluster_cli.methods.find.tracers import Tracers
from cluster_cli.sky.wide_tree import WideTree, narrowed, with_spare_lanes

Haloes = tuple[Records, HaloPrior]  # with the prior under which they were fitted
NEW_SLOT = -1
# Haloes or moves to a kernel call, and a hundred times as many galaxies, so that Ctrl-C is heard.
_BATCH = 1000
_NO_SHARES = np.empty(0, SHARE)
_UNCLAIMED = np.zeros((), CLAIM)
_UNCLAIMED["halo"] = _UNCLAIMED["rival"] = -1


def claims_on(galaxies: Indexed, kinds: Sequence[Haloes]) -> Records:
    claims = np.full(len(galaxies.records), _UNCLAIMED)
    _claim(galaxies.wide, galaxies.records, kinds, claims)
    return claims


def _claim(
    tree: WideTree, galaxies: Records, kinds: Sequence[Haloes], claims: Records, shares: Records = _NO_SHARES
) -> int:
    """By `density.claim`, of haloes that are numbered on through their kinds."""
    first, n_shares, scratch = 0, 0, np.empty(tree.size, np.int64)
    for haloes, prior in kinds:
        for start in range(0, len(haloes), _BATCH):
            batch = haloes[start : start + _BATCH]
            n_shares += claim(tree, galaxies, prior, batch, first + start, claims, shares[n_shares:], scratch)
        first += len(haloes)
    return n_shares


class HaloFit:
    """Per-galaxy arrays are in the order of `tree`. Any haloes that are `given` come first, and are never moved."""

    def __init__(self, tracers: Tracers, population: Population, given: Haloes | None = None) -> None:
        count = len(tracers)
        self.index = indexed_galaxies(tracers.vectors, tracers.log_z, tracers.error, population)
        self.tree, self.galaxies, self.mesh = self.index.tree, self.index.records, tracers.mesh
        self.likely_log_z = np.nan_to_num(self.galaxies["log_z"], nan=population.median_log_z)
        self._grid_rows = population.grid_rows(self.likely_log_z)
        light, order = population.light, self.tree.order
        self.galaxies["brightness"] = light.brightness.scores(tracers.brightness[order], self.likely_log_z)
        self.colour = light.colour.scores(tracers.colour[order], self.likely_log_z)
        self._given = given or (np.zeros(0, HALO), population.prior)
        self.haloes, self.n_given = self._given[0].copy(), len(self._given[0])
        self.surroundings = np.full((len(population.clumping) - 1, count), population.objects)
        self.tried_at: dict[str, Floats] = {}  # the densities at which each kind of move was last tried
        self.is_sought = np.ones(count, bool)  # where new haloes may be
        self._voids = indexed(GALAXY, self.mesh.vectors[np.append(self.mesh.voids, 0)])  # An index cannot be empty.
        self._tallied = np.zeros(count)  # the densities that `claims` add up to
        self.adopt(population)
        self.find_gaps()

    @cached_property
    def _neighbours(self) -> Floats:
        return nearest(self.tree, self.tree.points, 4)[0]

    @cached_property
    def most_crowded_first(self) -> Ints:
        """An order that depends neither on that of the rows nor on where the catalog ends."""
        return np.argsort(self._neighbours.sum(axis=1), kind="stable")

    def not_alone(self, rows: Ints, radii: Floats, lengths: Floats) -> Ints:
        """Without those galaxies that surely have no other within a cylinder of this size."""
        widest = np.hypot(radii, lengths * self.population.line_of_sight_scale)
        return rows[self._isolation[rows] <= np.maximum(widest[:-1], widest[1:])[self._grid_rows[rows].astype(np.intp)]]

    @cached_property
    def _isolation(self) -> Floats:
        """A galaxy with no redshift is far in the tree from all that have one, and yet may be in their cylinders."""
        is_blank = np.isnan(self.galaxies["log_z"])
        return np.asarray(self._neighbours[:, :2].max(axis=1) * (is_blank.all() or not is_blank.any()))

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
        """As `tally`, of the galaxies that moves have reached. Outliers elsewhere along the line of sight stay stale."""
        is_kept = self.haloes["richness"] > 0
        if not is_kept.all():
            self.haloes, numbers = (
                self.haloes.compress(is_kept),
                np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1),
            )
            for name in ("halo", "rival"):
                self.claims[name] = numbers[self.claims[name]]
        tree, rows = narrowed(self.index.wide, np.abs(self.galaxies["density"] / self._tallied - 1) > DISTURBED)
        self.claims.put(rows, _UNCLAIMED)
        _claim(tree, self.galaxies, self.kinds, self.claims)
        self._add_up(rows)

    def _add_up(self, rows: Ints | slice) -> None:
        background = self.population.lone_share * self.galaxies["objects"][rows] + self.claims["outliers"][rows]
        self.n_tallied, self._tallied[rows] = len(self.haloes), background + self.claims["members"][rows]
        self.galaxies["background"][rows], self.galaxies["density"][rows] = background, self._tallied[rows]

    def shares(self) -> Records:
        """Each halo's share of each galaxy, where that is worth a row."""
        shares, claims = np.empty(2 * len(self.galaxies), SHARE), self.claims.copy()
        while (count := _claim(self.index.wide, self.galaxies, self.kinds, claims, shares)) > len(shares):
            shares = np.empty(count, SHARE)
        return shares[:count]

    def find_gaps(self) -> None:
        """Fit the window: the sky is unobserved where the haloes and the field should have filled it."""
        members = in_input_order(self._voids.tree, claims_on(self._voids, self.kinds)["members"])[:-1]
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

    def measure_surroundings(self, least_share: float = 0.0) -> None:
        """Measure the density of objects around each galaxy, under each kernel that so much of the field follows."""
        weights, order, kernels = (
            self.object_weights(BIAS),
            self.most_crowded_first,
            self.population.surrounding_kernels(),
        )
        weights *= self.object_weights().sum() / weights.sum()

        def measure(kernel: int) -> None:
            self.surroundings[kernel] = self.smoothed(weights, order, *kernels[kernel], SHARED)[0]

        thread_map(measure, np.flatnonzero(self.population.clumping[1:] >= least_share).tolist())

    def smoothed(
        self, weights: Floats, order: Ints, radii: Floats, lengths: Floats, share: float
    ) -> tuple[Floats, Floats]:
        """The sums and the counts of `smooth`, for `radii` and `lengths` on the population's grid."""
        sums, counts = np.full(len(weights), np.nan), np.zeros(len(weights))
        kernels = np.column_stack([radii, lengths, 1 / self.population.share_within(lengths)])
        indexes, scratch = (self.index.wide, self.gaps.wide, self.gaps.records), self._scratch()
        weights = with_spare_lanes(weights)
        for first in range(0, len(order), 100 * _BATCH):
            part = order[first : first + 100 * _BATCH]
            smooth(*indexes, part, kernels, self._grid_rows, share, weights, sums, counts, scratch)
        return sums, counts

    def unsettled(self, move: str, tolerance: float) -> Bools:
        """The galaxies whose density has changed by so much since they last were unsettled for this kind of move."""
        density = self.galaxies["density"]
        last = self.tried_at.setdefault(move, np.zeros(len(density)))
        has_changed = np.abs(last - density) > tolerance * density
        np.copyto(last, density, where=has_changed)
        return has_changed

    def attempt(self, slots: Ints, starts: Records) -> None:
        """Try in turn to replace each pair of `slots` with a fit from a pair of `starts`. `claims` go stale."""
        old, new = len(self.haloes), np.count_nonzero(slots == NEW_SLOT)
        slots[slots == NEW_SLOT] = old + np.arange(new)
        haloes, prior = np.zeros(old + new, HALO), self.population.prior
        haloes[:old] = self.haloes
        indexes = self.index.wide, self.galaxies, self.gaps.wide, self.gaps.records
        # Room for a move that reaches everything; pages that are never reached cost nothing.
        room = len(self.galaxies) + len(self.gaps.records) + VECTOR
        tables = np.empty((len(NEAR_ROWS), room)), np.empty((2, len(SAMPLE_ROWS), room))
        scratch = np.zeros((2, 2), HALO), np.zeros(2, MOMENTS), self._scratch(), *tables
        for first in range(0, len(slots), _BATCH):
            part = slice(first, first + _BATCH)
            try_moves(*indexes, prior, haloes, slots[part], starts[part], *scratch)
        self.haloes = haloes.compress((haloes["richness"] > 0) | (np.arange(len(haloes)) < old))

    def _scratch(self) -> Ints:
        return np.empty(self.index.wide.size + self.gaps.wide.size, np.int64)
