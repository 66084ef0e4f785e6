"""Real clusters are lumpy. A halo beside a richer one may be a part of it, or be there by chance."""

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.find.constants import CHANCE_PAIRS, SUBCLUMP_SPEED, SUBCLUMP_SPREAD
from cluster_cli.methods.find.fit import HaloFit
from cluster_cli.methods.find.records import CENTRE, vectors_of

_NEIGHBOURS = 8


def subclump_rate(fit: HaloFit) -> float:
    """What turns `_hosts`' contrasts into odds: learned from how many more haloes have close neighbours than should."""
    contrast, rate = _hosts(fit)[1], 1.0
    for _ in range(50):
        subclumps = np.sum(rate * contrast / (1 + rate * contrast)) + 1
        clusters = len(contrast) + 2 - subclumps
        rate = subclumps / clusters * (len(contrast) + 1) / clusters
    rate *= subclumps / (subclumps + CHANCE_PAIRS * len(contrast))
    # In a lumpy field haloes have neighbours in any case.
    return float(rate) * (1 - fit.population.lumpiness) ** 2


def main_haloes(fit: HaloFit) -> Ints:
    """The richest halo of the cluster that each is a part of, which for most is itself."""
    hosts, contrast = _hosts(fit)
    mains = np.where(fit.population.subclump_rate * contrast > 1, hosts, np.arange(len(hosts)))
    while (mains != mains[mains]).any():
        mains = mains[mains]
    return mains


def _hosts(fit: HaloFit) -> tuple[Ints, Floats]:
    """Each halo's likeliest host, and the density there of one subclump a host over that of unrelated haloes."""
    haloes, population = fit.haloes, fit.population
    if not len(haloes):
        return np.empty(0, np.int64), np.empty(0)
    points = np.column_stack([vectors_of(haloes), haloes["log_z"] * population.line_of_sight_scale])
    tree = build_tree(points)
    near = tree.order[nearest(tree, points, _NEIGHBOURS)[1]]
    own = haloes[:, None]

    variance = SUBCLUMP_SPREAD**2 * (own["radius"] ** 2 + haloes["radius"][near] ** 2)
    squares = sum((own[axis] - haloes[axis][near]) ** 2 for axis in CENTRE)
    density = np.exp(-squares / variance / 2) / (2 * np.pi * variance) * (haloes["richness"][near] > own["richness"])
    if population.has_redshifts:
        variance = np.minimum(haloes["dispersion"][near], SUBCLUMP_SPEED) ** 2
        variance += own["log_z_variance"] + haloes["log_z_variance"][near]
        density *= np.exp(-((own["log_z"] - haloes["log_z"][near]) ** 2) / variance / 2) / np.sqrt(2 * np.pi * variance)
        density *= population.inverse_nz(own["log_z"])
    unrelated = haloes["objects"] * (1 - population.lone_share) / 2  # Half of them are poorer than the host.
    return near[np.arange(len(haloes)), density.argmax(axis=1)], density.max(axis=1) / unrelated
