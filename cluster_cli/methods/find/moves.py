"""The changes that the search proposes. Each is kept only if it makes the fit more probable."""

from functools import partial

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.threads import thread_map
from cluster_cli.methods.find.constants import (
    EXCESS_PER_ODDS,
    LEAST_EXCESS,
    LEAST_OVERLAP,
    MOVES_PER_HOST,
    SEED_RICHNESS,
    SIZE_FREEDOM,
    UNSETTLED,
)
from cluster_cli.methods.find.density import HALO, Records
from cluster_cli.methods.find.fit import NEW_SLOT, HaloFit
from cluster_cli.methods.find.population import LOG_RICHNESS
from cluster_cli.methods.find.records import MAJOR_AXIS, set_vectors, vectors_of
from cluster_cli.sky.sphere import east_north, normalised


def improve(fit: HaloFit, widest: float = 0.0) -> None:
    """One round of every kind of move. New haloes are sought at the usual sizes, and at any up to `widest` radians."""
    _give_birth(fit, [*SEED_RICHNESS, *_coarse_seeds(fit, widest)])
    _split(fit)
    _refine(fit)
    _merge(fit)
    _refine(fit)


def _coarse_seeds(fit: HaloFit, widest: float) -> list[float]:
    """Richnesses whose usual radii double."""
    population, spanned = fit.population, float(np.linalg.norm(fit.tree.high[0, :3] - fit.tree.low[0, :3]))
    most = min(widest, spanned / 4) / float(population.usual_radius(SEED_RICHNESS[-1], population.median_log_z))
    return [SEED_RICHNESS[-1] * 8.0**doublings for doublings in range(1, int(np.log2(max(most, 1))) + 1)]


def _refine(fit: HaloFit) -> None:
    """Refit each halo alone, poorest first. One that is no longer more likely than not is dropped."""
    slots = _poorest_first(fit, 1)
    _attempt(fit, slots, fit.haloes[slots])
    fit.tally()


def _poorest_first(fit: HaloFit, least: float) -> Ints:
    richness = fit.haloes["richness"]
    order = np.argsort(richness, kind="stable")[np.count_nonzero(richness < least) :]
    return order[order >= fit.n_given]


def _attempt(
    fit: HaloFit, slots: Ints, starts: Records, partners: Ints | int = NEW_SLOT, seconds: Records | None = None
) -> None:
    """Moves from `slots` and their `partners` to `starts` and their `seconds`."""
    seconds = np.zeros_like(starts) if seconds is None else seconds
    fit.attempt(np.column_stack(np.broadcast_arrays(slots, partners)), np.column_stack([starts, seconds]))


