"""The files of --mask and --randoms, as functions from ICRS unit vectors to the share observed."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.catalog.coordinates import choose_coordinates
from cluster_cli.catalog.positions import PositionColumns
from cluster_cli.catalog.reading import explained, open_catalog
from cluster_cli.catalog.selection import Selection
from cluster_cli.errors import ClusterError
from cluster_cli.sky.mask import FINEST_ORDER, PixelMask, check_covers, pixels_at
from cluster_cli.sky.sphere import unit_vectors

_CHANGED = "the file changed during the run"
_READING = Lock()  # Threads that want the same file wait for one reading of it.


@dataclass(frozen=True, eq=False)
class MaskFile:
    """It is pickled as its path, and each process reads that once."""

    option: str
    path: Path
    version: tuple[int, int]
    pixels: PixelMask

    def __call__(self, vectors: Floats) -> Floats:
        with suppress(OSError):  # A full map is read where it lies, which deleting it does not disturb.
            if _version(self.path) != self.version:
                raise ClusterError(f"{self.option} {self.path}: {_CHANGED}")
        return self.pixels(vectors)

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def digest(self) -> str:
        """Of what was read, for --resume."""
        pixels = self.pixels
        digest = hashlib.sha256(f"{pixels.nside} {pixels.ordering}".encode())
        for values in chain(pixels.shares.contents(), [] if pixels.axes is None else [pixels.axes]):
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()

    def check_covers(self, vectors: Floats) -> None:
        check_covers(self, vectors, f"{self.option} {self.name}")

    def __reduce__(self) -> tuple[Callable[..., "MaskFile"], tuple[Any, ...]]:
        return _opened, (self.option, self.path, self.version)


def read_mask(path: Path) -> MaskFile:
    return _opened("--mask", path)


def read_randoms(path: Path) -> MaskFile:
    return _opened("--randoms", path)


def _opened(option: str, path: Path, version: tuple[int, int] | None = None) -> MaskFile:
    try:
        with _READING, explained("it"):
            return _read(option, path.absolute(), version or _version(path))
    except ClusterError as error:
        raise ClusterError(f"{option} {path}: {error}") from error


@lru_cache(1)
def _read(option: str, path: Path, version: tuple[int, int]) -> MaskFile:
    from cluster_cli.catalog.mask_formats import mask_in

    if _version(path) != version:
        raise ClusterError(_CHANGED)
    return MaskFile(option, path, version, mask_in(path) if option == "--mask" else _randoms_in(path))


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    if not (path.is_file() or path.is_dir()):
        raise ClusterError("it must be a file, not a pipe, since each worker reads it")
    return status.st_size, status.st_mtime_ns


def _randoms_in(path: Path) -> PixelMask:
    from cluster_cli.sky.randoms import mask_of_randoms

    catalog = open_catalog(path, Selection())
    columns, keys = PositionColumns(choose_coordinates(catalog, Selection(), []), {}, Selection(), ()), []
    for start, stop in catalog.pieces():
        randoms = columns.read(catalog, slice(start, stop))
        keys.append(pixels_at(unit_vectors(randoms.ra, randoms.dec)[randoms.usable], 1 << FINEST_ORDER))
    return mask_of_randoms(np.concatenate(keys))
