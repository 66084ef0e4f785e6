"""The E step of a Gaussian mixture, which every covariance model shares.

The walk down the tree drops the components that cannot matter anywhere in a node, so the cost follows
the number that overlap, not K. The points of a small node are then handled side by side, as one block.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.threads import thread_map
from cluster_cli.kernels.tree import MAX_DEPTH, Tree, subtrees
from cluster_cli.methods.gmm.constants import EXACT_CUTOFF

BLOCK = 64  # No leaf of the tree may be larger.
_WIDEST, _FEW_TERMS = 240, 1024  # A larger node is one block too, if that has few terms: points times components.
_LANES = 16  # Blocks are padded to a multiple of this, which leaves the vector loops no slow remainder.
_PARTS, _SMALL_PART, _LARGE_PART = 24, 16_384, 131_072


class Gaussians(NamedTuple):
    """The density sum of exp(log_peak - |whitening (x - mean)|^2 / 2). No whitening makes a term uniform."""

    means: Floats  # (k, d)
    whitening: Floats  # (k, d, d)
    log_peaks: Floats  # (k,)


EVEN = np.empty(0)  # For `exposure`: the logarithm of a factor on the last term, at each of the tree's points.


class Sums(NamedTuple):
    """Over points with responsibilities r. Those of disjoint sets of points add."""

    log_likelihood: float
    log_certainty: float  # of the largest r
    products: Floats  # for each component, of r [1, u] [1, u]' with u = x - mean


class Shares(NamedTuple):
    """For each point: its likeliest components, likeliest first, and the mixture's density."""

    components: Ints  # (n, most)
    responsibilities: Floats  # (n, most); 0 past the last component that matters
    log_density: Floats
    rows: Ints  # its place in the input


class _EStepScratch(NamedTuple):
    active: Ints  # a permutation of the components, with those that matter first
    ceilings: Floats  # for each place in `active`, the most that its log-density can be in a node
    felt: Ints  # the places in `active` of those that prove to matter in the block
    levels: Ints  # for each node above this one: where its subtree ends, and how many matter in it
    block: Floats  # (d, _WIDEST) coordinates
    terms: Floats  # for each active component, its density at each point, at first as a logarithm
    largest: Floats  # for each point: the logarithm of its largest term,
    totals: Floats  # and the sum of its terms
    exposure: Floats


def weighted_sums(tree: Tree, gaussians: Gaussians, cutoff: float = EXACT_CUTOFF, exposure: Floats = EVEN) -> Sums:
    k, d = gaussians.means.shape

    def add_up(root: int) -> tuple[float, float, Ints, Floats]:
        scratch, own = _scratch(k, d), np.zeros((k, d + 1, d + 1))
        likelihood, certainty = _walk(tree, root, gaussians, exposure, cutoff, scratch, own, _NO_SHARES)
        felt = scratch.active[: scratch.levels[1, 1]].copy()  # in the root
        return likelihood, certainty, felt, own.take(felt, axis=0)

    likelihoods, certainties, components, products = zip(*thread_map(add_up, _parts(tree)), strict=True)
    total = np.zeros((k, d + 1, d + 1))
    for felt, own in zip(components, products, strict=True):
        total[felt] = total.take(felt, axis=0) + own
    return Sums(sum(likelihoods), sum(certainties), total)


def map_shares(
    use: Callable[[Shares], tuple[np.ndarray, ...]],
    tree: Tree,
    gaussians: Gaussians,
    most: int,
    cutoff: float = EXACT_CUTOFF,
    exposure: Floats = EVEN,
) -> list[np.ndarray]:
    """The arrays that `use` makes of the points' `most` largest shares, a run of points at a time."""
    k, d = gaussians.means.shape

    def share_out(root: int) -> tuple[np.ndarray, ...]:
        rows = tree.order[tree.start[root] : tree.stop[root]]
        shares = Shares(np.zeros((len(rows), most), np.int64), np.zeros((len(rows), most)), np.empty(len(rows)), rows)
        _walk(tree, root, gaussians, exposure, cutoff, _scratch(k, d), _NO_SUMS, shares)
        return use(shares)

    return [np.concatenate(runs) for runs in zip(*thread_map(share_out, _parts(tree)), strict=True)]


