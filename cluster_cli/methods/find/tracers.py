"""The finder's input."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.sky.field import SkyField


@dataclass(frozen=True)
class Tracers:
    vectors: Floats
    log_z: Floats  # ln(1 + z), NaN where there is no redshift
    error: Floats  # of ln(1 + z), NaN where none is given

    @classmethod
    def of(cls, field: SkyField, no_z: bool) -> "Tracers":
        blank = np.full(len(field.points), np.nan)
        z = blank if no_z or field.z is None else field.z
        return cls(field.vectors, np.log1p(z), blank if field.z_err is None else field.z_err / (1 + z))

    def __len__(self) -> int:
        return len(self.log_z)

    def __getitem__(self, rows: np.ndarray | slice) -> "Tracers":
        return Tracers(self.vectors[rows], self.log_z[rows], self.error[rows])

    def distinct(self) -> tuple["Tracers", Ints]:
        """Without repeated rows, which would pass for tight groups; and which galaxy each row is."""
        keys = np.column_stack([self.vectors, np.nan_to_num(self.log_z, nan=np.inf)])
        _, firsts, copies = np.unique(keys.view(f"V{keys[0].nbytes}").ravel(), return_index=True, return_inverse=True)
        rows = np.sort(firsts)
        return self[rows], np.searchsorted(rows, firsts)[copies]
