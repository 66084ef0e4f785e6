"""Einbeck's self-coverage: the bandwidth at which balls around the modes stop gaining galaxies quickly."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.threads import thread_map
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.meanshift.basins import ascend, find_basins
from cluster_cli.methods.meanshift.constants import COVERAGE_EXACT_UP_TO, COVERAGE_MEMBERS, COVERAGE_SAMPLE
from cluster_cli.methods.meanshift.kde import Smoothing
from cluster_cli.sky.field import Field

SHARES = np.arange(1, 26) / 50  # the bandwidths tried, as shares of the field's range


@dataclass(frozen=True)
class Coverage:
    bandwidths: Floats  # distances between the field's points
    covered: Floats  # the share of galaxies within a bandwidth of a mode
    modes: Ints

    @classmethod
    def of(cls, field: Field, bandwidths: Floats, kernel: str) -> "Coverage":
        points = field.points[spread_rows(len(field.points), COVERAGE_SAMPLE)]

        def measure(bandwidth: float) -> tuple[float, int]:
            ascent = ascend(points, Smoothing(bandwidth, kernel, field.is_curved, len(points) > COVERAGE_EXACT_UP_TO))
            modes = find_basins(ascent, bandwidth, kernel).ranked(COVERAGE_MEMBERS).centres
            if modes is None or not len(modes):
                return 0.0, 0
            distances, _ = nearest(build_tree(modes), points, 1)
            return float(np.mean(distances <= bandwidth)), len(modes)

        covered, modes = zip(*thread_map(measure, bandwidths.tolist(), "Trying bandwidths"), strict=True)
        return cls(bandwidths, np.array(covered), np.array(modes))

    @property
    def bend(self) -> Floats:
        return np.pad(np.diff(self.covered, 2), 1, constant_values=np.nan)

    @property
    def best(self) -> float | None:
        """The sharpest downward bend at which the coverage exceeds a third and all before it, if any."""
        record = np.maximum.accumulate(np.append(1 / 3, self.covered[:-1]))
        candidates = 2 + np.flatnonzero(((self.covered > record) & (self.bend < -1e-12))[2:])
        return float(self.bandwidths[candidates[self.bend[candidates].argmin()]]) if len(candidates) else None

    def columns(self, field: Field) -> Columns:
        return [
            Column("BANDWIDTH", field.lengths(self.bandwidths), field.length_unit, "", "Bandwidth tried"),
            Column("COVERAGE", self.covered, "", "arith.ratio", "Share within a bandwidth of a mode"),
            Column("BEND", self.bend, "", "arith.diff", "Second difference of the coverage"),
            Column("N_MODES", self.modes, "", "meta.number", f"Modes that draw at least {COVERAGE_MEMBERS}"),
        ]
