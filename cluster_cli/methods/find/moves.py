"""The changes that the search proposes. Each is kept only if it makes the scene more probable."""

from functools import partial

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.methods.find.density import HALO, Records
from cluster_cli.kernels.threads import thread_map
from cluster_cli.methods.find.fit import MAJOR_AXIS, NEW_SLOT, Scene, set_vectors, vectors_of
from cluster_cli.sky.sphere import east_north, normalised

_SEED_RICHNESS = (3.0, 12.0, 50.0, 250.0)
_LEAST_EXCESS = 1.0  # the log-likelihood of a peak that is worth a fit
_UNSETTLED = 0.25  # the relative change of density after which a place is searched again
_LEAST_OVERLAP = 0.005
# A move costs as much as its richer halo, so each takes part in only so many of a kind in a round.
_MOVES_PER_HOST = 4


def improve(scene: Scene) -> None:
    """One round of every kind of move."""
    _give_birth(scene)
    _split(scene)
    _refine(scene)
    _merge(scene)
    _refine(scene)


def _refine(scene: Scene) -> None:
    """Refit each halo alone, poorest first. One that is no longer more likely than not is dropped."""
    slots = _poorest_first(scene, 1)
    _attempt(scene, slots, scene.haloes[slots])
    scene.tally()


def _poorest_first(scene: Scene, least: float) -> Ints:
    richness = scene.haloes["richness"]
    return np.argsort(richness, kind="stable")[np.count_nonzero(richness < least) :]


def _attempt(
    scene: Scene, slots: Ints, starts: Records, partners: Ints | int = NEW_SLOT, seconds: Records | None = None
) -> None:
    """Moves from `slots` and their `partners` to `starts` and their `seconds`."""
    seconds = np.zeros_like(starts) if seconds is None else seconds
    scene.attempt(np.column_stack(np.broadcast_arrays(slots, partners)), np.column_stack([starts, seconds]))


def _within_quota(hosts: Ints) -> Bools:
    """Which entries are among the first few of their host."""
    order = np.argsort(hosts, kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - np.searchsorted(hosts[order], hosts[order])
    return rank < _MOVES_PER_HOST


def _make_round(haloes: Records, centres: Floats) -> None:
    set_vectors(haloes, centres)
    set_vectors(haloes, east_north(centres)[0], MAJOR_AXIS)
    haloes["stretch"] = 1


def _peaks(scene: Scene, candidates: Ints, richness: float) -> tuple[Ints, Floats]:
    """Where galaxies most exceed the model on the scale of this richness, and by what log-likelihood."""
    radii, depths = scene.usual_size(richness)
    radii, depths, weights = 1.5 * radii, 2 * depths, 1 / scene.galaxies["density"]
    contrast, is_anchor = scene.smoothed(weights, candidates, radii, depths, 0.5)
    rows = np.flatnonzero(is_anchor & (contrast > 1))
    galaxies, contrast = scene.galaxies[rows], contrast[rows]
    # The kernel's effective volume is 3/4 of its disc by 5/6 of its length.
    column = np.where(np.isnan(galaxies["depth"]), 1, np.minimum(5 / 3 * depths[rows] / galaxies["rarity"], 1))
    expected = galaxies["density"] * 0.75 * np.pi * radii[rows] ** 2 * column
    excess = expected * (contrast * np.log(contrast) - contrast + 1)
    order = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess > _LEAST_EXCESS)]
    rows, excess = rows[order], excess[order]
    is_highest = scene.smoothed(weights, rows, radii, depths, 1.0)[1][rows]
    return rows[is_highest], excess[is_highest]


def _give_birth(scene: Scene) -> None:
    """A new halo at each peak, strongest first. One inside another halo is fitted together with it."""
    density, order = scene.galaxies["density"], scene.most_crowded_first
    is_unsettled = np.abs(scene.searched_density / density - 1) > _UNSETTLED
    scene.searched_density[is_unsettled] = density[is_unsettled]
    peaks = thread_map(partial(_peaks, scene, order[is_unsettled[order]]), _SEED_RICHNESS)
    rows, excess = np.concatenate([rows for rows, _ in peaks]), np.concatenate([excess for _, excess in peaks])
    richness = np.repeat(_SEED_RICHNESS, [len(rows) for rows, _ in peaks])
    hosts = np.where(scene.lone[rows] < 0.5, scene.claims["halo"][rows], NEW_SLOT)
    order = np.argsort(-excess, kind="stable")
    order = order[(hosts[order] == NEW_SLOT) | _within_quota(hosts[order])]
    rows, richness, hosts = rows[order], richness[order], hosts[order]

    seeds, depth = np.zeros(len(rows), HALO), scene.likely_depth[rows]
    _make_round(seeds, vectors_of(scene.galaxies[rows]))
    seeds["depth"], seeds["richness"] = depth, richness
    seeds["radius"] = scene.population.usual_radius(richness, depth)
    seeds["dispersion"] = scene.population.usual_dispersion(richness, depth)
    _attempt(scene, hosts, seeds, NEW_SLOT, np.append(scene.haloes, np.zeros(1, HALO))[hosts])


def _split(scene: Scene) -> None:
    """Each halo in two along its major axis, richest first."""
    slots = _poorest_first(scene, 4)[::-1]
    halves = scene.haloes[slots], scene.haloes[slots]
    for half, side in zip(halves, (-0.6, 0.6), strict=True):
        shift = (side * half["radius"] * half["stretch"])[:, None] * vectors_of(half, MAJOR_AXIS)
        _make_round(half, normalised(vectors_of(half) + shift))
        half["richness"] /= 2
        half["radius"] *= 0.75
    _attempt(scene, slots, halves[0], NEW_SLOT, halves[1])


def _merge(scene: Scene) -> None:
    """Haloes that compete for galaxies as one, those that share most first."""
    is_contested = scene.claims["rival"] >= 0
    claims, richness = scene.claims[is_contested], scene.haloes["richness"]
    pairs = np.array([claims["halo"], claims["rival"]])
    rich, poor = np.where(richness[pairs[0]] >= richness[pairs[1]], pairs, pairs[::-1])
    _, firsts, which = np.unique(rich * len(richness) + poor, return_index=True, return_inverse=True)
    rich, poor = rich[firsts], poor[firsts]
    shared = claims["density"] * claims["rival_density"] / scene.galaxies["density"][is_contested] ** 2
    overlap = np.bincount(which, shared) / richness[poor]
    order = np.argsort(-overlap, kind="stable")[: np.count_nonzero(overlap > _LEAST_OVERLAP)]
    order = order[_within_quota(rich[order])]
    rich, poor = rich[order], poor[order]

    merged = scene.haloes[rich]
    merged["radius"] *= np.sqrt(1 + richness[poor] / richness[rich])
    merged["richness"] += richness[poor]
    _attempt(scene, rich, merged, poor)
