"""The finder's input, and the part of a large catalog that it learns from."""

from dataclasses import dataclass

import numpy as np

from cluster_cli.arrays import Bools, Floats, Ints, spread_rows
from cluster_cli.kernels.threads import map_chunks
from cluster_cli.methods.find.constants import LEARNING_GALAXIES
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.sphere import CHUNK

PATCH_SAMPLE = 20_000
_PATCHES = 5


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


@dataclass(frozen=True)
class Patches:
    """Caps on the sphere that together hold about LEARNING_GALAXIES, or all of a smaller catalog."""

    centres: Floats
    chords: Floats

    @classmethod
    def of(cls, vectors: Floats, count: int) -> "Patches":
        """From a catalog of `count` galaxies, or just its `spread_rows(count, PATCH_SAMPLE)`."""
        if count <= LEARNING_GALAXIES:
            return cls(vectors[:1], np.array([np.inf]))
        sample = vectors[spread_rows(len(vectors), PATCH_SAMPLE)]
        centres, chords = sample[(2 * np.arange(_PATCHES) + 1) * len(sample) // (2 * _PATCHES)], np.empty(_PATCHES)
        wanted = max(len(sample) * LEARNING_GALAXIES // (count * _PATCHES), 1)
        for patch, centre in enumerate(centres):
            distances = np.linalg.norm(sample - centre, axis=1)
            chords[patch] = np.sort(distances)[wanted - 1 : wanted + 1].mean()
            sample = sample[np.argsort(distances, kind="stable")[wanted - 1 :]]
        return cls(centres, chords)

    @classmethod
    def within(cls, vectors: Floats) -> Bools:
        """Which rows of a whole catalog are in its patches."""
        return cls.of(vectors, len(vectors)).hold(vectors)

    def hold(self, vectors: Floats) -> Bools:
        is_held = np.zeros(len(vectors), bool)

        def check(start: int, stop: int) -> None:
            for centre, chord in zip(self.centres, self.chords, strict=True):
                steps = vectors[start:stop] - centre
                is_held[start:stop] |= np.einsum("ij,ij->i", steps, steps) <= chord**2

        map_chunks(check, len(vectors), CHUNK)
        return is_held
