"""Clusters and their number, from a model of haloes on a background that learns its scales from the catalog."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Rows, spread_rows
from cluster_cli.catalog.schema import Column
from cluster_cli.errors import UsageError
from cluster_cli.methods.base import Clustering, Method
from cluster_cli.methods.checks import require_between
from cluster_cli.methods.find.blocks import in_blocks
from cluster_cli.methods.find.fit import vectors_of
from cluster_cli.methods.find.giants import Giants, find_giants
from cluster_cli.methods.find.learning import first_look, learn_population
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.search import search
from cluster_cli.methods.find.tracers import Patches, Tracers
from cluster_cli.sky.field import Field, SkyField

Model = Population | Giants


@dataclass(frozen=True)
class Finder(Method):
    name = "find"
    models_redshifts = True

    no_z: bool = False
    min_members: int = 3

    def __post_init__(self) -> None:
        require_between("--min-members", self.min_members, 1)

    @property
    def needs_redshifts(self) -> bool:
        return not self.no_z

    def fit(self, field: Field, seed: int) -> Clustering:
        if not isinstance(field, SkyField):
            raise UsageError("find needs positions on the sky, not --columns")
        count = len(field.points)
        patches = field.take(Patches.within(field.vectors))
        return self.label(field, self.learn(patches, count, field.take)).ranked(self.min_members)

    def learn(self, patches: SkyField, count: int, sampled: Callable[[Rows], SkyField]) -> Model:
        """What the clusters of a catalog have in common, from its `Patches` and, if need be, rows from all over it."""
        galaxies = Tracers.of(patches, self.no_z).distinct()[0]
        fit = first_look(galaxies, patches.cosmology)

        def sample(most: int) -> Tracers:
            return Tracers.of(sampled(spread_rows(count, most)), self.no_z)

        return find_giants(galaxies, fit, count, sample, patches.cosmology) or learn_population(galaxies, fit)

    def label(self, field: SkyField, model: Model) -> Clustering:
        """The clusters of any part of a catalog, unranked. Galaxies beyond a population's `margin` have no say."""
        if isinstance(model, Giants):
            found = model.assign(lambda rows: Tracers.of(field.take(rows), self.no_z), len(field.points))
            scales = model.population.described(model.thinning)
            notes = [f"The clusters are so rich that they were fitted on one galaxy in {model.thinning:,.0f}."]
        else:
            margin = field.projection.distance(model.margin)
            found = in_blocks(field.points, margin, lambda rows: search(Tracers.of(field.take(rows), self.no_z), model))
            scales, notes = model.described(), []
        haloes = found.haloes
        return Clustering(
            labels=found.labels,
            centres=field.projection.project(vectors_of(haloes)),
            membership=found.membership,
            cluster_columns=[
                Column("RICHNESS", haloes["richness"].copy(), "", "meta.number", "Members expected of the model"),
                Column(
                    "SIGNIFICANCE",
                    np.sqrt(2 * np.maximum(haloes["log_ratio"], 0)),
                    "",
                    "stat.snr",
                    "Square root of twice the log-likelihood ratio",
                ),
                Column("LOG_ODDS", haloes["log_odds"].copy(), "", "stat.likelihood", "ln of the odds that it is real"),
            ],
            parameters={"min_members": self.min_members, **scales},
            notes=tuple(notes),
        )
