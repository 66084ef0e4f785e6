"""What the clusters and the field of one catalog have in common."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.methods.find.constants import (
    COMPANION_WIDTH,
    COMPANIONS,
    DEPTH_SPACINGS,
    INDEPENDENT_MEMBERS,
    MOST_RADIUS,
    OVERLAP_COST,
    PIVOT_RICHNESS,
    SHAPE_SCATTER,
    SURROUNDINGS,
)
from cluster_cli.methods.find.density import HaloPrior
from cluster_cli.methods.find.light import Light
from cluster_cli.methods.find.nz import blurred
from cluster_cli.methods.find.profile import Profile
from cluster_cli.sky.cosmology import LIGHT_SPEED

LOG_RICHNESS = np.linspace(0, 16, 161)


def log_mass(richness: Floats | float) -> Floats:
    """Relative to the pivot. A halo's mass goes with its satellites, which are all members but one."""
    return np.asarray(np.log((richness - 1) / (PIVOT_RICHNESS - 1)))


@dataclass(frozen=True)
class Relation:
    """A log-normal law: ln value = its table at the halo's redshift + slope * `log_mass`."""

    table: Floats
    slope: float
    scatter: float


@dataclass(frozen=True)
class Population:
    """Everything that a search takes as given. It is small, and the same for every part of a survey.

    An object is a halo or a lone galaxy. Angles are radians, and `log_z` is ln(1 + z).
    """

    log_z_grid: Floats  # an even grid
    median_log_z: float
    nz: Floats  # n(z) of the objects, on that grid
    objects: float  # per steradian
    lone_share: float  # of the objects
    clumping: Floats  # the shares of the objects that lie evenly, and that follow each kernel of surroundings
    abundance: Floats  # haloes per object and unit of LOG_RICHNESS
    typical_richness: float
    profile: Profile
    radius: Relation
    dispersion: Relation  # in redshift, beyond the stated errors
    light: Light
    outlier_share: float  # members with a wild redshift, for each one with a good one
    typical_error: float  # 0 if none are stated
    most_error: float
    line_of_sight_scale: float  # the angle to a unit of ln(1 + z) at which haloes are roughly round
    has_redshifts: bool
    lumpiness: float = 0.0  # from 0 for an even field to near 1 for the cosmic web, which is full of wide lumps
    subclump_rate: float = 0.0
    widest: float = 0.0  # the radius of any halo that was learned from
    margin: float = 0.0  # degrees

    @property
    def follows_surroundings(self) -> bool:
        """Whether enough of the field is clumped for the surroundings to be worth measuring."""
        return bool(self.clumping[0] < 0.95)

    @property
    def log_z_spread(self) -> float:
        """The standard deviation of n(z)."""
        return float(np.sqrt(np.cov(self.log_z_grid, aweights=self.nz, ddof=0)))

    def usual_radius(self, richness: Floats | float, log_z: Floats | float) -> Floats:
        return np.minimum(self.usual(self.radius, richness, log_z), MOST_RADIUS)

    def usual_dispersion(self, richness: Floats | float, log_z: Floats | float) -> Floats:
        return self.usual(self.dispersion, richness, log_z)

    def kernel(self, richness: float, radii: float, dispersions: float) -> Floats:
        """For smoothing over so many radii and apparent dispersions of a usual halo of this richness."""
        dispersion = np.hypot(self.usual_dispersion(richness, self.log_z_grid), self.typical_error)
        return self._kernel(radii * self.usual_radius(richness, self.log_z_grid), dispersions * dispersion)

    def surrounding_kernels(self) -> list[Floats]:
        """Those that follow the cosmic web, and one for the survey's depth."""
        richness, widest = min(self.typical_richness, PIVOT_RICHNESS), min(DEPTH_SPACINGS / np.sqrt(self.objects), 1.0)
        depth = self._kernel(np.full(len(self.nz), widest), np.full(len(self.nz), self.log_z_spread))
        return [*(self.kernel(richness, *size) for size in SURROUNDINGS), depth]

    def _kernel(self, radii: Floats, lengths: Floats) -> Floats:
        """A table on `log_z_grid`: radius, half-length, and 1 over the share of n(z) that it takes in."""
        return np.column_stack([radii, lengths, 1 / self._share_within(lengths)])

    def grid_rows(self, log_z: Floats | float) -> Floats:
        """Places in `log_z_grid`, which is even and so needs no search."""
        first, second = self.log_z_grid[:2]
        return np.asarray(np.minimum(np.maximum((log_z - first) / (second - first), 0.0), len(self.nz) - 1.000001))

    def at(self, log_z: Floats | float, table: Floats) -> Floats:
        """As `np.interp` over `log_z_grid`."""
        place = self.grid_rows(log_z)
        row = place.astype(np.intp)
        return np.asarray(table.take(row) + (place - row) * (table[1:] - table[:-1]).take(row))

    def inverse_nz(self, log_z: Floats) -> Floats:
        """Of n(z) as blurred by a halo's width: members follow the finer peaks of photometric redshifts too."""
        return 1 / self.at(np.nan_to_num(log_z, nan=self.median_log_z), self._blurred_nz)

    @cached_property
    def _blurred_nz(self) -> Floats:
        width = np.hypot(self.usual_dispersion(PIVOT_RICHNESS, self.median_log_z), self.typical_error)
        rows = max(float(width / (self.log_z_grid[1] - self.log_z_grid[0])), 0.1)
        return blurred(self.nz, rows) / blurred(np.ones(len(self.nz)), rows)

    def usual(self, relation: Relation, richness: Floats | float, log_z: Floats | float) -> Floats:
        return np.asarray(np.exp(self.at(log_z, relation.table) + relation.slope * log_mass(richness)))

    def _share_within(self, lengths: Floats) -> Floats:
        """The integral of n(z) under a parabola of height 1 and these half-lengths, taken as two nested boxes."""
        log_z = self.log_z_grid
        below = (np.cumsum(self.nz) - self.nz / 2) * (self.log_z_grid[1] - self.log_z_grid[0])
        inner, outer = (self.at(log_z + t * lengths, below) - self.at(log_z - t * lengths, below) for t in (0.47, 0.87))
        # Beyond the redshifts that were learned from, n(z) stays as it ends.
        return np.maximum((inner + outer) / 2, np.minimum(lengths * self.nz / 3, 0.1))

    def bound_share(self, richness: Floats, distance: Floats) -> Floats:
        """Of the galaxies that a halo explains at this distance in radii, those that are not mere companions.

        A field that is clumped on large scales is more so on small ones, so a few unrelated galaxies lie
        around every halo. They pass for its outskirts, which matters only if it is poor.
        """
        radii, surface, _ = self.profile.table()
        members = richness * np.interp(distance, radii, surface)
        spread = np.exp(-0.5 * (distance / COMPANION_WIDTH) ** 2) / (2 * np.pi * COMPANION_WIDTH**2)
        return np.asarray(members / (members + COMPANIONS * self.lone_share * self.clumping[1:-1].sum() * spread))

    @cached_property
    def prior(self) -> HaloPrior:
        radii, surface, pull = self.profile.table()
        members = surface * radii / np.sum(surface * radii)
        pairs = [np.log(self.usual(relation, 2.0, self.log_z_grid)) for relation in (self.radius, self.dispersion)]
        return HaloPrior(
            profile=np.column_stack([surface, pull]),
            reach=float(radii[-1]),
            centre_information=float(members @ (pull * radii) ** 2 / 2),
            radius_information=float(members @ (pull * radii**2 - 2) ** 2),
            by_redshift=np.column_stack([*pairs, self.nz]),
            first_log_z=float(self.log_z_grid[0]),
            log_z_step=float(self.log_z_grid[1] - self.log_z_grid[0]),
            radius_slope=self.radius.slope,
            radius_scatter=self.radius.scatter,
            dispersion_slope=self.dispersion.slope,
            dispersion_scatter=self.dispersion.scatter,
            abundance=np.log(self.abundance).reshape(-1, 1),
            abundance_step=float(LOG_RICHNESS[1]),
            most_variance=self.most_error**2,
            rigidity=self.lumpiness / INDEPENDENT_MEMBERS,
            central_mean=self.light.brightness.centrals.mean,
            central_slope=self.light.central_slope,
            central_width=self.light.brightness.centrals.width,
            outlier_share=self.outlier_share,
            shape_variance=SHAPE_SCATTER**2,
            overlap_cost=OVERLAP_COST,
        )

    def described(self) -> dict[str, float | bool]:
        """The main scales in users' units, for a cluster of the pivot richness at the median redshift."""
        scales = {
            "radius": np.degrees(self.profile.half_radius * self.usual_radius(PIVOT_RICHNESS, self.median_log_z)),
            "radius_slope": self.radius.slope,
            "field_density": self.lone_share * self.objects * np.radians(1) ** 2,
            "clumped_share": 1 - self.clumping[0],
            "subclump_rate": self.subclump_rate,
        }
        if self.has_redshifts:
            scales["dispersion"] = LIGHT_SPEED * self.usual_dispersion(PIVOT_RICHNESS, self.median_log_z)
            scales["dispersion_slope"] = self.dispersion.slope
            scales["outlier_share"] = self.outlier_share / (1 + self.outlier_share)
        return {"use_z": self.has_redshifts} | {name: float(f"{value:.4g}") for name, value in scales.items()}
