"""One row a cluster, in one schema for every method."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats
from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.kernels.threads import map_chunks, thread_map
from cluster_cli.methods.base import Clustering, cluster_means
from cluster_cli.report.grouped import Grouped
from cluster_cli.report.kinematics import kinematics
from cluster_cli.sky.field import Field, SkyField, TableField
from cluster_cli.sky.outline import Outline
from cluster_cli.sky.sphere import arc, east_north, normalised, ra_dec

SCHEMA = {
    "ID": ("", "meta.id;meta.main", "The cluster's ID_CLUSTER"),
    "N": ("", "meta.number", "Members"),
    "RA": ("deg", "pos.eq.ra;meta.main", "Right ascension of the centre"),
    "DEC": ("deg", "pos.eq.dec;meta.main", "Declination of the centre"),
    "Z": ("", "src.redshift", "Median redshift, without interlopers"),
    "Z_SCATTER": ("", "stat.stdev;src.redshift", "Gapper scatter of those redshifts"),
    "N_Z": ("", "meta.number", "Members behind Z, Z_SCATTER and SIGMA_V"),
    "R50": ("deg", "phys.angSize", "Radius holding half the members"),
    "R_MAX": ("deg", "phys.angSize;stat.max", "Radius holding all the members"),
    "R50_MPC": ("Mpc", "phys.size.radius", "R50 as a proper length at Z"),
    "R_MAX_MPC": ("Mpc", "phys.size.radius;stat.max", "R_MAX as a proper length at Z"),
    "ELLIPTICITY": ("", "src.ellipticity", "1 - b/a from second moments"),
    "PA": ("deg", "pos.posAng", "Position angle of the major axis, east of north"),
    "SIGMA_V": ("km / s", "phys.veloc.dispersion", "Rest-frame velocity dispersion"),
    "SIGMA_V_ERR": ("km / s", "stat.error;phys.veloc.dispersion", "Standard error of SIGMA_V"),
    "EDGE": ("", "meta.code", "R_MAX reaches the edge of the field"),
    "DEGENERATE": ("", "meta.code", "The members span no area, or the fit collapsed"),
    "UNCONVERGED": ("", "meta.code", "The method stopped at a limit"),
}
_BATCH = 1 << 16  # galaxies
_Values = dict[str, NDArray[Any]]  # by column name, one for each cluster


@dataclass(frozen=True)
class Summary:
    columns: Columns
    separations: Floats  # each galaxy's distance from its cluster's centre; NaN in the field


def summarise(field: Field, clustering: Clustering, outline: Outline | None = None) -> Summary:
    """`outline` is that of the whole survey, where `field` is only a part of it."""
    labels, n_clusters = clustering.labels, clustering.n_clusters
    members, separations = Grouped.rows_of(labels, n_clusters), np.full(len(labels), np.nan)
    values: _Values = {"ID": np.arange(n_clusters), "N": members.counts, "N_Z": np.zeros(n_clusters, np.int64)}
    own = {"EDGE": None, "DEGENERATE": clustering.degenerate, "UNCONVERGED": clustering.unconverged}
    values |= {name: np.zeros(n_clusters, bool) if flags is None else flags for name, flags in own.items()}
    extra = list(clustering.cluster_columns)
    if isinstance(field, SkyField):
        if clustering.centres is None:
            centres = normalised(cluster_means(field.vectors, labels))
        else:
            centres = field.projection.vectors(clustering.centres)
        values |= _in_batches(partial(_measure_sky, field, separations), members, centres)
        values["DEGENERATE"] = values["DEGENERATE"] | ~(values["ELLIPTICITY"] < 1)
        margins = (outline or Outline.of(field)).margins(centres)
        # The outermost galaxies are themselves on the outline, give or take rounding.
        values["EDGE"] = margins <= values["R_MAX"] + 1e-9
        if field.z is not None:
            scale = field.cosmology.mpc_per_degree(np.where(values["Z"] > 0, values["Z"], np.nan))
            values["R50_MPC"], values["R_MAX_MPC"] = values["R50"] * scale, values["R_MAX"] * scale
    else:
        centres = cluster_means(field.points, labels) if clustering.centres is None else clustering.centres
        values |= _in_batches(partial(_measure_table, field, separations), members, centres)
        extra += [
            Column(f"CENTRE_{name}", column, description="The centre, in this column's own unit")
            for name, column in zip(field.names, field.values(centres).T, strict=True)
        ]

    blank = np.full(n_clusters, np.nan)
    columns = [
        Column(name, values.get(name, blank), field.length_unit if name in ("R50", "R_MAX") else unit, *meaning)
        for name, (unit, *meaning) in SCHEMA.items()
    ]
    return Summary([*columns, *extra], separations)


def _in_batches(measure: Callable[[Grouped, Floats], _Values], members: Grouped, centres: Floats) -> _Values:
    """A few clusters at a time, so that temporaries stay small and threads can share the work."""
    parts = thread_map(lambda batch: measure(members.of_clusters(batch), centres[batch]), members.batches(_BATCH))
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in [*parts[0]]}


def _measure_sky(field: SkyField, separations: Floats, members: Grouped, centres: Floats) -> _Values:
    """Fills in the members' `separations` on the way."""
    compass = east_north(centres)

    def second_moments(start: int, stop: int) -> list[Floats]:
        piece = members.between(start, stop)
        offsets = piece.spread(-centres.T)
        offsets += field.projection.vectors(field.points.take(piece.values, axis=0)).T
        east, north = (np.einsum("ij,ij->j", offsets, piece.spread(direction.T)) for direction in compass)
        separations[piece.values] = arc(np.sqrt(np.einsum("ij,ij->j", offsets, offsets)))
        return [piece.sums(term) for term in (east * east, north * north, east * north)]

    moments = sum(map_chunks(second_moments, len(members.values), _BATCH), np.zeros((3, len(centres))))
    values = _radii(members, separations)
    values["RA"], values["DEC"] = ra_dec(centres)
    values["ELLIPTICITY"], values["PA"] = _shapes(*moments)
    if field.z is not None:
        motions = kinematics(field.z, field.z_err, members)
        values |= {name.upper(): column for name, column in motions._asdict().items()}
    return values


def _measure_table(field: TableField, separations: Floats, members: Grouped, centres: Floats) -> _Values:
    """Fills in the members' `separations` on the way."""
    owners = members.spread(np.arange(len(centres)))

    def measure(start: int, stop: int) -> None:
        rows = members.values[start:stop]
        separations[rows] = np.linalg.norm(field.points[rows] - centres[owners[start:stop]], axis=1)

    map_chunks(measure, len(owners), 1 + _BATCH // centres.shape[1])
    return _radii(members, separations)


def _radii(members: Grouped, separations: Floats) -> _Values:
    outwards = members.sorting(separations[members.values])
    return {"R50": outwards.median(), "R_MAX": outwards.largest()}


def _shapes(east2: Floats, north2: Floats, cross: Floats) -> tuple[Floats, Floats]:
    """Ellipticity and position angle; NaN where the members coincide to within rounding."""
    total = np.where(east2 + north2 > 1e-24, east2 + north2, np.nan)
    excess = np.hypot(north2 - east2, 2 * cross)
    excess = np.where(excess < total * (1 - 2e-12), excess, total)  # In a line: the root would magnify rounding.
    angle = np.degrees(np.arctan2(2 * cross, north2 - east2) / 2) % 180 % 180
    return 1 - np.sqrt((total - excess) / (total + excess)), np.where(np.isnan(total), np.nan, angle)
