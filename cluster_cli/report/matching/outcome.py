"""Two lists with their pairs, and what those say of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.catalog.cluster_lists import ClusterList
from cluster_cli.report.matching.bins import Bins, is_wide, round_edges
from cluster_cli.report.matching.pairs import Pairs, Places, Tolerance


@dataclass(frozen=True)
class MatchScores:
    """An offset is NaN where no pair has one."""

    completeness: float
    purity: float
    f1: float
    n_matched: int
    n_chance: float
    n_found: int
    n_known: int
    n_found_outside: int
    n_known_outside: int
    offset_arcsec: float
    offset_mpc: float
    dz_bias: float
    dz_scatter: float


@dataclass(frozen=True)
class Side:
    clusters: ClusterList
    counts: Bools  # where the survey looked
    paired: Ints

    @cached_property
    def is_matched(self) -> Bools:
        return np.bincount(self.paired, minlength=len(self.counts)) > 0

    @property
    def unmatched(self) -> Ints:
        return np.flatnonzero(self.counts & ~self.is_matched)

    def bins(self, score: str, column: str, values: Floats, edges: Sequence[float] | Floats) -> Bins | None:
        """None if no cluster has a value. With no `edges`, round ones are chosen."""
        values = values[self.counts]
        if not np.isfinite(values).any():
            return None
        edges = edges if len(edges) else round_edges(values, is_wide(values))
        return Bins.of(score, column, values, self.is_matched[self.counts], edges)


@dataclass(frozen=True)
class Outcome:
    found: Side
    known: Side
    pairs: Pairs
    tolerance: Tolerance
    n_chance: float

    @classmethod
    def of(
        cls, found: ClusterList, known: ClusterList, tolerance: Tolerance, mask: Callable[[Floats], Floats] | None
    ) -> "Outcome":
        """A pair is where its known cluster is, so that the mask's edge parts none."""
        ours, theirs = Places(found.vectors, found.z), Places(known.vectors, known.z)
        pairs = tolerance.pairs(ours, theirs)
        found_counts, known_counts = (mask(p.vectors) > 0 if mask else np.ones(len(p), bool) for p in (ours, theirs))
        found_counts[pairs.found] = known_counts[pairs.known]
        scale_z = np.where(known.z > 0, known.z, _percentiles(found.z, 50)[0])
        scale_z[pairs.known] = pairs.z
        n_chance = tolerance.by_chance(ours, theirs.take(known_counts), scale_z[known_counts])
        pairs = pairs.take(known_counts[pairs.known])
        sides = Side(found, found_counts, pairs.found), Side(known, known_counts, pairs.known)
        return cls(*sides, pairs, tolerance, n_chance)

    @cached_property
    def mpc(self) -> Floats:
        """Each pair's proper separation."""
        z = self.pairs.z
        if not (z > 0).any():
            return np.full(len(z), np.nan)
        return self.pairs.degrees * self.tolerance.cosmology.mpc_per_degree(np.where(z > 0, z, np.nan))

    @cached_property
    def scores(self) -> MatchScores:
        n_matched, n_found, n_known = len(self.pairs), int(self.found.counts.sum()), int(self.known.counts.sum())
        low, middle, high = _percentiles(self.pairs.dz, 16, 50, 84)
        return MatchScores(
            completeness=n_matched / max(n_known, 1),
            purity=n_matched / max(n_found, 1),
            f1=2 * n_matched / max(n_found + n_known, 1),
            n_matched=n_matched,
            n_chance=self.n_chance,
            n_found=n_found,
            n_known=n_known,
            n_found_outside=len(self.found.counts) - n_found,
            n_known_outside=len(self.known.counts) - n_known,
            offset_arcsec=3600 * _percentiles(self.pairs.degrees, 50)[0],
            offset_mpc=_percentiles(self.mpc, 50)[0],
            dz_bias=middle,
            dz_scatter=(high - low) / 2,
        )

    @property
    def story(self) -> str:
        scores, radius, dz = self.scores, self.tolerance.radius, self.tolerance.dz
        limits = f"{radius.value:g} {radius.unit or 'deg'}"
        if np.isfinite(dz) and all(np.isfinite(side.clusters.z).any() for _, side in self._scored):
            limits += f" and {dz:g} (1 + z)"
        return (
            f"{scores.n_found:,} found and {scores.n_known:,} known clusters, {scores.n_matched:,} paired within "
            f"{limits}; chance would pair {scores.n_chance:,.1f}"
        )

    def by_redshift(self, edges: Sequence[float] = ()) -> list[Bins]:
        """Both lists share the bins."""
        z = np.concatenate([side.clusters.z[side.counts] for side in (self.known, self.found)])
        if not np.isfinite(z).any():
            return []
        shared = edges or round_edges(z)
        return [bins for score, side in self._scored if (bins := side.bins(score, "Z", side.clusters.z, shared))]

    def by_size(self, edges: Sequence[float] = ()) -> list[Bins]:
        sizes = [(score, side, size) for score, side in self._scored if (size := side.clusters.size)]
        each = (side.bins(score, size.name, size.values, edges if size.is_named else ()) for score, side, size in sizes)
        return [bins for bins in each if bins]

    @property
    def _scored(self) -> list[tuple[str, Side]]:
        return [("completeness", self.known), ("purity", self.found)]


def _percentiles(values: Floats, *ranks: float) -> list[float]:
    values = values[np.isfinite(values)]
    return np.percentile(values, ranks).tolist() if len(values) else [np.nan] * len(ranks)
