"""The targets in the model's terms, and the galaxies that have a say in them."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints
from cluster_cli.catalog.targets import Targets
from cluster_cli.kernels.neighbours import nearest
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.find.claims import claims_on
from cluster_cli.methods.find.constants import NEAREST_REDSHIFT, PIVOT_RICHNESS, SUBCLUMP_SPEED
from cluster_cli.methods.find.density import HALO
from cluster_cli.methods.find.fit import HaloFit
from cluster_cli.methods.find.giants import Giants
from cluster_cli.methods.find.moves import make_round
from cluster_cli.methods.find.population import Population
from cluster_cli.methods.find.records import vectors_of
from cluster_cli.methods.measure.constants import DISC_MPC, DISC_OBJECTS, EMPTY_GALAXIES, SCATTER_SHARE, TARGET_Z_ERROR
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.sphere import chord, unit_vectors
from cluster_cli.sky.window import padded


@dataclass(frozen=True)
class Places:
    """The targets that have a position."""

    rows: Ints
    vectors: Floats
    log_z: Floats  # ln(1 + z), NaN where there is none
    error: Floats
    radii: Floats  # of the discs that are searched, as chords

    @classmethod
    def of(cls, targets: Targets, population: Population, cosmology: Cosmology) -> "Places":
        rows = np.flatnonzero(np.isfinite(targets.ra))
        z = targets.z[rows] if population.has_redshifts else np.full(len(rows), np.nan)
        usual = population.usual_dispersion(PIVOT_RICHNESS, population.median_log_z)
        unstated = np.hypot(TARGET_Z_ERROR, SCATTER_SHARE * np.hypot(usual, population.typical_error))
        error = np.hypot(unstated, np.nan_to_num(targets.z_err[rows] / (1 + z)))
        degrees = np.minimum(DISC_MPC / cosmology.mpc_per_degree(np.fmax(z, NEAREST_REDSHIFT)), population.margin)
        radii = np.maximum(chord(degrees), np.sqrt(DISC_OBJECTS / (np.pi * population.objects)))
        return cls(rows, unit_vectors(targets.ra[rows], targets.dec[rows]), np.log1p(z), error, radii)

    def in_discs(self, vectors: Floats, giants: Giants | None) -> Bools:
        """Which galaxies lie in a target's disc, or in a giant that reaches one."""
        # Each centre is lifted into a fourth dimension, so that a ball of one size cuts the sky in its own disc.
        widest = float(self.radii.max())
        lifted = build_tree(np.column_stack([self.vectors, np.sqrt(widest**2 - self.radii**2)]))
        is_near = nearest(lifted, padded(vectors), 1, 1.01 * widest)[0][:, 0] < widest
        if giants:
            reaches = giants.population.prior.reach * giants.haloes["radius"] * giants.haloes["stretch"]
            for centre, reach in zip(vectors_of(giants.haloes), reaches, strict=True):
                if np.linalg.norm(self.vectors - centre, axis=1).min() < reach:
                    is_near |= vectors @ centre > np.cos(reach)
        return is_near

    def in_cylinders(self, fit: HaloFit) -> Bools:
        """Which of its galaxies are also so near in redshift that a halo there could vie for a target's members."""
        prior, cylinders = fit.population.prior, np.zeros(len(self.rows), HALO)
        make_round(cylinders, self.vectors)
        cylinders["richness"] = cylinders["coverage"] = 1
        cylinders["radius"], cylinders["log_z"] = self.radii / prior.reach, np.nan_to_num(self.log_z)
        cylinders["dispersion"] = np.where(np.isnan(self.log_z), 1.0, np.hypot(SUBCLUMP_SPEED, self.error))
        return np.asarray(claims_on(fit.index, [(cylinders, prior)])["members"] > 0)

    def are_observed(self, field: SkyField, population: Population) -> Bools:
        """By any mask, by the galaxies nearby, and by the range of their redshifts."""
        voids = nearest(build_tree(padded(field.vectors), overwrite=True), padded(self.vectors), 1)[0][:, 0]
        is_seen = population.objects * np.pi * voids**2 < EMPTY_GALAXIES
        if field.mask is not None:
            is_seen &= field.mask(self.vectors) > 0
        if population.has_redshifts and field.z is not None:
            low, high = np.log1p([np.nanmin(field.z), np.nanmax(field.z)])
            is_seen &= ~((self.log_z < low - self.error) | (self.log_z > high + self.error))
        return is_seen
