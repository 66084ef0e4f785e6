"""Each galaxy's place in the network of its near neighbours, after Hong and Dey (2015)."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.errors import ClusterError
from cluster_cli.kernels.components import LEAF_SIZE
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.tree import Tree, build_tree, in_input_order
from cluster_cli.methods.mst.constants import (
    FEWEST_SOURCES,
    LARGEST_UNSEEN_CLUMP,
    LINKS_FOLLOWED,
    MAIN_BRANCH_SHARE,
    TYPICAL_DEGREE,
)
from cluster_cli.methods.mst.network import Network, degrees, network_within, path_sums

MAX_LINKS = 10**8


@dataclass(frozen=True)
class Centrality:
    columns: Columns
    notes: tuple[str, ...]


def web_length(points: Floats) -> float:
    """The length that links the median galaxy to enough neighbours for the network to span the field."""
    distances = nearest(build_tree(points), points[spread_rows(len(points), 20_000)], TYPICAL_DEGREE + 1)[0]
    return float(np.median(distances[:, -1]))


def centrality(points: Floats, length: float, components: Ints, seed: int) -> Centrality:
    """In the network of all pairs within `length`, whose connected `components` are known."""
    tree = build_tree(points, LEAF_SIZE)
    _require_few_links(tree, length)
    network = network_within(tree, length)
    betweenness, closeness, notes = _path_centralities(network, components[tree.order], seed)
    degree, betweenness, closeness = (
        in_input_order(tree, values) for values in (np.diff(network.first), betweenness, closeness)
    )
    columns = [
        Column("DEGREE", degree, "", "meta.number", "Galaxies within the network's linking length"),
        Column("BETWEENNESS", betweenness, "", "stat.value", "Share of all shortest paths that pass through"),
        Column("CLOSENESS", closeness, "", "stat.value", "Share of galaxies reached, over the mean hops to them"),
        Column("ENVIRONMENT", _environment(degree), "", "meta.code.class", "By degree: void, wall or cluster"),
        Column("BRANCH", _branch(betweenness), "", "meta.code.class", "By betweenness: leaf, side or main"),
    ]
    return Centrality(columns, notes)


def _require_few_links(tree: Tree, length: float) -> None:
    n = len(tree.points)
    links = n / 2 * degrees(tree, np.arange(0, n, min(1 + n // 200, LARGEST_UNSEEN_CLUMP)), length).mean()
    if links > MAX_LINKS:
        raise ClusterError(
            f"--centrality would need about {links:.2g} links, and {MAX_LINKS:,} is the limit; "
            "give a shorter --length or fewer galaxies"
        )


def _path_centralities(network: Network, components: Ints, seed: int) -> tuple[Floats, Floats, tuple[str, ...]]:
    """Betweenness and closeness, from every galaxy's paths or, in large components, from a sample's."""
    n, sizes = len(components), np.bincount(components)
    links = np.bincount(components, np.diff(network.first)).astype(np.int64)
    most = FEWEST_SOURCES
    while most < sizes.max() and np.sum(np.minimum(sizes, 2 * most) * links) <= LINKS_FOLLOWED:
        most *= 2
    shuffled = np.argsort(components + 0.5 * np.random.default_rng(seed).random(n))
    sources = shuffled[np.arange(n) - np.repeat(np.cumsum(sizes) - sizes, sizes) < most]

    through, hops = path_sums(network, sources, links[components[sources]])
    stands_for, others = np.maximum(sizes / most, 1)[components], sizes[components] - 1
    betweenness = through * stands_for / max((n - 1) * (n - 2), 1)
    closeness = others**2 / np.maximum(hops * stands_for * (n - 1), 1)
    note = (
        f"BETWEENNESS and CLOSENESS are sampled, from {most:,} galaxies a component, "
        f"for the {sizes[sizes > most].sum():,} galaxies in larger components."
    )
    return betweenness, closeness, (note,) if most < sizes.max() else ()


def _environment(degree: Ints) -> np.ndarray:
    """One Poisson deviation below the median degree is a void, and two above it a cluster."""
    typical = np.median(degree)
    is_void, is_cluster = degree <= typical - np.sqrt(typical), degree > typical + 2 * np.sqrt(typical + 1)
    return np.select([is_void, is_cluster], ["void", "cluster"], "wall")


def _branch(betweenness: Floats) -> np.ndarray:
    is_main = betweenness > np.quantile(betweenness, 1 - MAIN_BRANCH_SHARE)
    return np.select([betweenness == 0, is_main], ["leaf", "main"], "side")
