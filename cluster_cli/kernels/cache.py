"""Keeps compiled kernels and distance tables between runs. A damaged entry counts as a missing one.

An entry is one file, named by a digest of its key and replaced whole, so processes share them without a lock.
The default cosmology's entries come with the package, which spares a first run astropy's cosmology and colossus.
"""

import os
import tempfile
import zlib
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

_CHECKSUM_BYTES = 4
SHIPPED = Path(__file__).with_name("shipped")  # `make reference` rewrites it


def recall(name: str, key: object) -> bytes | None:
    """What was kept under this name and this key, whose `repr` holds all that the content depends on."""
    entry = _entry(name, key)
    for path in entry, SHIPPED / entry.name:
        with suppress(OSError):
            stored = path.read_bytes()
            content = stored[_CHECKSUM_BYTES:]
            if stored[:_CHECKSUM_BYTES] == _checksum(path, content):
                return content
    return None


def keep(name: str, key: object, content: bytes) -> None:
    """A full disk only costs the next run some time."""
    path = _entry(name, key)
    with suppress(OSError), tempfile.TemporaryDirectory(dir=path.parent) as drafts:
        draft = Path(drafts, path.name)
        draft.write_bytes(_checksum(path, content) + content)
        draft.replace(path)


def _entry(name: str, key: object) -> Path:
    return cache_folder() / f"{name}-{sha256(repr(key).encode()).hexdigest()[:32]}"


def _checksum(path: Path, content: bytes) -> bytes:
    """It covers the name, so that one entry cannot pass for another."""
    return zlib.crc32(content, zlib.crc32(path.name.encode())).to_bytes(_CHECKSUM_BYTES)


@cache
def cache_folder() -> Path:
    """A writable folder of this user's: the chosen one, the usual one, or one that lasts for this run."""
    chosen = os.environ.get("CLUSTER_CLI_CACHE") or os.environ.get("NUMBA_CACHE_DIR")
    with suppress(OSError, RuntimeError):
        folder = Path(chosen or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "cluster-cli"
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    # Never a fixed name under /tmp: cached kernels are code, and another user could plant them there.
    return Path(_scratch().name)


@cache
def _scratch() -> "tempfile.TemporaryDirectory[str]":
    return tempfile.TemporaryDirectory(prefix="cluster-cli-", ignore_cleanup_errors=True)
