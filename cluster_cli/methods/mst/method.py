"""The settings of `mst`, and its four ways to cut the tree."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from cluster_cli.arrays import Floats, Ints, RowNumbers, spread_rows
from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.errors import UsageError
from cluster_cli.kernels import components
from cluster_cli.kernels.components import connected_components, link_within
from cluster_cli.kernels.tree import Tree, build_tree, in_input_order
from cluster_cli.methods.base import Method
from cluster_cli.methods.checks import require_between, require_distinct
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.mst.adaptive import adaptive_cut
from cluster_cli.methods.mst.centrality import centrality, web_length
from cluster_cli.methods.mst.constants import LEAF_SIZE
from cluster_cli.methods.mst.spanning import all_but_longest, spanning_edges
from cluster_cli.methods.survey import OVERVIEW, Tiles
from cluster_cli.sky.field import Field
from cluster_cli.sky.footprint import OUTLINE_SAMPLE
from cluster_cli.sky.lengths import LENGTH, Length
from cluster_cli.sky.order import canonical_order, canonical_tree

# Pairs that are exactly a length apart, as on a grid, are within it however their coordinates round.
_INCLUSIVE = 1 + 1e-9


@dataclass(frozen=True)
class SpanningTree(Method):
    """At most one of `length`, `percentile` and `k` sets the cut. With none, it adapts to each cluster."""

    length: str | float | None = None
    percentile: float | None = None
    k: int | None = None
    min_members: int | None = None
    edges: bool = False
    centrality: bool = False

    name: ClassVar[str] = "mst"
    units: ClassVar = {"length": LENGTH}

    def check(self) -> None:
        if sum(cut is not None for cut in (self.length, self.percentile, self.k)) > 1:
            raise UsageError("give only one of --length, --percentile and -k")
        if self.length is not None:
            Length.parse(self.length)
        require_between("--percentile", self.percentile, 0, 100)
        require_between("-k", self.k, 1)
        require_between("--min-members", self.min_members, 1)

    @property
    def side_tables(self) -> tuple[str, ...]:
        return ("edges",) if self.edges else ()

    @property
    def smallest_cluster(self) -> int:
        """Unless told otherwise, `k` keeps all its pieces and the other cuts leave lone galaxies in the field."""
        return self.min_members or (1 if self.k else 2)

    def fit(self, field: Field, seed: int) -> Clustering:
        placed = field if self.length is None else field.on_sphere()
        clustering = self._fit_tree(placed) if self.length is None or self.edges else self._linked(placed)
        if self.centrality:
            clustering = self._with_centrality(placed, canonical_order(field.points), clustering, seed)
        return clustering.ranked(self.smallest_cluster)

    def _fit_tree(self, field: Field) -> Clustering:
        require_distinct(field.points, self.k or 1)
        order = canonical_order(field.points)
        tree = canonical_tree(field.points, order, LEAF_SIZE)
        sample = field.take(order[spread_rows(len(order), OUTLINE_SAMPLE)])
        del order
        ends, lengths = spanning_edges(tree, None if self.edges else self.percentile)
        if self.length is None:
            labels, cut = self._cut(field, sample, tree, ends, lengths)
            parameters = {**cut, "length_unit": field.length_unit, "min_members": self.smallest_cluster}
            clustering = Clustering(in_input_order(tree, labels), parameters=parameters)
        else:
            clustering = self._linked(field)
        if not self.edges:
            return clustering
        return replace(clustering, tables={"edges": _edge_table(field, tree.order[ends], lengths, clustering.labels)})

    def _linked(self, field: Field) -> Clustering:
        return Clustering(self.link(field), parameters=self.parameters(field))

    @property
    def obstacle_to_tiles(self) -> str:
        if self.length is None:
            return "mst without --length"
        return "--edges" if self.edges else "--centrality" if self.centrality else ""

    def fit_tiles(self, tiles: Tiles, seed: int) -> Clustering:
        degrees = tiles.degrees(Length.parse(str(self.length)))
        resolved = replace(self, length=degrees)
        pieces = tiles.link(resolved.link, degrees, self.smallest_cluster).ranked(self.smallest_cluster)
        return replace(pieces, parameters=resolved.parameters(tiles.sample(OVERVIEW).take(slice(1)).on_sphere()))

    def options(self) -> dict[str, Any]:
        return {name: value for name, value in super().options().items() if name != "edges"}

    def link(self, field: Field) -> Ints:
        """Each galaxy's piece under `length`, lone ones too. It needs no tree, and suits any part of a survey."""
        field = field.on_sphere()
        return _friends(field.points, self._distance(field))

    def parameters(self, field: Field) -> dict[str, Any]:
        """Those of a cut at `length`."""
        length = float(field.lengths(self._distance(field)))
        return {
            "cut": "length",
            "length": length,
            "length_unit": field.length_unit,
            "min_members": self.smallest_cluster,
        }

    def _distance(self, field: Field) -> float:
        assert self.length is not None
        return field.distance(Length.parse(self.length))

    def _cut(
        self, field: Field, sample: Field, tree: Tree, ends: RowNumbers, lengths: Floats
    ) -> tuple[Ints, dict[str, Any]]:
        """The labels are for the rows of the index, as `ends` are."""
        if self.k is not None:
            is_kept, cut = all_but_longest(lengths, self.k - 1), {"cut": "count", "k": self.k}
        elif self.percentile is not None:
            longest = np.percentile(lengths, self.percentile) if len(lengths) else 0
            is_kept, cut = lengths <= longest * _INCLUSIVE, {"cut": "percentile", "percentile": self.percentile}
        else:
            return adaptive_cut(field, sample, tree, ends, lengths), {"cut": "adaptive"}
        length = float(field.lengths(np.max(lengths * is_kept, initial=0)))
        return connected_components(len(field.points), ends, is_kept), {**cut, "length": length}

    def _with_centrality(self, field: Field, order: Ints, clustering: Clustering, seed: int) -> Clustering:
        points, places = field.points.take(order, axis=0), np.empty_like(order)
        places[order] = np.arange(len(order))
        distance = web_length(points) if self.length is None else self._distance(field)
        found = centrality(points, distance * _INCLUSIVE, _friends(points, distance), seed)
        columns = [column.holding(column.values[places]) for column in found.columns]
        parameters = {**clustering.parameters, "network_length": float(field.lengths(distance))}
        return replace(clustering, galaxy_columns=columns, parameters=parameters, notes=found.notes)


def _friends(points: Floats, distance: float) -> Ints:
    return link_within(build_tree(points, components.LEAF_SIZE), distance * _INCLUSIVE)


def _edge_table(field: Field, ends: Ints, lengths: Floats, labels: Ints) -> Columns:
    """Shortest edge first. Pieces too small to be clusters keep their edges."""
    order = np.argsort(lengths, kind="stable")
    a, b = ends[order].T
    first, second = np.sort([field.catalog_rows(a), field.catalog_rows(b)], axis=0)
    is_cut = (labels[a] != labels[b]) | (labels[a] < 0)
    return [
        Column("ROW_A", first, "", "meta.record", "Catalog row of one end, from 0"),
        Column("ROW_B", second, "", "meta.record", "Catalog row of the other end, from 0"),
        Column("LENGTH", field.lengths(lengths[order]), field.length_unit, "pos.angDistance", "Length of the edge"),
        Column("CUT", is_cut, "", "meta.code", "Whether the cut removed the edge"),
    ]
