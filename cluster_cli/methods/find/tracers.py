"""The finder's input."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.window import Mesh


@dataclass(frozen=True)
class Tracers:
    vectors: Floats
    log_z: Floats  # ln(1 + z), NaN where there is no redshift
    error: Floats  # of ln(1 + z), NaN where none is given
    mesh: Mesh

    @classmethod
    def of(cls, field: SkyField, use_z: bool) -> "Tracers":
        vectors = field.vectors
        return cls(vectors, *redshifts(field, use_z), Mesh.around(vectors, field.projection.frame, field.mask))

    def __len__(self) -> int:
        return len(self.log_z)


def redshifts(field: SkyField, use_z: bool) -> tuple[Floats, Floats]:
    """ln(1 + z) and its error."""
    blank = np.full(len(field.points), np.nan)
    z = field.z if use_z and field.z is not None else blank
    return np.log1p(z), blank if field.z_err is None else field.z_err / (1 + z)
