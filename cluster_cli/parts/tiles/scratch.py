"""A hidden folder beside the output, where workers can reach it. A lock beside it shows that its run is alive."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def scratch_folder(output: Path) -> Iterator[Path]:
    """Those that killed runs left for the same output are removed first."""
    parent, prefix = output.absolute().parent, f".{output.name[-200:]}.tiles-"
    parent.mkdir(parents=True, exist_ok=True)
    for other in filter(Path.is_dir, parent.glob(f"{glob.escape(prefix)}*")):
        with suppress(Timeout, PermissionError), _removed_after(other):
            pass
    folder = parent / f"{prefix}{os.urandom(6).hex()}"
    with _removed_after(folder):
        folder.mkdir(0o700)
        yield folder


@contextmanager
def _removed_after(folder: Path) -> Iterator[None]:
    """Holds the folder's lock meanwhile. Raises Timeout if another run has it."""
    lock = FileLock(f"{folder}.lock", timeout=0)
    with suppress(NotImplementedError):  # The file system has no locks.
        lock.acquire()
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
