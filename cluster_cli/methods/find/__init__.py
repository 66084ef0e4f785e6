"""Clusters and their number, from a model of haloes on a background that learns its scales from the catalog."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cluster_cli.catalog.schema import Column
from cluster_cli.methods.base import SurveyMethod
from cluster_cli.methods.checks import require_between
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.find.constants import LEARNING_GALAXIES
from cluster_cli.methods.find.fit import vectors_of
from cluster_cli.methods.find.giants import Giants, find_giants
from cluster_cli.methods.find.learning import first_look, learn_population
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.search import search
from cluster_cli.methods.find.tracers import Tracers
from cluster_cli.methods.survey import Survey
from cluster_cli.sky.field import SkyField

Model = Population | Giants


@dataclass(frozen=True)
class Finder(SurveyMethod):
    name = "find"

    no_z: bool = False
    min_members: int = 3

    def check(self) -> None:
        require_between("--min-members", self.min_members, 1)

    @property
    def needs_redshifts(self) -> bool:
        return not self.no_z

    def fit_survey(self, survey: Survey, seed: int) -> Clustering:
        model = self.learn(survey)
        if isinstance(model, Giants):
            margin, scales = 0.0, model.population.described(model.thinning)
            notes = [f"The clusters are so rich that they were fitted on one galaxy in {model.thinning:,.0f}."]
        else:
            margin, scales, notes = model.margin, model.described(), []
        found = survey.search(partial(self.label, model=model), margin).ranked(self.min_members)
        return replace(found, parameters={"min_members": self.min_members, **scales}, notes=tuple(notes))

    def learn(self, survey: Survey) -> Model:
        """What the clusters of a catalog have in common."""
        patches = survey.neighbourhoods(LEARNING_GALAXIES)
        galaxies = Tracers.of(patches, self.no_z).distinct()[0]
        fit = first_look(galaxies, patches.cosmology)

        def sample(most: int) -> Tracers:
            return Tracers.of(survey.sample(most), self.no_z)

        return find_giants(galaxies, fit, survey.count, sample, patches.cosmology) or learn_population(galaxies, fit)

    def label(self, field: SkyField, model: Model) -> Clustering:
        """The clusters of any part of a catalog, unranked. Galaxies beyond a population's `margin` have no say."""
        if isinstance(model, Giants):
            found = model.assign(lambda rows: Tracers.of(field.take(rows), self.no_z), len(field.points))
        else:
            found = search(Tracers.of(field, self.no_z), model)
        haloes = found.haloes
        return Clustering(
            labels=found.labels,
            centres=field.projection.project(vectors_of(haloes)),
            membership=found.membership,
            identities=np.arange(len(haloes)) if isinstance(model, Giants) else None,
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
        )
