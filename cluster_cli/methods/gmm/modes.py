"""The peaks of a mixture's density. There may be fewer than components, or more."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.kernels.tree import build_tree, in_input_order
from cluster_cli.methods.gmm.constants import (
    ARRIVED,
    LONGEST_STEP,
    MAX_STEPS,
    MODE_NEIGHBOURS,
    OVERLAPPING,
    SAME_PEAK,
    SHALLOW_DIP,
)
from cluster_cli.methods.gmm.expectation import Gaussians, map_shares
from cluster_cli.methods.gmm.mixture import Mixture


@dataclass(frozen=True)
class Modes:
    points: Floats  # highest first
    log_density: Floats  # of the components, without the background
    of_component: Ints  # the mode that each component's mean climbs to

    @classmethod
    def of(cls, mixture: Mixture, galaxies: Floats) -> "Modes":
        k = mixture.k
        gaussians = _without_background(mixture)
        if k == 0:
            return cls(gaussians.means, np.empty(0), np.empty(0, np.int64))
        precisions = mixture.precisions
        points = np.concatenate([gaussians.means, *_meeting_places(gaussians, precisions, galaxies)])
        climbing = np.arange(len(points))
        for taken in range(MAX_STEPS):
            steps, lengths = _steps(gaussians, precisions, points[climbing], LONGEST_STEP * 0.98**taken)
            points[climbing] += steps
            climbing = climbing[lengths > ARRIVED]
            if not len(climbing):
                break

        # Climbs that end on one peak are neighbours along any direction that is not special.
        components, _, log_density = _shares(gaussians, points, 1)
        slant = np.sqrt(np.arange(2, points.shape[1] + 2) * np.diagonal(precisions[0]))
        order = np.argsort(points @ slant)
        gaps = np.einsum("nab,nb->na", gaussians.whitening[components[order[1:], 0]], np.diff(points[order], axis=0))
        is_new = np.append(True, np.linalg.norm(gaps, axis=1) > SAME_PEAK)
        peaks, reached = order[is_new], (np.cumsum(is_new) - 1)[np.argsort(order)]
        by_height = np.argsort(-log_density[peaks])
        return cls(points[peaks[by_height]], log_density[peaks[by_height]], np.argsort(by_height)[reached[:k]])


def merged_modes(modes: Modes, mixture: Mixture) -> Ints:
    """For each component its mode, or the higher one from which only a shallow dip parts it.

    Round components that tile one long cluster leave such minor modes along it.
    """
    gaussians, parents = _without_background(mixture), np.arange(len(modes.points))
    if len(parents) > 1:
        neighbours, responsibilities, _ = _shares(gaussians, modes.points, MODE_NEIGHBOURS)
        others = modes.of_component[neighbours]
        lower, rank = np.nonzero((others < parents[:, None]) & (responsibilities > 0))
        higher = others[lower, rank]
        if len(lower):
            paths = np.linspace(modes.points[lower], modes.points[higher], 16)
            log_density = _shares(gaussians, np.concatenate(paths), 1)[2].reshape(len(paths), -1)
            shallow = log_density.min(axis=0) - modes.log_density[lower] > np.log(SHALLOW_DIP)
            np.minimum.at(parents, lower[shallow], higher[shallow])
    for mode, parent in enumerate(parents):
        parents[mode] = parents[parent]
    return np.asarray(parents[modes.of_component])


def _without_background(mixture: Mixture) -> Gaussians:
    return Gaussians(*(part[: mixture.k] for part in mixture.gaussians))


def _shares(gaussians: Gaussians, points: Floats, most: int) -> list[np.ndarray]:
    tree = build_tree(points)
    return [in_input_order(tree, part) for part in map_shares(tuple, tree, gaussians, most)[:3]]


def _meeting_places(gaussians: Gaussians, precisions: Floats, galaxies: Floats) -> Iterator[Floats]:
    """Any further modes lie where two or three components meet: near a galaxy that they share, or their crossing."""
    k = len(gaussians.means)
    galaxies = galaxies[spread_rows(len(galaxies), 10_000 + 20 * k)]
    components, responsibilities, log_density = _shares(gaussians, galaxies, 3)
    for rank in (1, 2):
        rows = np.flatnonzero(responsibilities[:, rank] > 0.1)
        rows = rows[np.argsort(-np.log(responsibilities[rows, rank]) - log_density[rows])]
        rivals, first = np.unique(np.sort(components[rows, : rank + 1], axis=1), axis=0, return_index=True)
        yield galaxies[rows[first]]
        pulls = precisions[rivals] @ gaussians.means[rivals][..., None]
        yield np.linalg.solve(precisions[rivals].sum(axis=1), pulls.sum(axis=1))[..., 0]


def _steps(gaussians: Gaussians, precisions: Floats, points: Floats, longest: float) -> tuple[Floats, Floats]:
    """Steps up the log-density, and their lengths: Newton's where it curves down, and off any saddle."""
    components, shares, _ = _shares(gaussians, points, min(len(gaussians.means), OVERLAPPING))
    pulls = np.einsum("nkab,nkb->nka", precisions[components], gaussians.means[components] - points[:, None])
    # In coordinates where the mean precision is the identity, the Hessian is the pulls' covariance less that.
    precision = np.einsum("nk,nkab->nab", shares, precisions[components])
    basis = np.linalg.inv(np.linalg.cholesky(precision)).transpose(0, 2, 1)
    pulls = pulls @ basis
    gradient = shares[:, None] @ pulls
    discord, axes = np.linalg.eigh((pulls - gradient).transpose(0, 2, 1) * shares[:, None] @ (pulls - gradient))
    slopes = (gradient @ axes)[:, 0]
    limit = np.maximum(np.abs(slopes), longest)
    lengths = np.where(discord < 1, np.minimum(np.abs(slopes) / np.maximum(1 - discord, 1e-12), limit), limit)
    return np.einsum("nab,nb->na", basis @ axes, np.copysign(lengths, slopes)), lengths.max(axis=1)
