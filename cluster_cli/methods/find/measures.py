"""What the model says of each cluster. `clusters` numbers the haloes by the cluster that they are part of."""

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.methods.clustering import cluster_means
from cluster_cli.methods.find.constants import LEAST_COVERAGE
from cluster_cli.methods.find.density import Records
from cluster_cli.methods.find.fit import HaloFit
from cluster_cli.methods.find.records import MAJOR_AXIS, vectors_of
from cluster_cli.sky.field import Mask
from cluster_cli.sky.sphere import normalised

_PROBES = 96  # places in a halo that each stand for as many of its members
_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)
_BATCH = 2000  # haloes


def cluster_centres(haloes: Records, clusters: Ints) -> Floats:
    return normalised(cluster_means(vectors_of(haloes) * haloes["richness"][:, None], clusters))


def cluster_columns(fit: HaloFit, clusters: Ints, mask: Mask | None) -> Columns:
    def total(values: Floats) -> Floats:
        return np.bincount(clusters, values).astype(float)

    haloes, coverage = fit.haloes, _coverage(fit, mask)
    seen = haloes["richness"] * haloes["coverage"]
    richness = total(seen / np.maximum(coverage, LEAST_COVERAGE))
    # How many of the galaxies seen are members is in doubt, and how many went unseen is a Poisson count.
    doubt = 2 * seen * haloes["ambiguity"] / (1 - haloes["ambiguity"])
    variance = (doubt + seen * (1 - coverage)) / np.maximum(coverage, LEAST_COVERAGE) ** 2
    significance = np.sqrt(2 * np.maximum(total(haloes["log_ratio"]), 0))
    covered = total(coverage * haloes["richness"]) / total(haloes["richness"])
    return [
        Column("RICHNESS", richness, "", "meta.number", "Members expected of the model, with those not observed"),
        Column("SIGNIFICANCE", significance, "", "stat.snr", "Square root of twice the log-likelihood ratio"),
        Column("LOG_ODDS", total(haloes["log_odds"]), "", "stat.likelihood", "ln of the odds that it is real"),
        Column("RICHNESS_ERR", np.sqrt(total(variance)), "", "stat.error;meta.number", "Standard error of RICHNESS"),
        Column("COVERAGE", covered, "", "arith.ratio", "Share of the cluster that lies where the survey looked"),
    ]


def _coverage(fit: HaloFit, mask: Mask | None) -> Floats:
    """The fit knows a mask only on its mesh, which a small halo falls through. This asks the mask itself."""
    coverage = fit.haloes["coverage"].copy()
    if mask is None:
        return coverage
    steps = np.arange(_PROBES)
    offsets = fit.population.profile.radius_holding((steps + 0.5) / _PROBES) * np.exp(1j * _GOLDEN_ANGLE * steps)
    for first in range(fit.n_given, len(coverage), _BATCH):
        haloes = fit.haloes[first : first + _BATCH]
        centres, major = vectors_of(haloes), vectors_of(haloes, MAJOR_AXIS)
        along = np.outer(haloes["radius"] * haloes["stretch"], offsets.real)[..., None] * major[:, None]
        across = (
            np.outer(haloes["radius"] / haloes["stretch"], offsets.imag)[..., None] * np.cross(centres, major)[:, None]
        )
        probes = normalised(centres[:, None] + along + across).reshape(-1, 3)
        observed = mask(probes) * fit.window.beyond_mask(probes)
        coverage[first : first + _BATCH] = observed.reshape(-1, _PROBES).mean(axis=1)
    return coverage
