"""From groups to their new columns. Each step that sees galaxies takes any whole groups, so tiles can share it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cluster_cli.arrays import Floats, Ints, spread_rows
from cluster_cli.catalog.schema import CENTRAL, LOG_MASS, Column, Columns
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.survey import OVERVIEW
from cluster_cli.report.haloes.census import Census, Groups
from cluster_cli.report.haloes.centrals import CentralRule
from cluster_cli.report.haloes.light import Light
from cluster_cli.report.haloes.masses import MassModel, light_foretells_numbers
from cluster_cli.report.haloes.measures import group_columns
from cluster_cli.report.haloes.shells import Shells
from cluster_cli.report.measures import BATCH
from cluster_cli.sky.cylinders import Cylinders
from cluster_cli.sky.density import surface_density
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.haloes import Haloes
from cluster_cli.sky.sphere import ra_dec
from cluster_cli.sky.window import Mesh

_AREA_SAMPLE = 10_000
Tally = tuple[Census, Floats]  # of some groups, with the `agreement` of their candidates


@dataclass(frozen=True)
class Depth:
    """What a survey could see."""

    shells: Shells | None  # None with no redshifts
    light: Light | None
    photometric: bool

    @classmethod
    def of(cls, sample: SkyField, count: int, photometric: bool, square_degrees: float | None) -> "Depth":
        if sample.z is None or np.isnan(sample.z).all():
            return cls(None, None, photometric)
        area = square_degrees * math.radians(1) ** 2 if square_degrees else _area(sample)
        shells = Shells.of(sample.z, area, Haloes(sample.cosmology))
        return cls(shells, Light.of(sample, count, shells), photometric)

    def tally(self, field: SkyField, found: Clustering, others: Cylinders | None = None) -> list[Tally]:
        """`others` are all the galaxies, where they are at hand and count towards dispersions."""

        def of_batch(groups: Groups) -> Tally:
            return Census.of(groups, self.light, self.photometric, others), groups.candidates().agreement()

        return Groups.each(field, found, of_batch)


@dataclass(frozen=True)
class Scales:
    """All that was learned."""

    definition: str
    rule: CentralRule
    model: MassModel | None  # None with no redshifts
    notes: tuple[str, ...]

    @classmethod
    def learn(
        cls, depth: Depth, tallies: Sequence[Tally], sample: SkyField, lone: SkyField, count: int, definition: str
    ) -> tuple["Scales", Columns]:
        """With the groups' columns. `sample` is of the `count` galaxies, and `lone` are those of it in no group."""
        census, agreement = Census.joined([tally[0] for tally in tallies]), sum(tally[1] for tally in tallies)
        rule, model, notes = CentralRule.of(np.asarray(agreement)), None, []
        is_useful = rule.ln_odds_of_light > 0
        if depth.shells:
            model = MassModel.learn(depth.shells, None, census, sample, lone, count)
            if depth.light and is_useful:
                lit = MassModel.learn(depth.shells, depth.light, census, sample, lone, count)
                is_useful = light_foretells_numbers(lit, model, census)
                model = lit if is_useful else model
        if not is_useful:
            notes.append("The magnitudes do not behave as galaxies' light does, so masses and roles ignore them.")
            rule = replace(CentralRule.of(np.zeros_like(agreement)), light=0.0)
        notes.append(_note(model, census, definition))
        return cls(definition, rule, model, tuple(notes)), group_columns(model, census, definition)

    def assign(self, field: SkyField, found: Clustering, masses: Floats) -> tuple[Columns, Columns]:
        """The galaxies' columns, and those of the groups that name their centrals."""

        def choose(groups: Groups) -> tuple[Ints, Floats]:
            best, chance = self.rule.choose(groups.candidates())
            return groups.members.values[best], chance

        rows, chances = map(np.concatenate, zip(*Groups.each(field, found, choose), strict=True))
        is_central, log_mass = found.labels < 0, np.append(masses, np.nan).astype(np.float32)[found.labels]

        def weigh_lone(start: int, stop: int) -> None:
            lone = field.take(places := start + np.flatnonzero(is_central[start:stop]))
            if self.model and lone.z is not None:
                log_mass[places] = self.model.of_lone(lone, self.definition)

        map_chunks(weigh_lone, len(log_mass), BATCH)
        is_central[rows] = True
        ra, dec = ra_dec(field.positions(field.points[rows]))
        described = replace(LOG_MASS, description=LOG_MASS.description.format(self.definition))
        return [CENTRAL.holding(is_central), described.holding(log_mass)], [
            Column("CENTRAL_ROW", field.catalog_rows(rows), "", "meta.record", "The central galaxy's row, from 0"),
            Column("RA_CENTRAL", ra, "deg", "pos.eq.ra", "Right ascension of the central galaxy"),
            Column("DEC_CENTRAL", dec, "deg", "pos.eq.dec", "Declination of the central galaxy"),
            Column("P_CENTRAL", chances, "", "stat.probability", "Probability that it is the central"),
        ]

    def onto(self, listed: Clustering, columns: Columns) -> Clustering:
        """The listed clusters are the first of the groups that have these columns."""
        own = [column.holding(column.values[: listed.n_clusters]) for column in columns]
        return replace(
            listed,
            cluster_columns=[*listed.cluster_columns, *own],
            parameters={**listed.parameters, "mass_def": self.definition},
            notes=listed.notes + self.notes,
            groups=None,
        )


