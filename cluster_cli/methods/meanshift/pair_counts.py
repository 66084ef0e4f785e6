"""How many points lie at each distance from some places, in logarithmic bins."""

from typing import NamedTuple

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.kernels.jit import inline, kernel
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.kernels.tree import Tree, box_distance2, box_reach2, build_tree, distance2, is_leaf

BINS_PER_OCTAVE = 4
_PART = 1 << 18  # points, whose index fits in the processor's cache


class PairCounter(NamedTuple):
    places: Floats
    radii: Floats  # the bins' centres, BINS_PER_OCTAVE to a doubling; the first and last bins are open
    limits: Floats  # per place: nothing farther is counted
    blur: float  # a node whose distances are within this ratio counts at its middle; 1 is exact

    def count_around(self, points: Floats) -> Floats:
        """Counts, (places, bins). Exact ones add up over the parts of a catalog."""

        def count(start: int, stop: int) -> Floats:
            counts = np.zeros((len(self.places), len(self.radii)))
            _count(build_tree(points[start:stop]), self, counts)
            return counts

        return np.asarray(sum(map_chunks(count, len(points), _PART)))


@inline
def _bin(r2: float, radii: Floats) -> int:
    # Four bins to an octave: the binary exponent of r^4, which is far quicker to read than a logarithm to take.
    fourth_power = np.float64(max(r2 / radii[0] ** 2, 1.0) ** 2 * np.sqrt(2.0))
    return min(int(fourth_power.view(np.int64) >> 52) - 1023, len(radii) - 1)


@kernel
def _count(tree: Tree, counter: PairCounter, counts: Floats) -> None:
    places, radii = counter.places, counter.radii
    for place in range(len(places)):
        node, limit2 = 0, counter.limits[place] ** 2
        while node < len(tree.skip):
            nearest = box_distance2(tree, node, places, places, place)
            farthest = box_reach2(tree, node, places, places, place)
            if nearest > limit2:
                node = tree.skip[node]
            elif farthest <= nearest * counter.blur**2:
                counts[place, _bin((nearest + farthest) / 2, radii)] += tree.stop[node] - tree.start[node]
                node = tree.skip[node]
            else:
                if is_leaf(tree, node):
                    for row in range(tree.start[node], tree.stop[node]):
                        r2 = distance2(tree.points, row, places, place, tree.axes)
                        counts[place, _bin(r2, radii)] += r2 <= limit2
                node += 1
