"""Starts for EM: k-means, births where a fit leaves an excess, splits, and the cheapest merges."""

from dataclasses import dataclass, replace
from itertools import combinations, combinations_with_replacement

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.tree import Tree, build_tree
from cluster_cli.methods.gmm.constants import CONTENDERS, ROUGH_CUTOFF, SMALLEST_SITE
from cluster_cli.methods.gmm.em import MixtureFit
from cluster_cli.methods.gmm.expectation import Shares, map_shares
from cluster_cli.methods.gmm.mixture import Space, centred, moments_of, outer_products, packed
from cluster_cli.methods.kmeans.fitting import Lloyd


def k_means_start(lloyd: Lloyd, space: Space, k: int, rng: np.random.Generator, restarts: int = 1) -> Floats:
    """The moments of a k-means partition. A background starts with as much weight as all the rest."""
    centres, points = lloyd.best_fit(k, rng, restarts).centres, lloyd.tree.points
    labels = lloyd.labels(centres)[lloyd.tree.order]
    members = np.split(points[np.argsort(labels)], np.flatnonzero(np.diff(np.sort(labels))) + 1)
    return np.concatenate([moments_of(part) for part in members + [points] * space.has_background])


@dataclass(frozen=True)
class BirthSites:
    """Places for a new component. The nodes of a tree offer them at every position and scale."""

    start: Ints
    stop: Ints
    moments: Floats
    log_density: Floats  # the mean over a site's galaxies of its own weighted density

    @classmethod
    def of(cls, tree: Tree, space: Space) -> "BirthSites":
        n, d = tree.points.shape
        # With many columns, only the larger nodes are worth the memory for their moments.
        large = tree.stop - tree.start >= max(SMALLEST_SITE, n * (d + 1) ** 2 / 4e6)
        start, stop, origin = tree.start[large], tree.stop[large], tree.points.mean(axis=0)
        rows = np.zeros((d + 1, n + 1))
        rows[0, 1:], rows[1:, 1:] = 1, (tree.points - origin).T
        sums = np.empty((len(start), d + 1, d + 1))
        for a, b in combinations_with_replacement(range(d + 1), 2):
            running = np.cumsum(rows[a] * rows[b])
            sums[:, a, b] = sums[:, b, a] = running[stop] - running[start]
        moments = centred(sums, np.tile(origin, (len(sums), 1)))
        counts = moments[:, 0, 0]
        # A few galaxies look tighter than the cloud that they were drawn from.
        moments[:, 1:, 1:] *= ((counts + 1) / (counts - 2))[:, None, None]
        alone = replace(space, volume=None).maximise("VVI", moments)
        log_density = _mean_log_density(alone.gaussians.log_peaks, space) + np.log(counts.sum() / n + 1e-300)
        sound = alone.flatness <= space.flatness
        return cls(start[sound], stop[sound], moments[sound], log_density[sound])

    def grown(self, tree: Tree, exposure: Floats, fit: MixtureFit, count: int, rng: np.random.Generator) -> Floats:
        """The fit's moments with up to `count` more components, on sites that share no galaxies."""
        (log_density,) = map_shares(
            lambda shares: (shares.log_density,), tree, fit.mixture.gaussians, 0, ROUGH_CUTOFF, exposure
        )
        running, sizes = np.append(0, np.cumsum(log_density)), self.stop - self.start
        excess = np.clip(self.log_density - (running[self.stop] - running[self.start]) / sizes, -5, 50)
        # The Poisson likelihood ratio of the excess, blurred so that a site that has failed can be passed over.
        gains = sizes * (excess + np.expm1(-excess)) * np.sign(excess) * rng.lognormal(0, 0.25, len(sizes))
        chosen: list[int] = []
        taken = np.zeros(len(tree.points), bool)
        most = min(16 * count, len(gains))
        best = np.argpartition(-gains, most - 1)[:most]
        for site in best[np.argsort(-gains[best])]:
            rows = taken[self.start[site] : self.stop[site]]
            if not rows.any():
                rows[:] = True
                chosen.append(site)
                if len(chosen) == count:
                    break
        return np.concatenate([self.moments[chosen], fit.moments])


def split(fit: MixtureFit, count: int, rng: np.random.Generator) -> Floats:
    """The fit's moments with `count` components, most likely rich ones, halved in random directions."""
    k, moments = fit.mixture.k, fit.moments.copy()
    chosen = np.argsort(rng.exponential(size=k) / np.sqrt(fit.mixture.weights[:k]))[:count]
    parents = moments[chosen]
    scatter = parents[:, 1:, 1:]
    normals = rng.normal(size=scatter.shape[:2]) * np.sqrt(fit.mixture.precisions[chosen].diagonal(0, 1, 2))
    shifts = np.einsum("kab,kb->ka", scatter, normals)
    shifts *= 0.7 / np.sqrt(np.abs(np.sum(shifts * normals, axis=1, keepdims=True)) + 1e-300)
    counts, scatter = parents[:, 0, 0] / 2, scatter - shifts[:, :, None] * shifts[:, None]
    moments[chosen] = packed(counts, parents[:, 0, 1:] + shifts, scatter)
    return np.concatenate([packed(counts, parents[:, 0, 1:] - shifts, scatter), moments])


