"""Clusters that were chosen by their places, weighed on the scales of a fair sample."""

from dataclasses import replace

import numpy as np

from cluster_cli.catalog.schema import Column, by_name
from cluster_cli.methods.clustering import Clustering, on_rows
from cluster_cli.report.haloes.census import Census
from cluster_cli.report.haloes.measures import group_columns
from cluster_cli.report.haloes.weighing import learned, with_velocities
from cluster_cli.report.substructure import substructure
from cluster_cli.sky.field import SkyField


def weighed_targets(field: SkyField, chosen: Clustering, definition: str, photometric: bool, seed: int) -> Clustering:
    """Only members have roles and masses, since the other galaxies may be in haloes that nobody sought."""
    assert chosen.fair_sample is not None
    assert chosen.centres is not None
    is_fair, groups = chosen.fair_sample
    others = with_velocities(field, photometric)
    depth, scales, _ = learned(field.take(is_fair), groups, definition, photometric, others)

    is_member, has_members = chosen.labels >= 0, np.arange(chosen.n_labels) < chosen.n_clusters
    members, found = field.take(is_member), chosen.of_galaxies(is_member)
    census = Census.joined([tally[0] for tally in depth.tally(members, found, others)])
    columns = group_columns(scales.model, census, definition)
    of_galaxies, of_centrals = scales.assign(members, found, by_name(columns)["LOG_MASS"])
    centres = field.positions(chosen.centres[has_members])
    chances = substructure(others, centres, census.z, census.dispersion, photometric, seed)
    lumpy = Column("P_SUBSTRUCTURE", chances, "", "stat.probability", "The Dressler-Shectman p-value")

    own = [column.holding(on_rows(column.values, has_members)) for column in (*columns, *of_centrals, lumpy)]
    by_name(own)["N_SIGMA"][~has_members] = 0
    return replace(
        chosen,
        galaxy_columns=[column.holding(on_rows(column.values, is_member)) for column in of_galaxies],
        cluster_columns=[*chosen.cluster_columns, *own],
        parameters={**chosen.parameters, "mass_def": definition},
        notes=chosen.notes + scales.notes,
        fair_sample=None,
    )
