"""The kernel density of some galaxies, and climbs on it."""

import threading
from dataclasses import dataclass
from functools import partial

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.errors import ClusterError
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import Tree, build_tree
from cluster_cli.methods.meanshift.binning import binned
from cluster_cli.methods.meanshift.constants import (
    EXACT_UP_TO,
    FINEST,
    KERNELS,
    SHORTCUT_STRIDE_GAIN,
    Stage,
)
from cluster_cli.methods.meanshift.flat_kernel import climb_flat, node_totals
from cluster_cli.methods.meanshift.gaussian_kernel import climb_gaussian
from cluster_cli.methods.meanshift.trajectories import Surroundings, Trajectories, quantise
from cluster_cli.sky.field import Field
from cluster_cli.sky.projection import DEGREES_PER_RADIAN

_CHUNK = 1 << 15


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
        places = np.empty(points.shape)

        def convert(start: int, stop: int) -> None:
            if self.bandwidth < FINEST * np.abs(points[start:stop]).max():
                raise ClusterError(f"--bandwidth must be at least {FINEST:g} of the field's size")
            quantise(np.divide(points[start:stop], self.bandwidth, out=places[start:stop]))

        map_chunks(convert, len(points), _CHUNK)
        return places


class KernelDensity:
    """Its places are in bandwidths, and it may overwrite `galaxies`. With `accelerated` off, steps are plain ones."""

    def __init__(self, galaxies: Tree, smoothing: Smoothing, accelerated: bool = True) -> None:
        self.kernel = KERNELS[smoothing.kernel]
        self._radius = smoothing.curved * DEGREES_PER_RADIAN / smoothing.bandwidth
        self._stride = accelerated * self.kernel.stride / (1 if smoothing.shortcuts else SHORTCUT_STRIDE_GAIN)
        self._tree, self._of_thread = galaxies, threading.local()
        if smoothing.kernel == "flat":
            self._climb = partial(climb_flat, galaxies, node_totals(galaxies))
        elif smoothing.shortcuts:
            sources, counts = binned(galaxies.points)
            self._tree = build_tree(sources, overwrite=True)
            self._climb = partial(climb_gaussian, self._tree, counts.take(self._tree.order))
        else:
            self._climb = partial(climb_gaussian, galaxies, np.ones(len(galaxies.points)))

    def climb(self, starts: Floats, stage: Stage) -> Trajectories:
        if not hasattr(self._of_thread, "around"):  # Its fresh pages would cost as much as thousands of steps.
            self._of_thread.around = Surroundings.within(self._tree)
        trajectories = Trajectories.at(starts)
        self._climb(trajectories, self._of_thread.around, self._radius, self._stride, stage)
        return trajectories
