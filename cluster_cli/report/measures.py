"""The summary's columns. A new one is an entry in MEASURES; it is then in every method's, whole and in parts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.catalog.schema import Column, by_name
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.methods.clustering import Clustering
from cluster_cli.report.grouped import Grouped
from cluster_cli.report.kinematics import Kinematics, clumping, kinematics
from cluster_cli.sky.circles import observed_shares
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.outline import Outline
from cluster_cli.sky.sphere import arc, east_north, ra_dec

Value = TypeVar("Value")
BATCH = 1 << 16  # galaxies
WHOLE_COVERAGE = 0.9  # a cluster with less is at an EDGE


@dataclass(frozen=True)
class Clusters:
    """A few clusters, measured together. Indexing gives any measure by its name: the method's own, if it has one."""

    galaxies: Field
    members: Grouped  # places in `galaxies`
    ids: Ints
    centres: Floats  # unit vectors, or the points of a plain table
    outline: Outline | None  # on the sky
    photometric: bool  # whether the redshifts that state no error are
    described: Clustering  # the method's own word on these clusters
    separations: Floats  # of all the galaxies; the members' are filled in by measuring R50
    _known: dict[object, Any] = field(default_factory=dict)

    @property
    def sky(self) -> SkyField:
        """The galaxies, for a measure that `needs` the sky or a column."""
        return cast(SkyField, self.galaxies)

    def once(self, work: Callable[["Clusters"], Value]) -> Value:
        """For what several measures share."""
        if work not in self._known:
            self._known[work] = work(self)
        return cast(Value, self._known[work])

    def __getitem__(self, name: str) -> NDArray[Any]:
        own = by_name(self.described.cluster_columns)
        return own[name] if name in own else self.once(MEASURES[name].of)


def _first(shares: NDArray[Any]) -> Any:
    return shares[0]


@dataclass(frozen=True)
class Measure:
    unit: str
    ucd: str
    description: str
    of: Callable[[Clusters], NDArray[Any]]
    needs: str = ""  # "sky", or a column of the galaxies; without it the measure is `blank`
    blank: float = np.nan
    # A cluster too large for one task is measured in shares, each a sample of its members. This joins their values.
    join: Callable[[NDArray[Any]], Any] = _first

    def suits(self, galaxies: Field) -> bool:
        return galaxies.is_sky if self.needs == "sky" else not self.needs or self.needs in galaxies.columns

    def column(self, name: str, values: NDArray[Any], is_sky: bool = True) -> Column:
        """What would be an angle on the sky has no unit in a plain table."""
        return Column(name, values, self.unit if is_sky or self.needs else "", self.ucd, self.description)


def _second_moments(clusters: Clusters) -> Floats:
    """East-east, north-north and east-north. Fills in the members' `separations` on the way."""
    sky, members, centres = clusters.sky, clusters.members, clusters.centres
    compass = east_north(centres)

    def of_run(start: int, stop: int) -> Floats:
        piece = members.between(start, stop)
        offsets = piece.spread(-centres.T)
        offsets += sky.positions(sky.points.take(piece.values, axis=0)).T
        east, north = (np.einsum("ij,ij->j", offsets, piece.spread(direction.T)) for direction in compass)
        clusters.separations[piece.values] = arc(np.sqrt(np.einsum("ij,ij->j", offsets, offsets)))
        return np.array([piece.sums(term) for term in (east * east, north * north, east * north)])

    return sum(map_chunks(of_run, len(members.values), BATCH), np.zeros((3, len(centres))))


