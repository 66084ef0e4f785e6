"""Records in scratch files. Each file is sorted by `key`, so any task can read a range of keys from them all."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cluster_cli.arrays import Ints
from cluster_cli.errors import ClusterError
from cluster_cli.kernels.memory import memory_limit
from cluster_cli.parts.tiles import BYTES_PER_GALAXY

Records = NDArray[np.void]


def records_of(fields: Mapping[str, NDArray[Any]]) -> Records:
    dtype = np.dtype([(name, values.dtype, values.shape[1:]) for name, values in fields.items()], align=True)
    records = np.empty(len(fields["key"]), dtype)
    for name, values in fields.items():
        records[name] = values
    return records


def joined(parts: Sequence[Records]) -> Records:
    """As plain bytes, which NumPy copies several times faster than fields."""
    return np.concatenate([part.view(f"V{part.itemsize}") for part in parts]).view(parts[0].dtype)


def in_order(records: Records, field: str) -> Records:
    return records.take(np.argsort(records[field], kind="stable"))


@dataclass(frozen=True)
class SortedFile:
    """One file. It appears whole, so a task that is run twice does no harm."""

    path: Path
    dtype: np.dtype[np.void]
    count: int
    keys: tuple[int, int]  # the first and the last

    @classmethod
    def write(cls, path: Path, records: Records) -> "SortedFile":
        records = in_order(records, "key")
        draft = path.with_suffix(f".{os.urandom(6).hex()}")
        draft.write_bytes(records.view(np.uint8).data)
        draft.replace(path)
        first, last = records["key"][[0, -1]].tolist() if len(records) else (0, -1)
        return cls(path, records.dtype, len(records), (first, last))

    def mapped(self) -> Records:
        return np.asarray(np.memmap(self.path, self.dtype, "r")) if self.count else np.empty(0, self.dtype)

    def read(self, starts: Ints, stops: Ints) -> Records:
        records = self.mapped()
        first, last = (np.searchsorted(records["key"], keys) for keys in (starts, stops))
        ends = np.cumsum(last - first)
        return records.take(np.arange(ends[-1]) + np.repeat(last - ends, last - first))


class SortedFiles:
    """Files of one kind in one folder, listed as arrays, since every task is sent the list."""

    def __init__(self, files: Sequence[SortedFile]) -> None:
        self._folder, self.dtype = files[0].path.parent, files[0].dtype
        self._names = np.array([file.path.name for file in files], "S")
        self._counts = np.array([file.count for file in files])
        self._keys = np.array([file.keys for file in files])
        self.count = int(self._counts.sum())

    @property
    def files(self) -> list[SortedFile]:
        return [self._file(index) for index in range(len(self._names))]

    def read(self, starts: ArrayLike, stops: ArrayLike) -> Records:
        """The records whose keys are in one range, or in any of several that do not overlap."""
        starts, stops = np.sort(starts, axis=None), np.sort(stops, axis=None)
        begun, ended = (
            np.searchsorted(starts, self._keys[:, 1], "right"),
            np.searchsorted(stops, self._keys[:, 0], "right"),
        )
        parts, room = [], memory_limit() // BYTES_PER_GALAXY
        for index in np.flatnonzero(begun > ended).tolist():
            met = slice(ended[index], begun[index])
            parts.append(self._file(index).read(starts[met], stops[met]))
            if (room := room - len(parts[-1])) < 0:
                raise ClusterError("a tile and its margin would not fit in memory; use a shorter length")
        return joined(parts) if parts else np.empty(0, self.dtype)

    def _file(self, index: int) -> SortedFile:
        return SortedFile(
            self._folder / self._names[index].decode(), self.dtype, int(self._counts[index]), tuple(self._keys[index])
        )

    def in_row_order(self) -> Records:
        return in_order(self.read(0, np.iinfo(np.int64).max), "row")
