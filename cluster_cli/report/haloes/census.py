"""What is seen of each group, before anything is known of masses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TypeVar

import numpy as np

from cluster_cli.arrays import Floats, Rows
from cluster_cli.catalog.schema import by_name
from cluster_cli.kernels.threads import thread_map
from cluster_cli.methods.clustering import Clustering
from cluster_cli.report.grouped import Grouped
from cluster_cli.report.haloes.centrals import Candidates
from cluster_cli.report.haloes.constants import LAMBDA_LUMINOSITY, LAMBDA_RADIUS
from cluster_cli.report.haloes.light import Light, brightness, usual_l_star
from cluster_cli.report.haloes.motions import within_r200
from cluster_cli.report.haloes.shells import log_redshift
from cluster_cli.report.kinematics import kinematics
from cluster_cli.report.measures import BATCH
from cluster_cli.sky.cylinders import Cylinders
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.sphere import normalised

Result = TypeVar("Result")
_LEAST_COVERAGE = 0.2  # no count is scaled up by more than this allows


@dataclass(frozen=True)
class Groups:
    """A few groups, and a copy of their members in that order."""

    galaxies: SkyField
    members: Grouped  # their places in the field that they came from
    weights: Floats  # their probabilities of membership
    described: Clustering

    @classmethod
    def each(cls, field: SkyField, found: Clustering, work: Callable[["Groups"], Result]) -> list[Result]:
        every = Grouped.rows_of(found.labels, found.n_clusters)

        def on_batch(batch: slice) -> Result:
            members = every.of_clusters(batch)
            weights = np.ones(len(members.values)) if found.membership is None else found.membership[members.values]
            return work(cls(field.take(members.values), members, weights.astype(float), found.described_by(batch)))

        return thread_map(on_batch, every.batches(BATCH))

    @property
    def z(self) -> Floats:
        return np.full(len(self.weights), np.nan) if self.galaxies.z is None else self.galaxies.z

    @cached_property
    def vectors(self) -> Floats:
        return self.galaxies.vectors

    @property
    def centres(self) -> Floats:
        """Unit vectors: the method's own, or else the members' mean."""
        if self.described.centres is not None:
            return self.galaxies.positions(self.described.centres)
        return normalised(np.column_stack([self.members.sums(axis) for axis in self.vectors.T]))

    def candidates(self, use_light: bool = True) -> Candidates:
        light = brightness(self.galaxies) if use_light else np.zeros(len(self.weights))
        return Candidates.of(self.members, self.vectors, self.z, light, self.weights)


@dataclass(frozen=True)
class Census:
    """A value for each group, NaN where it is not known."""

    z: Floats
    satellites: Floats  # seen, less those expected of the field
    vagueness: Floats  # the variance of that number, from doubtful members
    coverage: Floats
    n_z: Floats  # within R200, as the dispersion is
    dispersion: Floats
    dispersion_error: Floats
    brightest: Floats  # its luminosity
    gap: Floats  # magnitudes
    n_lit: Floats  # satellites that have magnitudes above the limit,
    satellite_light: Floats  # and their solar luminosities
    n_lambda: Floats  # satellites that count towards LAMBDA

    @classmethod
    def of(cls, groups: Groups, light: Light | None, photometric: bool, others: Cylinders | None) -> "Census":
        members, own = groups.members, by_name(groups.described.cluster_columns)
        places = Grouped(np.arange(len(members.values)), members.counts)
        motions = kinematics(groups.z, groups.galaxies.z_err, places, photometric)
        inner = within_r200(groups.galaxies, places, groups.centres, motions, photometric, others)
        coverage = np.maximum(own.get("COVERAGE", np.ones(len(members.counts))), _LEAST_COVERAGE)
        seen = own["RICHNESS"] * coverage if "RICHNESS" in own else members.counts

        dex = brightness(groups.galaxies)
        ranked = members.sorting(dex.copy())
        first, second = ranked.largest(), ranked.largest(1)
        photometry = np.full((4, len(seen)), np.nan)
        if light:
            photometry = _photometry(groups, light, log_redshift(motions.z), dex, first)
        return cls(
            motions.z,
            np.maximum(seen - 1.0, 0),
            (own.get("RICHNESS_ERR", 0) * coverage) ** 2,
            coverage,
            inner.n_z.astype(float),
            inner.sigma_v,
            inner.sigma_v_err,
            photometry[0],
            2.5 * (first - second),
            *photometry[1:],
        )

    @classmethod
    def joined(cls, parts: Sequence["Census"]) -> "Census":
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    def take(self, rows: Rows) -> "Census":
        return Census(*(getattr(self, column.name)[rows] for column in fields(self)))


def lambda_luminosity(little_h: float) -> float:
    return usual_l_star(little_h) + float(np.log10(LAMBDA_LUMINOSITY))


def _photometry(groups: Groups, light: Light, log_z: Floats, dex: Floats, first: Floats) -> Floats:
    """Every member is placed at its group's redshift. The brightest stands for the central."""
    members, haloes, vectors = groups.members, light.shells.haloes, groups.vectors
    luminosity = dex + members.spread(light.luminosity(np.zeros(len(log_z)), log_z))
    is_lit = (luminosity > members.spread(light.limit(log_z))) & (dex < members.spread(first))
    weights = np.where(is_lit, groups.weights, 0)

    centres = normalised(np.column_stack([members.sums(axis * groups.weights) for axis in vectors.T]))
    radii = np.radians(LAMBDA_RADIUS / haloes.little_h / haloes.cosmology.mpc_per_degree(np.expm1(log_z)))
    is_near = np.linalg.norm(vectors - members.spread(centres.T).T, axis=1) < members.spread(radii)
    counts = is_near & (luminosity > lambda_luminosity(haloes.little_h))
    terms = weights, weights * np.where(is_lit, 10**luminosity, 0), weights * counts
    return np.array([light.luminosity(first, log_z), *map(members.sums, terms)])
