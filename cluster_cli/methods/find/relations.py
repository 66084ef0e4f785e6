"""Learning how a halo's radius and dispersion follow its richness and redshift."""

from dataclasses import dataclass, replace

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.methods.find.constants import (
    COMPACT_RICHNESS,
    FIRST_SCATTER,
    HALF_MASS_RADIUS,
    PIVOT_RICHNESS,
    SIZE_FREEDOM,
    USUAL_DISPERSION,
)
from cluster_cli.methods.find.density import Records
from cluster_cli.methods.find.population import Population, Relation, log_mass
from cluster_cli.methods.find.survey_volume import SurveyVolume

_FIXED = 1e5  # the precision of a slope that no catalog moves


@dataclass(frozen=True)
class RelationPrior:
    """What is known of a Relation before any catalog."""

    name: str  # of the halo's field, and of the population's
    slopes: tuple[float, ...]  # against ln mass, and the volume's terms
    doubts: tuple[float, ...]
    scatter: tuple[float, float, float]  # the least, and the most in a lumpy field and in an even one

    def first(self, value: float, volume: SurveyVolume) -> Relation:
        return Relation(np.log(value) + volume.terms() @ self.slopes[1:], self.slopes[0], FIRST_SCATTER)

    def refitted(self, population: Population, terms: Floats, haloes: Records, slope: float, fixed: float) -> Relation:
        """A robust regression, in which the slope against mass is held at `slope` as far as it is `fixed`."""
        old, lumpiness = getattr(population, self.name), population.lumpiness
        by_redshift = [population.at(haloes["log_z"], term) for term in terms.T]
        features = np.column_stack([np.ones(len(haloes)), log_mass(haloes["richness"]), *by_redshift])
        # The values were fitted under the old relation, and so are drawn towards it by a known share.
        information = np.maximum(haloes[f"{self.name}_information"], 1e-6)
        expected = np.log(population.usual(old, haloes["richness"], haloes["log_z"]))
        trust = information / (information + old.scatter**-2)
        measured = expected + (np.log(haloes[self.name]) - expected) / np.maximum(trust, 0.25)
        unbiased = 1 / (1 + (COMPACT_RICHNESS * lumpiness / np.maximum(haloes["certain"] - 1, 0.01)) ** 2)

        means = np.array([population.at(population.median_log_z, old.table), slope, *self.slopes[1:]])
        precisions = np.array([2, *self.doubts]) ** -2.0
        precisions[1] += _FIXED * fixed
        # A few haloes cannot show that the relation is tight.
        widest = max(np.interp(lumpiness, [0, 1], self.scatter[:0:-1]), FIRST_SCATTER / np.sqrt(1 + len(haloes) / 2))
        scatter, typicality = old.scatter, np.ones(len(haloes))
        for _ in range(5):
            weights = unbiased / (scatter**2 / typicality + 1 / information)
            precision = np.einsum("ni,n,nj->ij", features, weights, features) + np.diag(precisions)
            pull = np.einsum("ni,n->i", features, weights * measured) + means * precisions
            coefficients, trust = np.linalg.solve(precision, pull), scatter**2 / (scatter**2 + typicality / information)
            squares = (trust * (measured - features @ coefficients)) ** 2
            typicality = (SIZE_FREEDOM + 1) / (SIZE_FREEDOM + 1 + squares / scatter**2)
            variance = (np.sum(unbiased * typicality * squares) + 2 * FIRST_SCATTER**2) / (unbiased @ trust + 2)
            scatter = float(np.clip(np.sqrt(variance), self.scatter[0], widest))
        return Relation(coefficients[0] + terms @ coefficients[2:], float(coefficients[1]), scatter)


# A halo has a set density, so its radius goes as the cube root of its mass, with little scatter. Without
# that belief, filaments and walls would pass for haloes.
RADIUS = RelationPrior("radius", (1 / 3, -0.7, 0.0, 0.0), doubts=(0.03, 0.3, 1.0, 0.5), scatter=(0.1, 0.15, 0.3))
# Between the virial 1/3, and the 0 of photometric errors.
DISPERSION = RelationPrior("dispersion", (0.2, 0.0, 0.0, 0.0), doubts=(0.2, 0.3, 1.0, 0.5), scatter=(0.1, 0.3, 0.45))


def with_relations(population: Population, haloes: Records, volume: SurveyVolume, spacing: Floats) -> Population:
    """Both relations refitted to these haloes. The radius may be any up to the virial one."""
    terms, lumpiness = volume.terms(spacing), population.lumpiness
    # The share of the scatter in redshift that could be motions. The rest is error, which mass does not change.
    moving = min(float(USUAL_DISPERSION / population.usual_dispersion(PIVOT_RICHNESS, volume.median)) ** 2, 1)
    radius = RADIUS.refitted(population, terms, haloes, RADIUS.slopes[0], lumpiness)
    if population.has_redshifts:
        virial = HALF_MASS_RADIUS * np.cbrt(PIVOT_RICHNESS - 1) * spacing / volume.distance
        room = np.log(virial / population.profile.half_radius) - radius.table
        # Through a deep column of the cosmic web only haloes that happen to be compact stand out.
        radius = replace(radius, table=radius.table + np.minimum(room, room * lumpiness**2 * (1 - moving)))
    dispersion = DISPERSION.refitted(population, terms, haloes, moving * DISPERSION.slopes[0], (1 - moving) * lumpiness)
    return replace(population, radius=radius, dispersion=dispersion)
