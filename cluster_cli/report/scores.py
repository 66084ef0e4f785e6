"""How well one set of labels recovers another. A label below 0 is a field galaxy."""

from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import ArrayLike

from cluster_cli.arrays import Bools, Ints
from cluster_cli.report.chance import expected_mutual_information


@dataclass(frozen=True)
class Scores:
    """Groups count if they have at least `min_members`; their partners may be of any size."""

    completeness: float
    purity: float
    f1: float
    s: float
    ari: float
    ami: float
    n_true: int
    n_found: int
    n_true_matched: int
    n_found_matched: int

    @property
    def given(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def score(truth: ArrayLike, labels: ArrayLike, min_members: int = 1) -> Scores:
    """Compare integer labels, galaxy by galaxy.

    For ARI and AMI the field is one more class on each side, which groups below `min_members` join.
    """
    overlaps = _Overlaps.of(_classes(truth), _classes(labels))
    true, found = overlaps.recovery(min_members), overlaps.swapped().recovery(min_members)
    pooled = overlaps.pooled(min_members)
    return Scores(
        completeness=true.matched_share,
        purity=found.matched_share,
        f1=_ratio(2 * true.matched_share * found.matched_share, true.matched_share + found.matched_share),
        s=true.efficiency * found.efficiency * true.quality * found.quality,
        ari=_adjusted_rand(pooled),
        ami=_adjusted_mutual_information(pooled),
        n_true=true.groups,
        n_found=found.groups,
        n_true_matched=true.matched,
        n_found_matched=found.matched,
    )


def agreement(one: ArrayLike, other: ArrayLike, min_members: int = 1) -> float:
    """The ARI alone."""
    return _adjusted_rand(_Overlaps.of(_classes(one), _classes(other)).pooled(min_members))


def _classes(labels: ArrayLike) -> Ints:
    """0 for the field and small numbers above it for the groups; some may go unused."""
    labels = np.asarray(labels)
    if labels.max(initial=0) >= len(labels):
        labels = np.where(labels < 0, -1, np.unique(labels, return_inverse=True)[1])
    return np.maximum(labels.astype(np.int64, copy=False), -1) + 1


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


@dataclass(frozen=True)
class _Recovery:
    """How one side's groups fare on the other. `efficiency` and `quality` are Robotham et al.'s E and Q."""

    groups: int
    matched: int
    efficiency: float
    quality: float

    @property
    def matched_share(self) -> float:
        return _ratio(self.matched, self.groups)


@dataclass(frozen=True)
class _Overlaps:
    """The cells of the contingency table that are not empty: classes `a` and `b` have `shared` in common."""

    a: Ints
    b: Ints
    shared: Ints

    @classmethod
    def of(cls, a: Ints, b: Ints) -> "_Overlaps":
        width = b.max(initial=0) + 1
        cells, shared = np.unique(a * width + b, return_counts=True)
        return cls(cells // width, cells % width, shared)

    def swapped(self) -> "_Overlaps":
        return _Overlaps(self.b, self.a, self.shared)

    def sizes(self, classes: Ints) -> Ints:
        return np.bincount(classes, self.shared, minlength=1).astype(np.int64)

    def pooled(self, min_members: int) -> "_Overlaps":
        """With the groups below `min_members` put in the field."""
        a, b = (np.where(self.sizes(side)[side] < min_members, 0, side) for side in (self.a, self.b))
        width = b.max(initial=0) + 1
        cells, place = np.unique(a * width + b, return_inverse=True)
        return _Overlaps(cells // width, cells % width, np.bincount(place, self.shared).astype(np.int64))

    def recovery(self, min_members: int) -> _Recovery:
        size = self.sizes(self.a)[self.a]
        counts = (self.a > 0) & (size >= min_members)
        group, size, is_group = self.a[counts], size[counts], self.b[counts] > 0
        # As a partner, each field galaxy is a group of one.
        shared = np.where(is_group, self.shared[counts], 1)
        partner_size = np.where(is_group, self.sizes(self.b)[self.b[counts]], 1)
        is_match: Bools = (2 * shared > size) & (2 * shared > partner_size)
        merit, highest = shared**2 / partner_size, np.zeros(group.max(initial=0) + 1)
        np.maximum.at(highest, group, merit)
        tied = np.flatnonzero(merit == highest[group])
        order = tied[np.lexsort((-shared[tied], group[tied]))]
        best = order[np.diff(group[order], prepend=0) > 0]
        return _Recovery(
            groups=len(best),
            matched=int(np.sum(is_match & is_group)),
            efficiency=_ratio(is_match[best].sum(), len(best)),
            quality=_ratio(shared[best].sum(), size[best].sum()),
        )

    def margins(self) -> tuple[Ints, Ints]:
        """The sizes of the classes that are in use, on each side."""
        a, b = self.sizes(self.a), self.sizes(self.b)
        return a[a > 0], b[b > 0]

    def is_one_to_one(self) -> bool:
        return all(len(sizes) == len(self.shared) for sizes in self.margins())


def _adjusted_rand(overlaps: _Overlaps) -> float:
    if overlaps.is_one_to_one():
        return 1.0
    # Python's integers, since products of pair counts overflow 64 bits.
    both, in_a, in_b = (int(np.sum(n * (n - 1) // 2)) for n in (overlaps.shared, *overlaps.margins()))
    total = int(overlaps.shared.sum())
    pairs = total * (total - 1) // 2
    return 2 * (both * pairs - in_a * in_b) / ((in_a + in_b) * pairs - 2 * in_a * in_b)


def _adjusted_mutual_information(overlaps: _Overlaps) -> float:
    if overlaps.is_one_to_one():
        return 1.0
    a, b = overlaps.margins()
    mean_entropy = (_entropy(a) + _entropy(b)) / 2
    by_chance = expected_mutual_information(a, b)
    return _ratio(2 * mean_entropy - _entropy(overlaps.shared) - by_chance, mean_entropy - by_chance)


def _entropy(sizes: Ints) -> float:
    shares = sizes / sizes.sum()
    return float(-np.sum(shares * np.log(shares)))
