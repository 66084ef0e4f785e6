"""One cluster and the galaxies around it, as its portrait shows them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.catalog.schema import by_name
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.report.figures.charts import Stereographic
from cluster_cli.report.view import View
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.gaps import Gaps
from cluster_cli.sky.precision import is_photometric
from cluster_cli.sky.sphere import CHUNK, east_north, separation, unit_vectors

SURROUNDINGS = 2.0  # times a cluster's extent: the background is measured out to here
SLICE_WIDTHS = 3.0  # galaxies within this many of its dispersions are at its redshift
_MARGIN = 1.3  # beyond that, so that the cut is not taken for the survey's edge
_LEAST_NEIGHBOURS = 1000  # enough to tell where the survey looked
_LEAST_DEGREES = 0.001
_BEARINGS = np.linspace(0, 2 * np.pi, 180, endpoint=False)


@dataclass(frozen=True)
class Subject:
    view: View
    number: int
    centre: Floats
    extent: float  # degrees that hold its members and its halo
    galaxies: SkyField
    labels: Ints
    membership: Floats | None

    @classmethod
    def of(cls, view: View, number: int) -> "Subject":
        field, row = view.field, {name: values[number : number + 1] for name, values in by_name(view.summary).items()}
        assert isinstance(field, SkyField)
        centre = unit_vectors(row["RA"], row["DEC"])[0]
        halo = row.get("R_HALO_MPC", np.nan) / _mpc_per_degree(field, float(row["Z"][0]))
        extent = float(np.nanmax(np.hstack([row["R_MAX"], halo, _LEAST_DEGREES])))
        rows = _rows_around(field, centre, _MARGIN * SURROUNDINGS * extent)
        membership = None if view.membership is None else view.membership[rows]
        return cls(view, number, centre, extent, field.take(rows), view.labels[rows], membership)

    def __getitem__(self, name: str) -> float:
        """From its row of the summary; NaN if that has no such column."""
        column = by_name(self.view.summary).get(name)
        return np.nan if column is None else float(column[self.number])

    @property
    def chart(self) -> Stereographic:
        return Stereographic.around(self.centre)

    @cached_property
    def is_member(self) -> Bools:
        return np.asarray(self.labels == self.number)

    @cached_property
    def degrees(self) -> Floats:
        """Of each galaxy from the centre."""
        return separation(self.galaxies.vectors, self.centre)

    @cached_property
    def mpc_per_degree(self) -> float:
        return _mpc_per_degree(self.galaxies, self["Z"])

    @property
    def length_unit(self) -> tuple[str, float]:
        """Its name, and how many of it make a degree."""
        return ("Mpc", self.mpc_per_degree) if self.mpc_per_degree > 0 else ("arcmin", 60.0)

    @property
    def mass_def(self) -> str:
        return str(self.view.parameters.get("mass_def", "200c"))

    @cached_property
    def is_central(self) -> Bools:
        """By its position, since rows are numbered afresh in a catalog that has been cut or sorted."""
        is_central, members = np.zeros(len(self.labels), bool), np.flatnonzero(self.is_member)
        if np.isfinite(self["RA_CENTRAL"]) and len(members):
            place = unit_vectors(np.array([self["RA_CENTRAL"]]), np.array([self["DEC_CENTRAL"]]))
            is_central[members[separation(self.galaxies.take(members).vectors, place).argmin()]] = True
        return is_central

    @property
    def has_velocities(self) -> bool:
        """Otherwise its redshifts are too rough to show motions, and are drawn as they are."""
        return self["SIGMA_V"] > 0

    @property
    def speed_per_redshift(self) -> float:
        return LIGHT_SPEED / (1 + self["Z"])

    @cached_property
    def redshifts(self) -> Floats:
        """NaN for a photometric one among spectra, which has no say in the dispersion."""
        z, z_err = self.galaxies.z, self.galaxies.z_err
        if z is None:
            return np.full(len(self.labels), np.nan)
        return np.where(is_photometric(z, z_err), np.nan, z) if self.has_velocities and z_err is not None else z

    @cached_property
    def z_width(self) -> float:
        """The spread that its members' redshifts should show, errors included; NaN if they have none."""
        if not self.has_velocities:
            return self["Z_SCATTER"] if self["Z_SCATTER"] > 0 else np.nan
        errors, known = self.galaxies.z_err, self.is_member & np.isfinite(self.redshifts)
        noise = np.median(np.nan_to_num(errors[known])) if errors is not None and known.any() else 0
        return float(np.hypot(self["SIGMA_V"] / self.speed_per_redshift, noise))

    @property
    def is_sliced(self) -> bool:
        """Whether most members have a redshift by which to tell them from the galaxies in front and behind."""
        return bool(self.z_width > 0 and 2 * np.isfinite(self.redshifts[self.is_member]).sum() > self.is_member.sum())

    @cached_property
    def in_slice(self) -> Bools:
        if not self.is_sliced:
            return np.ones(len(self.labels), bool)
        return np.asarray(np.abs(self.redshifts - self["Z"]) <= SLICE_WIDTHS * self.z_width)

    def circles(self, degrees: Floats) -> Floats:
        """Unit vectors around the centre, a row of them at each radius."""
        east, north = east_north(self.centre)
        outwards = np.cos(_BEARINGS)[:, None] * north + np.sin(_BEARINGS)[:, None] * east
        angles = np.radians(degrees)[:, None, None]
        return np.asarray(np.cos(angles) * self.centre + np.sin(angles) * outwards)

    def observed_shares(self, edges: Floats) -> Floats:
        """Of the annuli between these radii: by the mask, or else by where there are galaxies."""
        galaxies = self.galaxies
        # A method that labels every galaxy has not said which are the field, so any may be.
        field_share = float(np.mean(self.labels < 0) or np.mean(~self.is_member) or 1)
        mask = galaxies.mask or Gaps.among(galaxies.vectors, self.chart.frame, field_share)
        radii = np.sqrt(np.linspace(edges[:-1] ** 2, edges[1:] ** 2, 11, axis=1)[:, 1::2])
        return np.asarray(mask(self.circles(radii.ravel()).reshape(-1, 3)).reshape(len(radii), -1).mean(axis=1))


def _mpc_per_degree(field: SkyField, z: float) -> float:
    return float(field.cosmology.mpc_per_degree(z)) if z > 0 else np.nan


def _rows_around(field: SkyField, centre: Floats, degrees: float) -> Ints:
    """One pass over the catalog, which is quicker than to index it for a few clusters."""
    middle, squares = field.projection.project(centre[None])[0], np.empty(len(field.points), np.float32)

    def measure(start: int, stop: int) -> None:
        squares[start:stop] = sum((field.points[start:stop, axis] - at) ** 2 for axis, at in enumerate(middle))

    map_chunks(measure, len(squares), CHUNK)
    rows = np.flatnonzero(squares <= field.projection.distance(degrees) ** 2)
    if len(rows) >= (least := min(_LEAST_NEIGHBOURS, len(squares))):
        return rows
    return np.flatnonzero(squares <= np.partition(squares, least - 1)[least - 1])
