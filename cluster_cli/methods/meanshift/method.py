"""Mean shift as a method: choose a bandwidth, climb, and label by basin."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.catalog.schema import Columns
from cluster_cli.methods.base import Method
from cluster_cli.methods.checks import require_between, require_choice
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.meanshift.ascent import Ascent
from cluster_cli.methods.meanshift.basins import ascend, find_basins
from cluster_cli.methods.meanshift.constants import EXACT_UP_TO, KERNELS, MAX_STEPS, SAMPLE
from cluster_cli.methods.meanshift.coverage import SHARES, Coverage
from cluster_cli.methods.meanshift.kde import Smoothing
from cluster_cli.methods.meanshift.scale import Extent, WholeCatalog, automatic_bandwidth
from cluster_cli.methods.meanshift.tiles import ascend_in_tiles, count_in_tiles
from cluster_cli.methods.survey import OVERVIEW, Tiles
from cluster_cli.sky.field import Field
from cluster_cli.sky.lengths import LENGTH, Length
from cluster_cli.sky.order import canonical_sample

AUTO, SELF_COVERAGE = "auto", "self-coverage"


@dataclass(frozen=True)
class BandwidthChoice:
    """A resolved bandwidth, and what the user should see of how it was chosen."""

    bandwidth: float  # a distance between the field's points
    coverage: Columns = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class MeanShift(Method):
    bandwidth: str | float | None = AUTO
    kernel: str = "gaussian"
    min_members: int = 1

    name = "meanshift"
    units: ClassVar = {"bandwidth": LENGTH}

    def check(self) -> None:
        require_choice("--kernel", self.kernel, tuple(KERNELS))
        require_between("--min-members", self.min_members, 1)
        if self.bandwidth not in (None, AUTO, SELF_COVERAGE):
            Length.parse(str(self.bandwidth))

    @property
    def side_tables(self) -> tuple[str, ...]:
        return ("coverage",) if self.bandwidth == SELF_COVERAGE else ()

    def fit(self, field: Field, seed: int) -> Clustering:
        if self.bandwidth != SELF_COVERAGE or field.is_sky:
            return self._fit(field)
        ranges = _ranges(field.points)
        result = self._fit(replace(field, points=field.points / ranges))
        if np.allclose(ranges, 1):
            return result
        return replace(
            result,
            centres=np.multiply(np.asarray(result.centres), ranges),
            parameters={**result.parameters, "column_ranges": ranges.tolist()},
            notes=(*result.notes, "Self-coverage scales each column by its range, as --scale range does."),
        )

    @property
    def obstacle_to_tiles(self) -> str:
        return f"--bandwidth {SELF_COVERAGE}" if self.bandwidth == SELF_COVERAGE else ""

    def fit_tiles(self, tiles: Tiles, seed: int) -> Clustering:
        bandwidth = AUTO if self.bandwidth in (None, AUTO) else tiles.degrees(Length.parse(str(self.bandwidth)))
        # A fragment's one label stands for many members, so small basins are dropped only once those are counted.
        every_basin = replace(self, bandwidth=bandwidth, min_members=1)
        sample = tiles.on_sample(canonical_sample, SAMPLE, "Sampling") if bandwidth == AUTO else tiles.sample(OVERVIEW)
        choice = every_basin.choose(sample, WholeCatalog(tiles.count, partial(count_in_tiles, tiles)))
        smoothing = Smoothing(choice.bandwidth, self.kernel, sample.is_curved, tiles.count > EXACT_UP_TO)
        ascent, fragments = ascend_in_tiles(tiles, smoothing)
        modes = every_basin.label(sample, choice, ascent)
        parameters = {**modes.parameters, "min_members": self.min_members}
        return replace(modes, parameters=parameters, fragments=fragments).ranked(self.min_members)

    def choose(self, field: Field, whole: WholeCatalog | None = None) -> BandwidthChoice:
        """Given the `whole` catalog, `field` may be a sample: see `automatic_bandwidth`."""
        if self.bandwidth == SELF_COVERAGE:
            return self._by_coverage(canonical_sample(field))
        if self.bandwidth is None or self.bandwidth == AUTO:
            return self._by_scale(canonical_sample(field, SAMPLE), whole or WholeCatalog.of(field.points))
        return BandwidthChoice(field.distance(Length.parse(self.bandwidth)))

    def label(self, field: Field, choice: BandwidthChoice, ascent: Ascent) -> Clustering:
        """The result, given every galaxy's climb. Only the field's units are used, not its galaxies."""
        basins = find_basins(ascent, choice.bandwidth, self.kernel).ranked(self.min_members)
        notes = choice.notes
        if not ascent.converged.all():
            notes += (f"Some climbs had not ended after {MAX_STEPS:,} steps; their clusters are flagged.",)
        return replace(
            basins,
            tables={"coverage": choice.coverage} if choice.coverage else {},
            parameters={
                "bandwidth": float(f"{field.lengths(choice.bandwidth):.12g}"),
                "kernel": self.kernel,
                "min_members": self.min_members,
            },
            notes=notes,
        )

    def _fit(self, field: Field) -> Clustering:
        choice = self.choose(field)
        smoothing = Smoothing.of(field, choice.bandwidth, self.kernel)
        return self.label(field, choice, ascend(field.points, smoothing))

    def _by_scale(self, field: Field, whole: WholeCatalog) -> BandwidthChoice:
        # A ball of radius sqrt(d + 2) has the variance of a unit Gaussian.
        widening = np.sqrt(field.points.shape[1] - field.is_curved + 2) if self.kernel == "flat" else 1
        extent = Extent.of(field)
        if bandwidth := automatic_bandwidth(field, extent, whole):
            return BandwidthChoice(float(widening * bandwidth))
        note = "No scale of clustering stands out, so the bandwidth follows the field's size; see --bandwidth."
        return BandwidthChoice(float(widening * extent.size / 2), notes=(note,))

    def _by_coverage(self, field: Field) -> BandwidthChoice:
        coverage = Coverage.of(field, SHARES * _ranges(field.points).max(), self.kernel)
        if coverage.best is not None:
            return BandwidthChoice(coverage.best, coverage.columns(field))
        automatic = self._by_scale(canonical_sample(field, SAMPLE), WholeCatalog.of(field.points))
        note = "The coverage curve has no bend to choose, so the automatic bandwidth is used."
        return BandwidthChoice(automatic.bandwidth, coverage.columns(field), (note, *automatic.notes))


def _ranges(points: Floats) -> Floats:
    """Each coordinate's range. A constant one takes the largest of the others, or 1."""
    ranges = np.ptp(points, axis=0)
    return np.where(ranges > 0, ranges, ranges.max() or 1)
