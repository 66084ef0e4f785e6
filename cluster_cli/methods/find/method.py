"""The settings of `find`, and its steps from coarse to fine."""

import os
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from cluster_cli.catalog.schema import ID_CLUSTER, PMEM, ROW, Columns, by_name
from cluster_cli.errors import UsageError
from cluster_cli.methods.base import SurveyMethod
from cluster_cli.methods.checks import require_between, require_choice
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.find.constants import LEARNING_GALAXIES
from cluster_cli.methods.find.giants import Giants
from cluster_cli.methods.find.learning import learn
from cluster_cli.methods.find.model_file import model_text, read_model
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.search import search
from cluster_cli.methods.find.tracers import Tracers
from cluster_cli.methods.survey import Survey
from cluster_cli.sky.haloes import MASS_DEFINITIONS


@dataclass(frozen=True)
class Finder(SurveyMethod):
    name = "find"

    no_z: bool = False
    min_members: int = 3
    members: bool = False  # whether to list every galaxy and cluster that may belong together
    save_model: bool = False
    load_model: str | os.PathLike[str] | None = None
    mass_def: str = "200c"

    def check(self) -> None:
        require_choice("--mass-def", self.mass_def, MASS_DEFINITIONS)
        require_between("--min-members", self.min_members, 1)
        if self.loaded and self.loaded.has_redshifts and self.no_z:
            raise UsageError(f"--load-model {self.load_model} was learned with redshifts, so it takes no --no-z")

    @property
    def needs_redshifts(self) -> bool:
        return self.loaded.has_redshifts if self.loaded else not self.no_z

    @property
    def halo_definition(self) -> str:
        return self.mass_def

    @property
    def side_tables(self) -> tuple[str, ...]:
        return ("members",) * self.members + ("model",) * self.save_model

    def options(self) -> dict[str, Any]:
        return {**super().options(), "members": None, "save_model": None}  # They name outputs, which no record does.

    @property
    def obstacle_to_groups(self) -> str:
        return "--save-model writes one model, and each group learns its own" * self.save_model

    def fit_survey(self, survey: Survey, seed: int) -> Clustering:
        giants = Giants.of(survey, self.needs_redshifts)
        population = self.loaded or self.learn(survey, giants)
        label = partial(search, population=population, giants=giants, list_members=self.members)
        found = survey.search(label, population.margin).listed(self.min_members)
        return replace(
            found,
            tables={name: listed_members(table) for name, table in found.tables.items()},
            documents={"model": model_text(population)} if self.save_model else {},
            parameters={"min_members": self.min_members, **population.described()},
        )

    def learn(self, survey: Survey, giants: Giants | None = None) -> Population:
        """What the clusters of a catalog have in common, giants apart."""
        patches = survey.neighbourhoods(LEARNING_GALAXIES, giants.leave if giants else None)
        if not len(patches.points):  # Giants hold every galaxy.
            patches = survey.sample(1)
        return learn(Tracers.of(patches, self.needs_redshifts), patches.cosmology).population

    @cached_property
    def loaded(self) -> Population | None:
        return None if self.load_model is None else read_model(Path(self.load_model))


def listed_members(members: Columns) -> Columns:
    """The rows of the clusters that were kept, by galaxy and then surest first."""
    values = by_name(members)
    order = np.lexsort((-values[PMEM.name], values[ROW.name]))
    order = order[values[ID_CLUSTER.name][order] >= 0]
    return [column.holding(column.values[order]) for column in members]
