"""The settings of `measure`, and its steps."""

import os
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from cluster_cli.arrays import Bools
from cluster_cli.catalog.schema import FIELD_GALAXY, by_name
from cluster_cli.catalog.targets import Targets
from cluster_cli.errors import UsageError
from cluster_cli.methods.base import SurveyMethod
from cluster_cli.methods.checks import require_choice
from cluster_cli.methods.clustering import Clustering, FairSample
from cluster_cli.methods.find import Finder
from cluster_cli.methods.find.constants import LEARNING_GALAXIES
from cluster_cli.methods.find.giants import Giants
from cluster_cli.methods.find.search import search
from cluster_cli.methods.measure.hosts import search_at
from cluster_cli.methods.measure.places import Places
from cluster_cli.methods.measure.rows import of_targets, richest
from cluster_cli.methods.survey import OnePiece, Survey
from cluster_cli.sky.haloes import MASS_DEFINITIONS


@dataclass(frozen=True)
class Measurer(SurveyMethod):
    name = "measure"

    at: Any = None  # "RA,DEC[,Z]", those as a tuple, or an astropy SkyCoord
    targets: Any = None  # a path or an astropy Table
    no_z: bool = False
    members: bool = False  # whether to list every galaxy and cluster that may belong together
    mass_def: str = "200c"

    def check(self) -> None:
        require_choice("--mass-def", self.mass_def, MASS_DEFINITIONS)
        if self.at is not None and self.targets is not None:
            raise UsageError("give --at or --targets, not both")
        self.given  # noqa: B018  (A bad list is told before the catalog is read.)

    @cached_property
    def given(self) -> Targets | None:
        if self.targets is not None:
            return Targets.read(self.targets)
        return None if self.at is None else Targets.at(_as_typed(self.at))

    @property
    def needs_redshifts(self) -> bool:
        return not self.no_z

    @property
    def halo_definition(self) -> str:
        return self.mass_def

    @property
    def side_tables(self) -> tuple[str, ...]:
        return ("members",) * self.members

    @property
    def obstacle_to_tiles(self) -> str:
        return self.name

    @property
    def obstacle_to_groups(self) -> str:
        return "measure gives each target one row"

    def options(self) -> dict[str, Any]:
        in_memory = {} if isinstance(self.targets, str | os.PathLike | None) else {"targets": "TABLE"}
        return {
            **super().options(),
            **in_memory,
            "at": None if self.at is None else _as_typed(self.at),
            "members": None,
        }

    def fit_survey(self, survey: Survey, seed: int) -> Clustering:
        assert isinstance(survey, OnePiece)
        field, targets, giants = survey.field, self.given, Giants.of(survey, self.needs_redshifts)
        population = Finder(no_z=self.no_z).learn(survey, giants)
        if targets is None:
            label = partial(search, population=population, giants=giants, list_members=True)
            found, targets = richest(survey.search(label, population.margin), field)
            is_fair, is_observed = np.ones(survey.count, bool), np.ones(len(targets), bool)
        else:
            places, vectors = Places.of(targets, population, field.cosmology), field.vectors
            # Targets are no fair sample of haloes, so the scale of masses needs whole patches searched too.
            fair = survey.patches(LEARNING_GALAXIES)
            is_fair = fair.hold(vectors)
            is_searched = is_fair | places.in_discs(vectors, giants)
            del vectors
            label = partial(search_at, places=places, population=population, giants=giants, fair=fair)
            near = survey.only(is_searched)
            found = near.search(label, population.margin).among(is_searched, FIELD_GALAXY)
            is_observed = np.zeros(len(targets), bool)
            is_observed[places.rows] = places.are_observed(near.field, population)
        rows = of_targets(found, field, targets, is_observed)
        return replace(
            rows,
            tables=rows.tables if self.members else {},
            parameters=population.described(),
            fair_sample=_fair_sample(found, is_fair),
        )


def _fair_sample(found: Clustering, is_fair: Bools) -> FairSample:
    """Without the haloes that only a target brought out."""
    real = np.flatnonzero(by_name(found.cluster_columns)["LOG_ODDS"] > 0)
    return FairSample(is_fair, replace(found, tables={}).of_galaxies(is_fair).keeping(real).ranked(2))


def _as_typed(at: Any) -> str:
    if hasattr(at, "icrs"):
        at = at.icrs.ra.deg, at.icrs.dec.deg
    return ",".join(map(str, at)) if isinstance(at, tuple | list | np.ndarray) else str(at)