def _within_quota(hosts: Ints) -> Bools:
    """Which entries are among the first few of their host."""
    order = np.argsort(hosts, kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.searchsorted(hosts[order], hosts[order])
    return rank < MOVES_PER_HOST


def make_round(haloes: Records, centres: Floats) -> None:
    set_vectors(haloes, centres)
    set_vectors(haloes, east_north(centres)[0], MAJOR_AXIS)
    haloes["stretch"] = 1


def _seeds(fit: HaloFit, candidates: Ints, scale: float) -> tuple[Ints, Records]:
    """Haloes to try where galaxies most exceed the model, on the scale that is usual for this richness."""
    population, weights = fit.population, fit.galaxies["affinity"] / fit.galaxies["density"]
    radii, lengths = fit.usual_size(scale)
    contrast, counts = fit.smoothed(weights, candidates, 1.5 * radii, 2 * lengths, 0.5)
    rows = np.flatnonzero((counts > 0) & (contrast > 1))
    contrast, counts, log_z = contrast[rows], counts[rows], fit.likely_log_z[rows]
    excess = counts * (np.log(contrast) - 1 + 1 / contrast)
    # The kernel holds about half of a halo. One far too wide for that richness has the prior to pay.
    richness = 2 + 2 * counts * (1 - 1 / contrast)
    oversize = np.log(np.maximum(radii[rows] / population.usual_radius(3 * richness, log_z), 1))
    excess -= (SIZE_FREEDOM + 1) / 2 * np.log1p((oversize / population.radius.scatter) ** 2 / SIZE_FREEDOM)

    odds_against = -np.interp(np.log(richness), LOG_RICHNESS, np.log(population.abundance))
    order = np.flatnonzero(excess > np.maximum(LEAST_EXCESS, EXCESS_PER_ODDS * odds_against))
    order = order[np.argsort(-excess[order], kind="stable")]
    order = order[fit.smoothed(weights, rows[order], 1.5 * radii, 2 * lengths, 1.0)[1][rows[order]] > 0]
    rows, seeds = rows[order], np.zeros(len(order), HALO)
    make_round(seeds, vectors_of(fit.galaxies[rows]))
    seeds["log_z"], seeds["log_ratio"] = log_z[order], excess[order]
    seeds["richness"] = np.minimum(scale, np.maximum(richness[order], SEED_RICHNESS[-1]))
    seeds["radius"], seeds["dispersion"] = radii[rows], population.usual_dispersion(scale, log_z[order])
    return rows, seeds


def _give_birth(fit: HaloFit, scales: list[float]) -> None:
    """A new halo at each peak, strongest first. One inside another halo is fitted together with it."""
    density, order = fit.galaxies["density"], fit.most_crowded_first
    is_unsettled = fit.is_sought & (np.abs(fit.searched_density / density - 1) > UNSETTLED)
    fit.searched_density[is_unsettled] = density[is_unsettled]
    rows, seeds = map(
        np.concatenate, zip(*thread_map(partial(_seeds, fit, order[is_unsettled[order]]), scales), strict=True)
    )
    hosts = fit.claims["halo"][rows]
    hosts[(fit.lone[rows] >= 0.5) | (hosts < fit.n_given)] = NEW_SLOT
    order = np.argsort(-seeds["log_ratio"], kind="stable")
    order = order[(hosts[order] == NEW_SLOT) | _within_quota(hosts[order])]
    _attempt(fit, hosts[order], seeds[order], NEW_SLOT, np.append(fit.haloes, np.zeros(1, HALO))[hosts[order]])


def _split(fit: HaloFit) -> None:
    """Each halo in two along its major axis, richest first."""
    slots = _poorest_first(fit, 4)[::-1]
    halves = fit.haloes[slots], fit.haloes[slots]
    for half, side in zip(halves, (-0.6, 0.6), strict=True):
        shift = (side * half["radius"] * half["stretch"])[:, None] * vectors_of(half, MAJOR_AXIS)
        make_round(half, normalised(vectors_of(half) + shift))
        half["richness"] /= 2
        half["radius"] *= 0.75
    _attempt(fit, slots, halves[0], NEW_SLOT, halves[1])


def _merge(fit: HaloFit) -> None:
    """Haloes that compete for galaxies as one, those that share most first."""
    is_contested = np.minimum(fit.claims["halo"], fit.claims["rival"]) >= fit.n_given
    claims, richness = fit.claims[is_contested], fit.haloes["richness"]
    pairs = np.array([claims["halo"], claims["rival"]])
    rich, poor = np.where(richness[pairs[0]] >= richness[pairs[1]], pairs, pairs[::-1])
    _, firsts, which = np.unique(rich * len(richness) + poor, return_index=True, return_inverse=True)
    rich, poor = rich[firsts], poor[firsts]
    shared = claims["density"] * claims["rival_density"] / fit.galaxies["density"][is_contested] ** 2
    overlap = np.bincount(which, shared) / richness[poor]
    order = np.argsort(-overlap, kind="stable")[: np.count_nonzero(overlap > LEAST_OVERLAP)]
    order = order[_within_quota(rich[order])]
    rich, poor = rich[order], poor[order]

    merged = fit.haloes[rich]
    merged["radius"] *= np.sqrt(1 + richness[poor] / richness[rich])
    merged["richness"] += richness[poor]
    _attempt(fit, rich, merged, poor)