_NO_SUMS = np.empty((0, 0, 0))
_NO_SHARES = Shares(np.empty((0, 0), np.int64), np.empty((0, 0)), np.empty(0), np.empty(0, np.int64))


def _parts(tree: Tree) -> list[int]:
    """The roots of the pieces that the threads share."""
    return subtrees(tree, min(max(len(tree.points) // _PARTS, _SMALL_PART), _LARGE_PART))


def _scratch(k: int, d: int) -> _EStepScratch:
    rows = np.empty((d + k + 3, _WIDEST))
    felt, levels = np.empty(k, np.int64), np.empty((MAX_DEPTH + 2, 2), np.int64)
    return _EStepScratch(np.arange(k), np.empty(k), felt, levels, rows[:d], rows[d:-3], rows[-3], rows[-2], rows[-1])


@inline
def _exp(x: float) -> float:
    """exp(x) for x <= 0, within 1e-13, as (exp(x / 64))^64. Unlike the C library's, it vectorises."""
    y = (x if x > -48.0 else -48.0) / 64
    y2 = y * y
    y = (1 + y) + y2 * (1 / 2 + y / 6) + y2 * y2 * ((1 / 24 + y / 120) + y2 * (1 / 720 + y / 5040))
    for _ in range(6):
        y *= y
    return y


@inline
def _prune(tree: Tree, node: int, gaussians: Gaussians, cutoff: float, active: Ints, ceilings: Floats) -> int:
    """Move to the front of `active` the components that can matter in the node, and count them."""
    assured = -np.inf
    for slot in range(len(active)):
        k = np.uint64(active[slot])
        nearest = farthest = 0.0
        for a in range(len(tree.axes)):
            middle = reach = 0.0
            for b in range(len(tree.axes)):
                low, high, weight = tree.low[node, b], tree.high[node, b], gaussians.whitening[k, a, b]
                middle += weight * ((low + high) / 2 - gaussians.means[k, b])
                reach += abs(weight) * (high - low) / 2
            gap, span = max(abs(middle) - reach, 0.0), abs(middle) + reach
            nearest += gap * gap
            farthest += span * span
        ceilings[slot] = gaussians.log_peaks[k] - nearest / 2
        assured = max(assured, gaussians.log_peaks[k] - farthest / 2)
    kept = 0
    for slot in range(len(active)):
        active[slot], active[np.uint64(kept)] = active[np.uint64(kept)], active[slot]
        kept += ceilings[slot] >= assured - cutoff
    return kept


@inline
def _evaluate(
    gaussians: Gaussians, exposed: int, scratch: _EStepScratch, count: int, width: int, axes: tuple[int, ...]
) -> None:
    """Each active component's log-density at each point of the block, and the largest at each."""
    block, terms, largest = scratch.block, scratch.terms, scratch.largest
    for slot in range(count):
        k = np.uint64(scratch.active[slot])
        row, mean, whitening = terms[slot], gaussians.means[k], gaussians.whitening[k]
        for i in range(width):
            term = gaussians.log_peaks[k]
            for a in range(len(axes)):
                whitened = 0.0
                for b in range(len(axes)):
                    whitened += whitening[a, b] * (block[b, i] - mean[b])
                term -= whitened * whitened / 2
            row[i] = term
        for i in range(width if scratch.active[slot] == exposed else 0):
            row[i] += scratch.exposure[i]
        for i in range(width):
            largest[i] = np.maximum(largest[i], row[i])  # `max` compiles to a masked store, which is slow.


@inline
def _exponentiate(scratch: _EStepScratch, cutoff: float, count: int, width: int) -> int:
    """Turn the terms that matter into densities over the largest, and total them. Returns their number."""
    terms, largest = scratch.terms, scratch.largest
    n_felt = 0
    for slot in range(count):
        reached = 0
        for i in range(width):
            reached += terms[slot, i] - largest[i] > -cutoff
        if reached:
            for i in range(width):
                terms[slot, i] = _exp(terms[slot, i] - largest[i])
                scratch.totals[i] += terms[slot, i]
            scratch.felt[n_felt] = slot
            n_felt += 1
    return n_felt


@inline
def _accumulate(
    means: Floats, scratch: _EStepScratch, n_felt: int, size: int, width: int, sums: Floats, axes: tuple[int, ...]
) -> tuple[float, float]:
    """Add the block's points to `sums`, and return their log-likelihood and log-certainty."""
    block, totals = scratch.block, scratch.totals
    log_likelihood, product = 0.0, 1.0
    for i in range(size):
        log_likelihood += scratch.largest[i]
        product *= totals[i]
    for i in range(width):
        totals[i] = (i < size) / totals[i]
    for place in range(n_felt):
        slot = np.uint64(scratch.felt[place])
        k = np.uint64(scratch.active[slot])
        for a in range(len(axes)):
            for b in range(a + 1):
                count = first = second = 0.0
                for i in range(width):
                    responsibility = scratch.terms[slot, i] * totals[i]
                    weighted = responsibility * (block[a, i] - means[k, a])
                    count += responsibility
                    first += weighted
                    second += weighted * (block[b, i] - means[k, b])
                sums[k, b + 1, a + 1] = sums[k, a + 1, b + 1] = sums[k, a + 1, b + 1] + second
            sums[k, 0, a + 1] = sums[k, a + 1, 0] = sums[k, a + 1, 0] + first
        sums[k, 0, 0] += count
    return log_likelihood + math.log(product), -math.log(product)


@inline
def _record(scratch: _EStepScratch, n_felt: int, i: int, shares: Shares, row: int) -> None:
    """Sort the largest responsibilities for the block's point `i` into a row of `shares`."""
    components, responsibilities, log_density, _ = shares
    log_density[row] = scratch.largest[i] + math.log(scratch.totals[i])
    last = components.shape[1] - 1
    for place in range(n_felt if last >= 0 else 0):
        slot = scratch.felt[place]
        responsibility, rank = scratch.terms[slot, i] / scratch.totals[i], last
        if responsibility > responsibilities[row, last]:
            while rank > 0 and responsibilities[row, rank - 1] < responsibility:
                responsibilities[row, rank] = responsibilities[row, rank - 1]
                components[row, rank] = components[row, rank - 1]
                rank -= 1
            responsibilities[row, rank], components[row, rank] = responsibility, scratch.active[slot]


@kernel
def _walk(
    tree: Tree,
    root: int,
    gaussians: Gaussians,
    exposure: Floats,
    cutoff: float,
    scratch: _EStepScratch,
    sums: Floats,
    shares: Shares,
) -> tuple[float, float]:
    """Fill in `sums`, or else `shares`, for the points under `root`."""
    levels, exposed = scratch.levels, len(scratch.active) - 1 if len(exposure) else -1
    levels[0, 0], levels[0, 1] = tree.skip[root], len(scratch.active)
    log_likelihood, log_certainty, node, depth = 0.0, 0.0, root, 0
    while node < tree.skip[root]:
        first, size = tree.start[node], tree.stop[node] - tree.start[node]
        while levels[depth, 0] <= node:
            depth -= 1
        count = _prune(tree, node, gaussians, cutoff, scratch.active[: levels[depth, 1]], scratch.ceilings)
        depth += 1
        levels[depth, 0], levels[depth, 1] = tree.skip[node], count
        if size > BLOCK and (size > _WIDEST or size * count > _FEW_TERMS):
            node += 1
            continue
        width = (size + _LANES - 1) & -_LANES
        for i in range(width):
            scratch.largest[i], scratch.totals[i] = -np.inf, 0.0
            for a in range(len(tree.axes)):
                scratch.block[a, i] = tree.points[np.uint64(first + min(i, size - 1)), a]
        for i in range(width if exposed >= 0 else 0):
            scratch.exposure[i] = exposure[np.uint64(first + min(i, size - 1))]
        _evaluate(gaussians, exposed, scratch, count, width, tree.axes)
        n_felt = _exponentiate(scratch, cutoff, count, width)
        if len(sums):
            likelihood, certainty = _accumulate(gaussians.means, scratch, n_felt, size, width, sums, tree.axes)
            log_likelihood, log_certainty = log_likelihood + likelihood, log_certainty + certainty
        else:
            for i in range(size):
                _record(scratch, n_felt, i, shares, first - tree.start[root] + i)
        node = tree.skip[node]
    return log_likelihood, log_certainty