@dataclass(frozen=True)
class Merges:
    """Pairs of components that have none in common, cheapest first. The background may be in many."""

    fit: MixtureFit
    pairs: Ints  # (m, 2), the lower first
    moments: Floats  # of each pair as one
    costs: Floats  # the log-likelihood that each would lose, before EM wins some of it back

    @classmethod
    def of(cls, tree: Tree, exposure: Floats, space: Space, fit: MixtureFit) -> "Merges":
        k = fit.mixture.k
        pairs, overlaps = _overlaps(tree, exposure, space, fit)
        moments = _pooled(fit.moments[pairs[:, 0]], fit.moments[pairs[:, 1]])
        costs = overlaps + _classification_costs(space, fit, pairs, moments)

        chosen, spent = [], [False] * (k + 1)
        order = np.argsort(costs, kind="stable")
        for place, a, b in zip(order.tolist(), *pairs[order].T.tolist(), strict=True):
            if not (spent[a] or spent[b]):
                chosen.append(place)
                spent[a], spent[b] = True, b < k
        return cls(fit, pairs[chosen], moments[chosen], costs[chosen])

    def made(self, count: int) -> Floats:
        """The fit's moments after the `count` cheapest merges."""
        gone, kept = self.pairs[:count].T
        moments = self.fit.moments.copy()
        moments[kept] = self.moments[:count]
        moments[:, 0, 0] = self.fit.moments[:, 0, 0]
        np.add.at(moments[:, 0, 0], kept, moments[gone, 0, 0])
        return np.delete(moments, gone, axis=0)


def _classification_costs(space: Space, fit: MixtureFit, pairs: Ints, pooled: Floats) -> Floats:
    """What each merge would cost if every galaxy were known to be of its component."""
    mixture, moments = fit.mixture, np.concatenate([pooled, fit.moments])
    counts = moments[:, 0, 0] + 1e-300
    # A merged pair takes the covariance of its second, which for the background is none on the sky.
    heirs = np.append(pairs[:, 1], np.arange(len(fit.moments)))
    misfit = np.einsum("kab,kab->k", mixture.precisions[heirs], moments[:, 1:, 1:]) / 2
    log_density = (mixture.gaussians.log_peaks - np.log(mixture.weights))[heirs] - misfit
    if mixture.model[0] == "V":
        gaussian = heirs < mixture.k
        refitted = replace(space, volume=None).maximise(mixture.model, moments[gaussian])
        log_density[gaussian] = _mean_log_density(refitted.gaussians.log_peaks - np.log(refitted.weights), space)
    joined, apart = np.split(counts * (np.log(counts) + log_density), [len(pairs)])
    return np.asarray(apart[pairs].sum(axis=1) - joined)


def _mean_log_density(log_peaks: Floats, space: Space) -> Floats:
    return log_peaks - (space.dimensions - space.flatness) / 2


def _overlaps(tree: Tree, exposure: Floats, space: Space, fit: MixtureFit) -> tuple[Ints, Floats]:
    """The pairs that compete for galaxies, and the entropy of the galaxies' choice between the two."""
    size = len(fit.moments)

    def entropies(shares: Shares) -> tuple[Ints, Floats]:
        codes, values = [], []
        for ranks in combinations(range(CONTENDERS), 2):
            rows = np.flatnonzero(shares.responsibilities[:, ranks[1]] > 1e-3)
            a, b = (shares.components[:, rank][rows] for rank in ranks)
            p, q = (shares.responsibilities[:, rank][rows] for rank in ranks)
            codes.append(np.minimum(a, b) * size + np.maximum(a, b))
            values.append(p * np.log1p(q / p) + q * np.log1p(p / q))
        return _summed_runs(np.concatenate(codes), np.concatenate(values))

    codes, overlaps = map_shares(entropies, tree, fit.mixture.gaussians, CONTENDERS, ROUGH_CUTOFF, exposure)
    # Components that stand apart are paired with those next to them in a tree, and all with the background.
    k = fit.mixture.k
    order = build_tree(fit.mixture.gaussians.means[:k] / np.sqrt(space.floor), 1).order
    own, other = (
        np.concatenate(ends) for ends in zip(*[(order[gap:], order[:-gap]) for gap in (1, 2, 3)], strict=True)
    )
    near = np.minimum(own, other) * size + np.maximum(own, other)
    codes = np.concatenate([codes, near, np.arange(k * space.has_background) * size + k])
    order, overlaps = np.argsort(codes, kind="stable"), np.append(overlaps, np.zeros(len(codes) - len(overlaps)))
    codes, overlaps = _summed_runs(codes[order], overlaps[order])
    return np.column_stack(np.divmod(codes, size)), overlaps


def _summed_runs(codes: Ints, values: Floats) -> tuple[Ints, Floats]:
    """One code and one sum for each run of equal codes. Neighbours in the tree make long ones."""
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    return codes[starts], np.add.reduceat(values, starts)


def _pooled(a: Floats, b: Floats) -> Floats:
    """The moments of each pair of components as one."""
    origins = a[:, 0, 1:]
    sums = np.zeros_like(a)
    for part in (a, b):
        products = outer_products(part[:, 0, 1:] - origins)
        products[:, 1:, 1:] += part[:, 1:, 1:]
        sums += part[:, :1, :1] * products
    return centred(sums, origins)
