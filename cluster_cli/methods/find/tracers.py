"""The finder's input."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.methods.find.constants import NEAREST_REDSHIFT
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.window import Mesh


@dataclass(frozen=True)
class Tracers:
    vectors: Floats
    log_z: Floats  # ln(1 + z), NaN where there is no redshift
    error: Floats  # of ln(1 + z), NaN where none is given
    brightness: Floats  # minus the magnitude, absolute where there are redshifts; NaN where there is none
    colour: Floats
    mesh: Mesh

    @classmethod
    def of(cls, field: SkyField, use_z: bool) -> "Tracers":
        vectors = field.vectors
        return cls(
            vectors,
            *redshifts(field, use_z),
            *_light(field, use_z),
            Mesh.around(vectors, field.projection.frame, field.mask),
        )

    def __len__(self) -> int:
        return len(self.log_z)


def _light(field: SkyField, use_z: bool) -> tuple[Floats, Floats]:
    blank = np.full(len(field.points), np.nan)
    magnitudes = field.columns.get("abs_mag", field.columns.get("mag", blank))
    if "mag" in field.columns and use_z and field.z is not None and not np.isnan(field.z).all():
        z = np.maximum(field.z, NEAREST_REDSHIFT)
        magnitudes = magnitudes - 5 * np.log10(field.cosmology.comoving_distance(z) * (1 + z))
    return -magnitudes, field.columns.get("colour", blank)


def redshifts(field: SkyField, use_z: bool) -> tuple[Floats, Floats]:
    """ln(1 + z) and its error."""
    blank = np.full(len(field.points), np.nan)
    z = field.z if use_z and field.z is not None else blank
    return np.log1p(z), blank if field.z_err is None else field.z_err / (1 + z)
