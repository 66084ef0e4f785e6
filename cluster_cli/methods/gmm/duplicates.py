"""Repeated positions, and the components that have shrunk onto one."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.kernels.tree import Tree, build_tree
from cluster_cli.methods.gmm.constants import ENOUGH_OTHERS, FEWEST_DUPLICATES, ROUGH_CUTOFF
from cluster_cli.methods.gmm.em import MixtureFit
from cluster_cli.methods.gmm.expectation import map_shares


@dataclass(frozen=True)
class Duplicates:
    tree: Tree
    sizes: Ints  # in the tree's order

    @classmethod
    def of(cls, points: Floats, floor: Floats) -> "Duplicates | None":
        # Along a direction that is not special, only repeats coincide.
        slant = np.sum(points * np.sqrt(np.log(np.arange(len(floor)) + np.pi) / floor), axis=1)
        in_order, apart = np.sort(slant), FEWEST_DUPLICATES - 1
        if not np.any(in_order[apart:] == in_order[:-apart]):
            return None
        _, rows, sizes = np.unique(slant, return_index=True, return_counts=True)
        tree = build_tree(points[rows[sizes >= FEWEST_DUPLICATES]])
        return cls(tree, sizes[sizes >= FEWEST_DUPLICATES][tree.order])

    def trapping(self, fit: MixtureFit) -> Bools:
        """The components that are mostly one position. Only a size or shape of their own lets them shrink onto it."""
        mixture = fit.mixture
        if "V" not in mixture.model[:2] or len(fit.moments) == 1:
            return np.zeros(mixture.k, bool)
        components, responsibilities, *_ = map_shares(tuple, self.tree, mixture.gaussians, 1, ROUGH_CUTOFF)
        largest = np.zeros(len(fit.moments))
        np.maximum.at(largest, components[:, 0], responsibilities[:, 0] * self.sizes)
        return np.asarray(fit.moments[:, 0, 0] - largest < np.minimum(largest, ENOUGH_OTHERS))[: mixture.k]
