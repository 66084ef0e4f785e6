"""Galaxies, the haloes found among them so far, and the density that those and the background predict."""

from functools import cached_property

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.threads import thread_map
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.find.constants import BIAS, SHARED, SURROUNDINGS
from cluster_cli.methods.find.density import CLAIM, GALAXY, HALO, NO_REDSHIFT, SAMPLE, Records, claim, smooth
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.refitting import MOMENTS, try_moves
from cluster_cli.methods.find.tracers import Tracers

CENTRE, MAJOR_AXIS = ("x", "y", "z"), ("major_x", "major_y", "major_z")
NEW_SLOT = -1
# Haloes or moves to a kernel call, and a hundred times as many galaxies, so that Ctrl-C is heard.
_BATCH = 1000


def vectors_of(records: Records, names: tuple[str, ...] = CENTRE) -> Floats:
    return np.column_stack([records[name] for name in names])


def set_vectors(records: Records, vectors: Floats, names: tuple[str, ...] = CENTRE) -> None:
    for name, values in zip(names, vectors.T, strict=True):
        records[name] = values


class HaloFit:
    """Per-galaxy arrays are in the order of `tree`."""

    def __init__(self, galaxies: Tracers, population: Population, haloes: Records | None = None) -> None:
        count = len(galaxies)
        height = np.nan_to_num(galaxies.log_z * population.line_of_sight_scale, nan=NO_REDSHIFT)
        self.tree = build_tree(np.column_stack([galaxies.vectors, height]))
        galaxies = galaxies[self.tree.order]
        self.galaxies = np.zeros(count, GALAXY)
        set_vectors(self.galaxies, galaxies.vectors)
        self.galaxies["log_z"] = galaxies.log_z
        error = np.nan_to_num(galaxies.error, nan=population.typical_error)
        self.galaxies["variance"] = np.minimum(error, population.most_error) ** 2
        self.likely_log_z = np.nan_to_num(galaxies.log_z, nan=population.median_log_z)
        self.haloes = np.zeros(0, HALO) if haloes is None else haloes
        self.surroundings = np.full((len(SURROUNDINGS), count), population.objects)
        self.searched_density = np.zeros(count)  # as it was when new haloes were last sought there
        self._rows = np.empty(count + 1, np.int64)
        self._samples, self._others = np.zeros((count, 2), SAMPLE), np.empty(count)
        self.adopt(population)

    @cached_property
    def most_crowded_first(self) -> Ints:
        """An order that depends neither on that of the rows nor on where the catalog ends."""
        return np.argsort(nearest(self.tree, self.tree.points, 4)[0].sum(axis=1), kind="stable")

    def adopt(self, population: Population) -> None:
        """Set the background from this population and the surroundings as last measured."""
        self.population = population
        even, clumped = population.clumping[0], population.clumping[1:]
        self.galaxies["inverse_nz"] = 1 / population.at(self.likely_log_z, population.nz)
        self.galaxies["objects"] = even * population.objects + np.einsum("s,sn->n", clumped, self.surroundings)
        self.tally()

    def tally(self) -> None:
        """Drop the empty slots, and work out afresh which haloes claim each galaxy."""
        self.haloes = self.haloes[self.haloes["richness"] > 0]
        self.claims = claims = np.zeros(len(self.galaxies), CLAIM)
        claims["halo"] = claims["rival"] = -1
        prior = self.population.prior
        for first in range(0, len(self.haloes), _BATCH):
            haloes = self.haloes[: first + _BATCH]
            claim(self.tree, self.galaxies, prior, haloes, first, claims, self._rows, self._samples[0])
        self.galaxies["background"] = self.population.lone_share * self.galaxies["objects"] + claims["outliers"]
        self.galaxies["density"] = self.galaxies["background"] + claims["members"]

    @property
    def absolute_density(self) -> Floats:
        """Per steradian and, for a galaxy with a redshift, per unit of ln(1 + z): comparable between populations."""
        galaxies = self.galaxies
        return np.asarray(galaxies["density"] / np.where(np.isnan(galaxies["log_z"]), 1, galaxies["inverse_nz"]))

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

    def measure_surroundings(self) -> None:
        """Measure the density of objects around each galaxy."""
        weights = self.object_weights(BIAS)
        weights *= self.object_weights().sum() / weights.sum()
        radii, lengths = self.usual_size(self.population.typical_richness)
        order = self.most_crowded_first

        def measure(scale: tuple[float, float]) -> Floats:
            return self.smoothed(weights, order, scale[0] * radii, scale[1] * lengths, SHARED)[0]

        self.surroundings = np.array(thread_map(measure, SURROUNDINGS))

    def smoothed(
        self, weights: Floats, order: Ints, radii: Floats, lengths: Floats, share: float
    ) -> tuple[Floats, Bools]:
        """The sums and the anchors of `density.smooth`."""
        sums, is_anchor = np.full(len(weights), np.nan), np.zeros(len(weights), bool)
        prior, rows = self.population.prior, np.empty_like(self._rows)
        for first in range(0, len(order), 100 * _BATCH):
            part = order[first : first + 100 * _BATCH]
            smooth(self.tree, self.galaxies, prior, part, radii, lengths, share, weights, sums, is_anchor, rows)
        return sums, is_anchor

    def attempt(self, slots: Ints, starts: Records) -> None:
        """Try in turn to replace each pair of `slots` with a fit from a pair of `starts`. `claims` go stale."""
        old, new = len(self.haloes), np.count_nonzero(slots == NEW_SLOT)
        slots[slots == NEW_SLOT] = old + np.arange(new)
        haloes, prior = np.append(self.haloes, np.zeros(new, HALO)), self.population.prior
        scratch = np.zeros((2, 2), HALO), np.zeros(3, MOMENTS), self._rows, self._samples, self._others
        for first in range(0, len(slots), _BATCH):
            part = slice(first, first + _BATCH)
            try_moves(self.tree, self.galaxies, prior, haloes, slots[part], starts[part], *scratch)
        self.haloes = haloes[(haloes["richness"] > 0) | (np.arange(len(haloes)) < old)]
