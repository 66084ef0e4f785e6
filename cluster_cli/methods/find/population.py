"""What the clusters and the field of one catalog have in common."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.methods.find.constants import (
    COMPANION_WIDTH,
    COMPANIONS,
    MOST_RADIUS,
    OVERLAP_COST,
    PIVOT_RICHNESS,
    SHAPE_SCATTER,
)
from cluster_cli.methods.find.density import HaloPrior
from cluster_cli.methods.find.profile import Profile
from cluster_cli.sky.cosmology import LIGHT_SPEED

LOG_RICHNESS = np.linspace(0, 16, 161)


def log_mass(richness: Floats | float) -> Floats:
    """Relative to the pivot. A halo's mass goes with its satellites, which are all members but one."""
    return np.asarray(np.log((richness - 1) / (PIVOT_RICHNESS - 1)))


@dataclass(frozen=True)
class Relation:
    """A log-normal law: ln value = coefficients . (1, ln mass, ln distance, ln(1 + z)), each about its pivot."""

    coefficients: Floats
    scatter: float


@dataclass(frozen=True)
class Population:
    """Everything that a search takes as given. It is small, and the same for every part of a survey.

    An object is a halo or a lone galaxy. Angles are radians, and `log_z` is ln(1 + z).
    """

    log_z_grid: Floats  # an even grid
    median_log_z: float
    features: Floats  # a Relation's four terms on that grid, at the pivot richness
    nz: Floats  # n(z) of the objects, on that grid
    objects: float  # per steradian
    lone_share: float  # of the objects
    clumping: Floats  # the shares of the objects that lie evenly, and that follow each scale of surroundings
    abundance: Floats  # haloes per object and unit of LOG_RICHNESS
    typical_richness: float
    profile: Profile
    radius: Relation
    dispersion: Relation  # in redshift, beyond the stated errors
    outlier_share: float  # members with a wild redshift, for each one with a good one
    typical_error: float  # 0 if none are stated
    most_error: float
    line_of_sight_scale: float  # the angle to a unit of ln(1 + z) at which haloes are roughly round
    has_redshifts: bool
    margin: float = 0.0  # degrees

    @property
    def follows_surroundings(self) -> bool:
        """Whether enough of the field is clumped for the surroundings to be worth measuring."""
        return bool(self.clumping[0] < 0.999)

    def usual_radius(self, richness: Floats | float, log_z: Floats | float) -> Floats:
        return np.minimum(self._usual(self.radius, richness, log_z), MOST_RADIUS)

    def usual_dispersion(self, richness: Floats | float, log_z: Floats | float) -> Floats:
        return self._usual(self.dispersion, richness, log_z)

    def at(self, log_z: Floats | float, table: Floats) -> Floats:
        """As `np.interp` over `log_z_grid`, which on an even grid needs no search."""
        place = np.clip((log_z - self.log_z_grid[0]) / (self.log_z_grid[1] - self.log_z_grid[0]), 0, len(table) - 1)
        row = place.astype(np.intp)
        return np.asarray(table[row] + (place - row) * np.diff(table, append=0)[row])

    def _usual(self, relation: Relation, richness: Floats | float, log_z: Floats | float) -> Floats:
        at_pivot = self.at(log_z, self.features @ relation.coefficients)
        return np.asarray(np.exp(at_pivot + relation.coefficients[1] * log_mass(richness)))

    def bound_share(self, richness: Floats, distance: Floats) -> Floats:
        """Of the galaxies that a halo explains at this distance in radii, those that are not mere companions.

        A field that is clumped on large scales is more so on small ones, so a few unrelated galaxies lie
        around every halo. They pass for its outskirts, which matters only if it is poor.
        """
        radii, surface, _ = self.profile.table()
        members = richness * np.interp(distance, radii, surface)
        spread = np.exp(-0.5 * (distance / COMPANION_WIDTH) ** 2) / (2 * np.pi * COMPANION_WIDTH**2)
        return np.asarray(members / (members + COMPANIONS * self.lone_share * (1 - self.clumping[0]) * spread))

    @cached_property
    def prior(self) -> HaloPrior:
        radii, surface, pull = self.profile.table()
        members = surface * radii / np.sum(surface * radii)
        pairs = [np.log(self._usual(relation, 2.0, self.log_z_grid)) for relation in (self.radius, self.dispersion)]
        return HaloPrior(
            profile=np.column_stack([surface, pull]),
            reach=float(radii[-1]),
            centre_information=float(members @ (pull * radii) ** 2 / 2),
            radius_information=float(members @ (pull * radii**2 - 2) ** 2),
            by_redshift=np.column_stack([*pairs, self.nz]),
            first_log_z=float(self.log_z_grid[0]),
            log_z_step=float(self.log_z_grid[1] - self.log_z_grid[0]),
            radius_slope=float(self.radius.coefficients[1]),
            radius_scatter=self.radius.scatter,
            dispersion_slope=float(self.dispersion.coefficients[1]),
            dispersion_scatter=self.dispersion.scatter,
            abundance=np.log(self.abundance).reshape(-1, 1),
            abundance_step=float(LOG_RICHNESS[1]),
            most_variance=self.most_error**2,
            line_of_sight_scale=self.line_of_sight_scale,
            outlier_share=self.outlier_share,
            shape_variance=SHAPE_SCATTER**2,
            overlap_cost=OVERLAP_COST,
        )

    def described(self, thinning: float = 1.0) -> dict[str, float | bool]:
        """The main scales in users' units, for a cluster of the pivot richness at the median redshift.

        They are those of a catalog that has `thinning` galaxies for each of the population's.
        """
        radii, surface, _ = self.profile.table()
        enclosed = np.cumsum(surface * radii)
        half_radius = np.interp(enclosed[-1] / 2, enclosed, radii) * np.exp(self.radius.coefficients[0])
        scales = {
            "radius": np.degrees(half_radius) / thinning ** self.radius.coefficients[1],
            "radius_slope": self.radius.coefficients[1],
            "field_density": thinning * self.lone_share * self.objects * np.radians(1) ** 2,
            "clumped_share": 1 - self.clumping[0],
        }
        if self.has_redshifts:
            amplitude, slope = self.dispersion.coefficients[:2]
            scales["dispersion"] = LIGHT_SPEED * np.exp(amplitude) / thinning**slope
            scales["dispersion_slope"] = slope
            scales["outlier_share"] = self.outlier_share / (1 + self.outlier_share)
        return {"use_z": self.has_redshifts} | {name: float(f"{value:.4g}") for name, value in scales.items()}