def weighed(field: SkyField, listed: Clustering, definition: str, photometric: bool) -> Clustering:
    """All the steps, for a field that memory holds."""
    found = listed.groups or listed
    # Friends of friends are their own sample, and have no probabilities.
    others = None if found.membership is None else with_velocities(field, photometric)
    _, scales, columns = learned(field, found, definition, photometric, others, listed.parameters.get("area"))
    del others
    of_galaxies, of_centrals = scales.assign(field, found, columns[0].values)
    listed = replace(listed, galaxy_columns=[*listed.galaxy_columns, *of_galaxies])
    return scales.onto(listed, [*columns, *of_centrals])


def learned(
    field: SkyField,
    found: Clustering,
    definition: str,
    photometric: bool,
    others: Cylinders | None,
    square_degrees: float | None = None,
) -> tuple[Depth, Scales, Columns]:
    """From all the groups of a field, with their columns."""
    count = len(field.points)
    sample = field.take(rows := spread_rows(count, OVERVIEW))
    depth = Depth.of(sample, count, photometric, square_degrees)
    lone = sample.take(found.labels[rows] < 0)
    return depth, *Scales.learn(depth, depth.tally(field, found, others), sample, lone, count, definition)


def with_velocities(field: SkyField, photometric: bool) -> Cylinders | None:
    """None if no redshift could be a velocity."""
    return None if field.z is None or (photometric and field.z_err is None) else Cylinders(field)


def _area(sample: SkyField) -> float:
    vectors = sample.take(spread_rows(len(sample.points), _AREA_SAMPLE)).vectors
    return Mesh.around(vectors, sample.projection.frame, sample.mask).window(surface_density(vectors)).area


def _note(model: MassModel | None, census: Census, definition: str) -> str:
    if not model:
        return "With no redshifts there are no distances, so masses and luminosities are blank."
    has_motions, share = bool(np.isfinite(census.dispersion).any()), model.satellites.from_abundance
    clues = ["light"] * bool(model.light) + ["numbers"] + ["motions"] * has_motions
    return (
        f"Masses are M{definition}, from {' and '.join(', '.join(clues).rsplit(', ', 1))}. Their scale, good to "
        f"{model.satellites.doubt:.2f} dex, is {share:.0%} abundance matching and {1 - share:.0%} published relations."
    ) + " Without magnitudes, LOG_LUM and LAMBDA are blank." * (not model.light)
