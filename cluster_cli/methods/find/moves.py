"""The changes that the search proposes. Each is kept only if it makes the fit more probable."""

from functools import partial

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.threads import thread_map
from cluster_cli.methods.find.constants import (
    DISTURBED,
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
    slots = _poorest_first(fit, _unsettled_haloes(fit, "refine", DISTURBED))
    _attempt(fit, slots, fit.haloes.take(slots))
    fit.tally_moves()


def _unsettled_haloes(fit: HaloFit, move: str, tolerance: float) -> Bools:
    """Those with half a member's worth of `unsettled` galaxies, and the new. The rest would only do as they did."""
    rows = np.flatnonzero(fit.unsettled(move, tolerance))
    claims, density, members = fit.claims.take(rows), fit.galaxies["density"][rows], np.zeros(len(fit.haloes) + 1)
    for host, claimed in (("halo", "density"), ("rival", "rival_density")):
        members += np.bincount(claims[host] + 1, claims[claimed] / density, len(members))
    numbers = np.arange(len(fit.haloes))
    return ((members[1:] > 0.5) | (numbers >= len(fit.tallied_richness))) & (numbers >= fit.n_given)


def _poorest_first(fit: HaloFit, is_chosen: Bools, least: float = 1) -> Ints:
    slots = np.flatnonzero(is_chosen & (fit.haloes["richness"] >= least))
    return slots[np.argsort(fit.haloes["richness"][slots], kind="stable")]


def _attempt(
    fit: HaloFit, slots: Ints, starts: Records, partners: Ints | int = NEW_SLOT, seconds: Records | None = None
) -> None:
    """Moves from `slots` and their `partners` to `starts` and their `seconds`."""
    pairs = np.zeros((len(slots), 2), HALO)
    pairs[:, 0] = starts
    if seconds is not None:
        pairs[:, 1] = seconds
    fit.attempt(np.column_stack(np.broadcast_arrays(slots, partners)), pairs)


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


def _seeds(fit: HaloFit, candidates: Ints, weights: Floats, scale: float) -> tuple[Ints, Floats, Records]:
    """Haloes to try where galaxies most exceed the model, on the scale that is usual for this richness.

    Before them come the galaxy that each is centred on, and the density that was measured there.
    """
    population, smoother, kernel = fit.population, fit.smoother, fit.population.kernel(scale, 1.5, 2.0)
    candidates = smoother.not_alone(candidates, kernel, population.line_of_sight_scale)
    contrast, counts = smoother.smoothed(weights, fit.gaps, kernel, candidates, 0.5)
    rows = np.flatnonzero((counts > 0) & (contrast > 1))
    excess = counts[rows] * (np.log(contrast[rows]) - 1 + 1 / contrast[rows])
    rows, excess = rows[excess > LEAST_EXCESS], excess[excess > LEAST_EXCESS]
    # The kernel holds about half of a halo. One far too wide for that richness has the prior to pay.
    richness, log_z = 2 + 2 * counts[rows] * (1 - 1 / contrast[rows]), fit.likely_log_z[rows]
    radius = population.usual_radius(scale, log_z)
    oversize = np.log(np.maximum(radius / population.usual_radius(3 * richness, log_z), 1))
    excess -= (SIZE_FREEDOM + 1) / 2 * np.log1p((oversize / population.radius.scatter) ** 2 / SIZE_FREEDOM)

    odds_against = -np.interp(np.log(richness), LOG_RICHNESS, np.log(population.abundance))
    order = np.flatnonzero(excess > np.maximum(LEAST_EXCESS, EXCESS_PER_ODDS * odds_against))
    order = order[np.argsort(-excess[order], kind="stable")]
    order = order[smoother.smoothed(weights, fit.gaps, kernel, rows[order], 1.0)[1][rows[order]] > 0]
    rows, seeds = rows[order], np.zeros(len(order), HALO)
    make_round(seeds, fit.tree.points[rows, :3])
    seeds["log_z"], seeds["log_ratio"] = log_z[order], excess[order]
    seeds["richness"] = np.minimum(scale, np.maximum(richness[order], SEED_RICHNESS[-1]))
    seeds["radius"], seeds["dispersion"] = radius[order], population.usual_dispersion(scale, log_z[order])
    return rows, contrast[rows] * fit.galaxies["density"][rows], seeds


def _give_birth(fit: HaloFit, scales: list[float]) -> None:
    """A new halo at each peak, strongest first. One inside another halo is fitted together with it."""
    candidates = fit.smoother.most_crowded_first(fit.is_sought & fit.unsettled("birth", UNSETTLED))
    if not len(candidates):
        return
    seek = partial(_seeds, fit, candidates, fit.galaxies["affinity"] / fit.galaxies["density"])
    rows, peaks, seeds = map(np.concatenate, zip(*thread_map(seek, scales), strict=True))
    hosts = fit.claims["halo"][rows]
    hosts[(fit.lone[rows] >= 0.5) | (hosts < fit.n_given)] = NEW_SLOT
    order = np.argsort(-seeds["log_ratio"], kind="stable")
    order = order[(hosts[order] == NEW_SLOT) | _within_quota(hosts[order])]
    as_they_were = np.append(fit.haloes, np.zeros(1, HALO))
    # In waves, since most seeds mark a peak that a stronger one is about to explain.
    for wave in np.split(order, 1 + np.flatnonzero(np.diff(np.log2(seeds["log_ratio"][order]) // 1))):
        wave = wave[fit.galaxies["density"][rows[wave]] < peaks[wave]]
        _attempt(fit, hosts[wave], seeds.take(wave), NEW_SLOT, as_they_were.take(hosts[wave]))


def _split(fit: HaloFit) -> None:
    """Each halo in two along its major axis, richest first."""
    slots = _poorest_first(fit, _unsettled_haloes(fit, "split", UNSETTLED), 4)[::-1]
    halves = fit.haloes.take(slots), fit.haloes.take(slots)
    for half, side in zip(halves, (-0.6, 0.6), strict=True):
        shift = (side * half["radius"] * half["stretch"])[:, None] * vectors_of(half, MAJOR_AXIS)
        make_round(half, normalised(vectors_of(half) + shift))
        half["richness"] /= 2
        half["radius"] *= 0.75
    _attempt(fit, slots, halves[0], NEW_SLOT, halves[1])


def _merge(fit: HaloFit) -> None:
    """Haloes that compete for galaxies as one, those that share most first."""
    hosts, rivals = fit.claims["halo"], fit.claims["rival"]
    is_unsettled = np.append(_unsettled_haloes(fit, "merge", UNSETTLED), False)
    is_contested = (np.minimum(hosts, rivals) >= fit.n_given) & (is_unsettled[hosts] | is_unsettled[rivals])
    claims, richness = fit.claims.compress(is_contested), fit.haloes["richness"]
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
