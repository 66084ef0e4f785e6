"""The settings of `fof`, and how those not given are estimated from the catalog."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from cluster_cli.arrays import spread_rows
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.methods.base import Method
from cluster_cli.methods.checks import require_between, require_choice
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.fof.constants import CALIBRATION_ROWS, GATHERED_VOLUME, MOST_FAR_REACHING
from cluster_cli.methods.fof.density import Density
from cluster_cli.methods.fof.linking import LinkingRule, linkable
from cluster_cli.methods.survey import Tiles
from cluster_cli.sky.density import surface_density
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.footprint import OUTLINE_SAMPLE, sky_area
from cluster_cli.sky.haloes import MASS_DEFINITIONS
from cluster_cli.sky.photometric import looks_photometric
from cluster_cli.sky.redshifts import PATCH_GALAXIES
from cluster_cli.sky.window import Mesh

_WHOLE_SKY = 41_253  # square degrees


@dataclass(frozen=True)
class FriendsOfFriends(Method):
    b0: float = 0.08  # the linking length across the line of sight, in mean spacings
    r0: float = 22.0  # the length along it, in units of that
    area: float | None = None  # square degrees
    density: float | Sequence[tuple[float, float]] | None = None  # per cubic Mpc: one value, or (z, value) rows
    min_members: int = 2
    mass_def: str = "200c"

    name: ClassVar[str] = "fof"
    models_redshifts: ClassVar[bool] = True
    units: ClassVar = {"area": "deg2", "density": "Mpc-3"}

    def check(self) -> None:
        require_between("--b0", self.b0, 0.0001, 100)
        require_between("--r0", self.r0, 0.01, 10_000)
        require_between("--area", self.area, 0.000001, _WHOLE_SKY)
        require_between("--min-members", self.min_members, 2)
        require_choice("--mass-def", self.mass_def, MASS_DEFINITIONS)
        if self.density is not None:
            if self.area is not None:
                raise UsageError("--area serves only to estimate the density; give it or --density, not both")
            self._given_density()

    def fit(self, field: Field, seed: int) -> Clustering:
        assert isinstance(field, SkyField)
        n_total, photometric = len(field.points), looks_photometric(field, padded=True)
        rule = self.calibrate(field.take(spread_rows(n_total, CALIBRATION_ROWS)), n_total, photometric)
        return Clustering(rule.link(field), parameters=rule.parameters, notes=rule.notes).listed(self.min_members)

    @property
    def halo_definition(self) -> str:
        return self.mass_def

    @property
    def obstacle_to_tiles(self) -> str:
        return ""

    def fit_tiles(self, tiles: Tiles, seed: int) -> Clustering:
        """The nearest galaxies link across degrees. Rather than set the margin, those few go to every tile."""
        sample, patches = tiles.sample(CALIBRATION_ROWS), tiles.neighbourhoods(PATCH_GALAXIES)
        rule = self.calibrate(sample, tiles.count, looks_photometric(patches, padded=True))
        margin = float(np.quantile(rule.reach(sample), 1 - min(0.01, MOST_FAR_REACHING / tiles.count)))
        groups = tiles.link(rule.link, margin, 2, partial(rule.reaches_beyond, margin))
        return replace(groups, parameters=rule.parameters, notes=rule.notes).listed(self.min_members)

    def options(self) -> dict[str, Any]:
        """A table of densities has no file to name; the parameters hold it."""
        return super().options() | ({"density": "TABLE"} if np.ndim(np.asarray(self.density)) else {})

    def calibrate(self, sample: SkyField, n_total: int, photometric: bool = False) -> LinkingRule:
        """The rule for a survey of `n_total` galaxies, from a sample of them."""
        if sample.z is None or not np.any(known := sample.z > 0):
            raise ClusterError(
                "fof needs redshifts above zero and there are none; name their column with --z or --cz, "
                "or link on the sky alone with `mst --length`"
            )
        notes = []
        spectra_only = not photometric
        known = linkable(sample, spectra_only)
        if not known.all():
            count = f"{'' if len(known) == n_total else 'about '}{np.mean(~known) * n_total:,.0f}"
            what = "no redshift" if np.isnan(sample.z[~known]).all() else "no spectroscopic redshift above zero"
            notes.append(f"Galaxies with {what} ({count} of {n_total:,}) are left as field galaxies.")
        observed = sample.take(known)
        if photometric:
            notes.append("The redshifts look photometric: their errors break groups apart. `find` allows for them.")

        area = self.area
        if self.density is not None:
            density = self._given_density()
        else:
            area = area or _observed_area(observed)
            if not area:
                notes.append("The galaxies span no area, so their density is a guess; give --area.")
            n_linkable, least_volume = n_total * float(known.mean()), 0 if self.area else GATHERED_VOLUME
            density = Density.counted(sample.z[known], n_linkable, area, sample.cosmology, least_volume)
        parameters = {
            "b0": self.b0,
            "r0": self.r0,
            "area": area,
            "density": "estimated" if self.density is None else np.asarray(self.density).tolist(),
            "min_members": self.min_members,
        }
        return LinkingRule(self.b0, self.r0, density, sample.cosmology, parameters, tuple(notes), spectra_only)

    def _given_density(self) -> Density:
        rows = np.array([(1.0, self.density)] if np.isscalar(self.density) else self.density, dtype=float)
        if rows.ndim != 2 or rows.shape[1] != 2 or not len(rows) or not np.all(np.isfinite(rows) & (rows > 0)):
            raise UsageError("--density must be a number, or rows of a redshift and a density, all above zero")
        z, values = rows[np.argsort(rows[:, 0])].T
        return Density(z, values)


def _observed_area(galaxies: SkyField) -> float:
    """Square degrees. A mask may reach far beyond the catalog, so the galaxies still give the outline."""
    vectors = galaxies.take(spread_rows(len(galaxies.points), OUTLINE_SAMPLE)).vectors
    if galaxies.mask is None:
        return sky_area(vectors)
    window = Mesh.around(vectors, galaxies.projection.frame, galaxies.mask).window(surface_density(vectors))
    return window.area / math.radians(1) ** 2
