"""Noticing that a file is no longer the one that was read.

A catalog is read more than once: for its positions, by the workers of tiles, and to be copied beside its labels.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISREG

from cluster_cli.catalog.formats import STANDARD_STREAM, is_parquet
from cluster_cli.errors import ClusterError

Stamp = dict[Path, tuple[int, ...]]


def stamp_of(path: Path) -> Stamp:
    """Differs after any write or rename, since no program can set a ctime back. Empty for a pipe."""
    stamp: Stamp = {}
    for file in _files_of(path):
        with suppress(OSError):  # Reading it will tell what is wrong.
            if S_ISREG((status := file.stat()).st_mode):
                stamp[file] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return stamp


@contextmanager
def watching(source: Path | None) -> Iterator[Callable[[], None]]:
    """Gives a check that raises if the input has changed since. A change also explains any failure within."""
    before = source and stamp_of(source)

    def require_unchanged() -> None:
        if source and stamp_of(source) != before:
            raise ClusterError("the input changed during the run, so nothing was written; run it again")

    try:
        yield require_unchanged
    except BrokenPipeError:
        raise
    except Exception:
        require_unchanged()
        raise


def _files_of(path: Path) -> Iterator[Path]:
    """Of a folder, those that could be parts of its table; logs and outputs may come and go beside them."""
    if path == STANDARD_STREAM:
        return
    yield path
    seen = set()
    for folder, subfolders, names in os.walk(path, followlinks=True):
        seen.add(os.path.realpath(folder))
        subfolders[:] = [
            name for name in sorted(subfolders) if name[0] != "." and os.path.realpath(Path(folder, name)) not in seen
        ]
        for file in (Path(folder, name) for name in names if name[0] not in "._"):
            with suppress(OSError):  # Reading it will tell what is wrong.
                if file.is_file() and is_parquet(file):
                    yield file
