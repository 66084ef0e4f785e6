"""The changes that the search proposes. Each is kept only if it makes the fit more probable."""

from functools import partial

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.threads import thread_map
from cluster_cli.methods.find.constants import LEAST_EXCESS, LEAST_OVERLAP, MOVES_PER_HOST, SEED_RICHNESS, UNSETTLED
from cluster_cli.methods.find.density import HALO, Records
from cluster_cli.methods.find.fit import MAJOR_AXIS, NEW_SLOT, HaloFit, set_vectors, vectors_of
from cluster_cli.sky.sphere import east_north, normalised


def improve(fit: HaloFit) -> None:
    """One round of every kind of move."""
    _give_birth(fit)
    _split(fit)
    _refine(fit)
    _merge(fit)
    _refine(fit)


def _refine(fit: HaloFit) -> None:
    """Refit each halo alone, poorest first. One that is no longer more likely than not is dropped."""
    slots = _poorest_first(fit, 1)
    _attempt(fit, slots, fit.haloes[slots])
    fit.tally()


def _poorest_first(fit: HaloFit, least: float) -> Ints:
    richness = fit.haloes["richness"]
    return np.argsort(richness, kind="stable")[np.count_nonzero(richness < least) :]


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


def _make_round(haloes: Records, centres: Floats) -> None:
    set_vectors(haloes, centres)
    set_vectors(haloes, east_north(centres)[0], MAJOR_AXIS)
    haloes["stretch"] = 1


def _peaks(fit: HaloFit, candidates: Ints, richness: float) -> tuple[Ints, Floats]:
    """Where galaxies most exceed the model on the scale of this richness, and by what log-likelihood."""
    radii, lengths = fit.usual_size(richness)
    radii, lengths, weights = 1.5 * radii, 2 * lengths, 1 / fit.galaxies["density"]
    contrast, is_anchor = fit.smoothed(weights, candidates, radii, lengths, 0.5)
    rows = np.flatnonzero(is_anchor & (contrast > 1))
    galaxies, contrast = fit.galaxies[rows], contrast[rows]
    # The kernel's effective volume is 3/4 of its disc by 5/6 of its length.
    column = np.where(np.isnan(galaxies["log_z"]), 1, np.minimum(5 / 3 * lengths[rows] / galaxies["inverse_nz"], 1))
    expected = galaxies["density"] * 0.75 * np.pi * radii[rows] ** 2 * column
    excess = expected * (contrast * np.log(contrast) - contrast + 1)
    order = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > LEAST_EXCESS)]
    rows, excess = rows[order], excess[order]
    is_highest = fit.smoothed(weights, rows, radii, lengths, 1.0)[1][rows]
    return rows[is_highest], excess[is_highest]


def _give_birth(fit: HaloFit) -> None:
    """A new halo at each peak, strongest first. One inside another halo is fitted together with it."""
    density, order = fit.galaxies["density"], fit.most_crowded_first
    is_unsettled = np.abs(fit.searched_density / density - 1) > UNSETTLED
    fit.searched_density[is_unsettled] = density[is_unsettled]
    peaks = thread_map(partial(_peaks, fit, order[is_unsettled[order]]), SEED_RICHNESS)
    rows, excess = np.concatenate([rows for rows, _ in peaks]), np.concatenate([excess for _, excess in peaks])
    richness = np.repeat(SEED_RICHNESS, [len(rows) for rows, _ in peaks])
    hosts = np.where(fit.lone[rows] < 0.5, fit.claims["halo"][rows], NEW_SLOT)
    order = np.argsort(-excess, kind="stable")
    order = order[(hosts[order] == NEW_SLOT) | _within_quota(hosts[order])]
    rows, richness, hosts = rows[order], richness[order], hosts[order]

    seeds, log_z = np.zeros(len(rows), HALO), fit.likely_log_z[rows]
    _make_round(seeds, vectors_of(fit.galaxies[rows]))
    seeds["log_z"], seeds["richness"] = log_z, richness
    seeds["radius"] = fit.population.usual_radius(richness, log_z)
    seeds["dispersion"] = fit.population.usual_dispersion(richness, log_z)
    _attempt(fit, hosts, seeds, NEW_SLOT, np.append(fit.haloes, np.zeros(1, HALO))[hosts])


def _split(fit: HaloFit) -> None:
    """Each halo in two along its major axis, richest first."""
    slots = _poorest_first(fit, 4)[::-1]
    halves = fit.haloes[slots], fit.haloes[slots]
    for half, side in zip(halves, (-0.6, 0.6), strict=True):
        shift = (side * half["radius"] * half["stretch"])[:, None] * vectors_of(half, MAJOR_AXIS)
        _make_round(half, normalised(vectors_of(half) + shift))
        half["richness"] /= 2
        half["radius"] *= 0.75
    _attempt(fit, slots, halves[0], NEW_SLOT, halves[1])


def _merge(fit: HaloFit) -> None:
    """Haloes that compete for galaxies as one, those that share most first."""
    is_contested = fit.claims["rival"] >= 0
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