def _fill_plain_separations(clusters: Clusters) -> None:
    points, members, centres = clusters.galaxies.points, clusters.members, clusters.centres
    owners = members.spread(np.arange(len(centres)))

    def of_run(start: int, stop: int) -> None:
        rows = members.values[start:stop]
        clusters.separations[rows] = np.linalg.norm(points[rows] - centres[owners[start:stop]], axis=1)

    map_chunks(of_run, len(owners), 1 + BATCH // centres.shape[1])


def _radii(clusters: Clusters) -> tuple[Floats, Floats]:
    clusters.once(_second_moments if clusters.galaxies.is_sky else _fill_plain_separations)
    outwards = clusters.members.sorting(clusters.separations[clusters.members.values])
    return outwards.median(), outwards.largest()


def _shapes(clusters: Clusters) -> tuple[Floats, Floats]:
    """Ellipticity and position angle; NaN where the members coincide to within rounding."""
    east2, north2, cross = clusters.once(_second_moments)
    total = np.where(east2 + north2 > 1e-24, east2 + north2, np.nan)
    excess = np.hypot(north2 - east2, 2 * cross)
    excess = np.where(excess < total * (1 - 2e-12), excess, total)  # In a line: the root would magnify rounding.
    angle = np.degrees(np.arctan2(2 * cross, north2 - east2) / 2) % 180 % 180
    return 1 - np.sqrt((total - excess) / (total + excess)), np.where(np.isnan(total), np.nan, angle)


def _centres(clusters: Clusters) -> tuple[Floats, Floats]:
    return ra_dec(clusters.centres)


def _motions(clusters: Clusters) -> Kinematics:
    return kinematics(clusters.sky.columns["z"], clusters.sky.z_err, clusters.members, clusters.photometric)


def _redshift_errors(clusters: Clusters) -> Floats:
    """Members that are really field galaxies add noise and no signal."""
    motions, members, chances = clusters.once(_motions), clusters.members, clusters.described.membership
    errors = motions.z_err * clumping(clusters.sky.columns["z"], clusters.sky.points, members, motions)
    if chances is None:
        return errors
    # A galaxy that a method placed by position alone has no probability.
    dilution = members.counts / np.maximum(members.sums(np.nan_to_num(chances[members.values], nan=1)), 1)
    # More than in proportion, as they were chosen for agreeing with the rest. The power is from mocks.
    return np.asarray(errors * dilution**1.5)


def _mpc_per_degree(clusters: Clusters) -> Floats:
    return clusters.sky.cosmology.mpc_per_degree(np.where(clusters["Z"] > 0, clusters["Z"], np.nan))


def _flags(clusters: Clusters, flags: Bools | None) -> Bools:
    return np.zeros(len(clusters.ids), bool) if flags is None else flags


def _degenerate(clusters: Clusters) -> Bools:
    collapsed = _flags(clusters, clusters.described.degenerate)
    return collapsed | ~(clusters["ELLIPTICITY"] < 1) if clusters.galaxies.is_sky else collapsed


def _coverage(clusters: Clusters) -> Floats:
    sky, centres, radii = clusters.sky, clusters.centres, clusters["R_MAX"]
    if sky.mask is not None:
        return observed_shares(sky.mask, centres, radii)
    if not (clusters.outline and (gaps := clusters.outline.gaps)):
        return np.full(len(centres), np.nan)
    coverage, is_near = np.ones(len(centres)), gaps.are_near(centres, radii)
    # Gaps are only as sharp as the spacing of a sample. As far as the members lie in one, it is none.
    members = clusters.members.where(clusters.members.spread(is_near))
    seen = members.sums(gaps(sky.positions(sky.points[members.values])))[is_near] / members.counts[is_near]
    coverage[is_near] = np.minimum(observed_shares(gaps, centres[is_near], radii[is_near]) + 1 - seen, 1)
    return coverage


def _reaches_edge(clusters: Clusters) -> Bools:
    is_cut = cast(Outline, clusters.outline).cuts(clusters.centres, clusters["R_MAX"])
    return np.asarray(is_cut | (clusters["COVERAGE"] < WHOLE_COVERAGE))


MEASURES: dict[str, Measure] = {
    "ID": Measure("", "meta.id;meta.main", "The cluster's ID_CLUSTER", lambda c: c.ids),
    "N": Measure("", "meta.number", "Members", lambda c: c.members.counts, join=np.sum),
    "RA": Measure("deg", "pos.eq.ra;meta.main", "Right ascension of the centre", lambda c: c.once(_centres)[0], "sky"),
    "DEC": Measure("deg", "pos.eq.dec;meta.main", "Declination of the centre", lambda c: c.once(_centres)[1], "sky"),
    "Z": Measure("", "src.redshift", "Median redshift, without interlopers", lambda c: c.once(_motions).z, "z"),
    "Z_SCATTER": Measure(
        "", "stat.stdev;src.redshift", "Gapper scatter of those redshifts", lambda c: c.once(_motions).z_scatter, "z"
    ),
    "N_Z": Measure("", "meta.number", "Members behind Z and Z_SCATTER", lambda c: c.once(_motions).n_z, "z", blank=0),
    "R50": Measure("deg", "phys.angSize", "Radius holding half the members", lambda c: c.once(_radii)[0]),
    "R_MAX": Measure(
        "deg", "phys.angSize;stat.max", "Radius holding all the members", lambda c: c.once(_radii)[1], join=np.max
    ),
    "R50_MPC": Measure(
        "Mpc", "phys.size.radius", "R50 as a proper length at Z", lambda c: c["R50"] * c.once(_mpc_per_degree), "z"
    ),
    "R_MAX_MPC": Measure(
        "Mpc",
        "phys.size.radius;stat.max",
        "R_MAX as a proper length at Z",
        lambda c: c["R_MAX"] * c.once(_mpc_per_degree),
        "z",
        join=np.max,
    ),
    "ELLIPTICITY": Measure("", "src.ellipticity", "1 - b/a from second moments", lambda c: c.once(_shapes)[0], "sky"),
    "PA": Measure(
        "deg", "pos.posAng", "Position angle of the major axis, east of north", lambda c: c.once(_shapes)[1], "sky"
    ),
    "SIGMA_V": Measure(
        "km / s", "phys.veloc.dispersion", "Rest-frame velocity dispersion", lambda c: c.once(_motions).sigma_v, "z"
    ),
    "SIGMA_V_ERR": Measure(
        "km / s",
        "stat.error;phys.veloc.dispersion",
        "Standard error of SIGMA_V",
        lambda c: c.once(_motions).sigma_v_err,
        "z",
    ),
    "EDGE": Measure(
        "", "meta.code", "The field's edge, a mask or a hole cuts the cluster", _reaches_edge, "sky", False, np.any
    ),
    "DEGENERATE": Measure("", "meta.code", "The members span no area, or the fit collapsed", _degenerate),
    "UNCONVERGED": Measure(
        "", "meta.code", "The method stopped at a limit", lambda c: _flags(c, c.described.unconverged)
    ),
    "Z_ERR": Measure("", "stat.error;src.redshift", "Standard error of Z", _redshift_errors, "z"),
    "COVERAGE": Measure("", "arith.ratio", "Share of the cluster that was observed", _coverage, "sky", join=np.min),
}
