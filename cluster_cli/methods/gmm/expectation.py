"""The E step of a Gaussian mixture, which every covariance model shares.

The walk down the tree drops the components that cannot matter anywhere in a node, so the cost follows
the number that overlap, not K. The points of a small node are then handled side by side, as one block.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.threads import thread_map
from cluster_cli.kernels.tree import MAX_DEPTH, Tree
from cluster_cli.methods.gmm.constants import EXACT_CUTOFF

BLOCK = 64  # No leaf of the tree may be larger.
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
    block: Floats  # (d, BLOCK) coordinates
    terms: Floats  # for each active component, its density at each point, at first as a logarithm
    largest: Floats  # for each point: the logarithm of its largest term,
    totals: Floats  # and the sum of its terms
    exposure: Floats


class _Subtree(NamedTuple):
    """A subtree, and the components that can matter in it. Only they cost it any time or memory."""

    root: int
    components: Ints
    gaussians: Gaussians

    def exposed(self, k: int, exposure: Floats) -> int:
        """The place of the last of all `k` components, if the exposure is uneven and it is here; else -1."""
        return int(np.flatnonzero(self.components == k - 1).max(initial=-1)) if len(exposure) else -1


def weighted_sums(tree: Tree, gaussians: Gaussians, cutoff: float = EXACT_CUTOFF, exposure: Floats = EVEN) -> Sums:
    k, d = gaussians.means.shape

    def add_up(part: _Subtree) -> Sums:
        own = np.zeros((len(part.components), d + 1, d + 1))
        scratch, exposed = _scratch(len(own), d), part.exposed(k, exposure)
        return Sums(*_walk(tree, part.root, part.gaussians, exposed, exposure, cutoff, scratch, own, _NO_SHARES), own)

    if len(tree.points) <= _SMALL_PART:
        return add_up(_Subtree(0, np.arange(k), gaussians))
    parts = list(_parts(tree, gaussians, cutoff, 0, np.arange(k)))
    likelihoods, certainties, products = zip(*thread_map(add_up, parts), strict=True)
    total = np.zeros((k, d + 1, d + 1))
    for part, own in zip(parts, products, strict=True):
        total[part.components] += own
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

    def share_out(part: _Subtree) -> tuple[np.ndarray, ...]:
        rows = tree.order[tree.start[part.root] : tree.stop[part.root]]
        shares = Shares(np.zeros((len(rows), most), np.int64), np.zeros((len(rows), most)), np.empty(len(rows)), rows)
        scratch, exposed = _scratch(len(part.components), d), part.exposed(k, exposure)
        _walk(tree, part.root, part.gaussians, exposed, exposure, cutoff, scratch, _NO_SUMS, shares)
        return use(shares._replace(components=part.components[shares.components]))

    parts = list(_parts(tree, gaussians, cutoff, 0, np.arange(k)))
    return [np.concatenate(runs) for runs in zip(*thread_map(share_out, parts), strict=True)]


_NO_SUMS = np.empty((0, 0, 0))
_NO_SHARES = Shares(np.empty((0, 0), np.int64), np.empty((0, 0)), np.empty(0), np.empty(0, np.int64))


def _parts(tree: Tree, gaussians: Gaussians, cutoff: float, node: int, components: Ints) -> Iterator[_Subtree]:
    """Pieces of a node for the threads to share, in the tree's order."""
    if tree.stop[node] - tree.start[node] <= min(max(len(tree.points) // _PARTS, _SMALL_PART), _LARGE_PART):
        yield _Subtree(node, components, Gaussians(*(array.take(components, axis=0) for array in gaussians)))
        return
    for child in (node + 1, int(tree.skip[node + 1])):
        active = components.copy()
        count = _prune(tree, child, gaussians, cutoff, active, np.empty(len(active)))
        yield from _parts(tree, gaussians, cutoff, child, active[:count])


def _scratch(k: int, d: int) -> _EStepScratch:
    rows = np.empty((d + k + 3, BLOCK))
    felt, levels = np.empty(k, np.int64), np.empty((MAX_DEPTH, 2), np.int64)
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


@kernel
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
    means: Floats, scratch: _EStepScratch, n_felt: int, size: int, width: int, sums: Floats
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
        for a in range(len(block)):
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
    exposed: int,
    exposure: Floats,
    cutoff: float,
    scratch: _EStepScratch,
    sums: Floats,
    shares: Shares,
) -> tuple[float, float]:
    """Fill in `sums`, or else `shares`, for the points under `root`."""
    levels = scratch.levels
    levels[0, 0], levels[0, 1] = tree.skip[root], len(scratch.active)
    log_likelihood, log_certainty, node, depth = 0.0, 0.0, root, 0
    while node < tree.skip[root]:
        first, size = tree.start[node], tree.stop[node] - tree.start[node]
        while levels[depth, 0] <= node:
            depth -= 1
        count = _prune(tree, node, gaussians, cutoff, scratch.active[: levels[depth, 1]], scratch.ceilings)
        if size > BLOCK:
            depth += 1
            levels[depth, 0], levels[depth, 1] = tree.skip[node], count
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
            likelihood, certainty = _accumulate(gaussians.means, scratch, n_felt, size, width, sums)
            log_likelihood, log_certainty = log_likelihood + likelihood, log_certainty + certainty
        else:
            for i in range(size):
                _record(scratch, n_felt, i, shares, first - tree.start[root] + i)
        node = tree.skip[node]
    return log_likelihood, log_certainty
