"""The kernel density of some galaxies, and climbs on it."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.errors import ClusterError
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.meanshift import flat_kernel, gaussian_kernel
from cluster_cli.methods.meanshift.binning import binned
from cluster_cli.methods.meanshift.constants import (
    EXACT_UP_TO,
    FINEST,
    KERNELS,
    SHORTCUT_STRIDE_GAIN,
    Stage,
)
from cluster_cli.methods.meanshift.trajectories import Trajectories, quantise
from cluster_cli.sky.field import Field
from cluster_cli.sky.projection import DEGREES_PER_RADIAN


@dataclass(frozen=True)
class Smoothing:
    """All that a climb needs to know of the whole catalog."""

    bandwidth: float  # a distance between the field's points
    kernel: str
    curved: bool
    shortcuts: bool

    @classmethod
    def of(cls, field: Field, bandwidth: float, kernel: str) -> "Smoothing":
        return cls(bandwidth, kernel, field.is_curved, len(field.points) > EXACT_UP_TO)

    def in_bandwidths(self, points: Floats) -> Floats:
        if self.bandwidth < FINEST * max(points.max(), -points.min()):
            raise ClusterError(f"--bandwidth must be at least {FINEST:g} of the field's size")
        return quantise(points / self.bandwidth)


class KernelDensity:
    """Its places are in bandwidths, and it overwrites `galaxies`. With `accelerated` off, every step is a plain one."""

    def __init__(self, galaxies: Floats, smoothing: Smoothing, accelerated: bool = True) -> None:
        self.kernel = KERNELS[smoothing.kernel]
        self._is_flat = smoothing.kernel == "flat"
        self._radius = smoothing.curved * DEGREES_PER_RADIAN / smoothing.bandwidth
        self._stride = accelerated * self.kernel.stride / (1 if smoothing.shortcuts else SHORTCUT_STRIDE_GAIN)
        if self._is_flat:
            self._tree = build_tree(galaxies, overwrite=True)
            self._totals = flat_kernel.node_totals(self._tree)
        else:
            sources, counts = binned(galaxies) if smoothing.shortcuts else (galaxies, np.ones(len(galaxies)))
            self._tree = build_tree(sources, overwrite=True)
            self._counts = counts[self._tree.order]

    def climb(self, starts: Floats, stage: Stage) -> Trajectories:
        trajectories = Trajectories.at(starts)
        if self._is_flat:
            flat_kernel.climb_flat(self._tree, self._totals, trajectories, self._radius, self._stride, stage.max_steps)
        else:
            gaussian_kernel.climb_gaussian(
                self._tree, self._counts, trajectories, self._radius, self._stride, stage.near, stage.max_steps
            )
        return trajectories
