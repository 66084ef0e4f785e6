"""The bytes of an input: a file, standard input or an archive, read whole or mapped a piece at a time."""

import io
import mmap
import os
import sys
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from cluster_cli.catalog.formats import STANDARD_STREAM
from cluster_cli.errors import ClusterError
from cluster_cli.kernels.memory import exceeds_memory, memory_limit

_SMALL_FILE = 1 << 22  # Below this, one read is quicker than mapping.
_PACKERS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_ALWAYS_UNPACKED = 1 << 28
_MAX_PACKING = 200  # Catalogs pack by a factor of 2 to 20.


@dataclass(frozen=True)
class Source:
    content: Path | bytes | int  # Or the descriptor of a temporary file.

    @classmethod
    def of(cls, path: Path) -> "Source":
        if path == STANDARD_STREAM:
            if sys.stdin.isatty():
                raise ClusterError("nothing is piped to standard input")
            source = cls._stored(iter(partial(sys.stdin.buffer.read, _SMALL_FILE), b""))
        else:
            source = cls(path if path.stat().st_size > _SMALL_FILE else path.read_bytes())
        packer = _packer(source.head(8))
        return cls._stored(source._unpacked(packer)) if packer else source

    @classmethod
    def _stored(cls, pieces: Iterator[bytes]) -> "Source":
        """A long stream goes to a file that has no name, so that not even a crash leaves it behind."""
        first = next(pieces, b"")
        if len(first) < _SMALL_FILE:
            return cls(first)
        from tempfile import TemporaryFile

        with TemporaryFile() as file:
            file.write(first)
            file.writelines(pieces)
            source = cls(descriptor := os.dup(file.fileno()))
        weakref.finalize(source, os.close, descriptor)
        return source

    @property
    def size(self) -> int:
        if isinstance(self.content, int):
            return os.fstat(self.content).st_size
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    def open(self) -> BinaryIO:
        """One reader at a time: those of a temporary file share their place in it."""
        if isinstance(self.content, int):
            os.lseek(self.content, 0, os.SEEK_SET)
            return open(self.content, "rb", closefd=False)
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def head(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)

    def view(self, start: int, size: int) -> NDArray[np.uint8]:
        """Bytes that count towards the process's memory only while the view lives."""
        if not size:
            return np.empty(0, np.uint8)
        if isinstance(self.content, bytes):
            return np.frombuffer(self.content, np.uint8, size, start)
        skip = start % mmap.ALLOCATIONGRANULARITY
        with self.open() as file:
            pages = mmap.mmap(file.fileno(), skip + size, access=mmap.ACCESS_READ, offset=start - skip)
        return np.frombuffer(pages, np.uint8, size, skip)

    def require(self, size: int, claim: str) -> None:
        """Refuse a header that promises more than the file holds."""
        if size > self.size:
            raise ClusterError(f"truncated: {claim} needs {size:,} bytes, but the file has {self.size:,}")

    def check_unpacked(self, size: int) -> None:
        if size <= _ALWAYS_UNPACKED and not exceeds_memory(2 * size):
            return
        limit = min(memory_limit() // 2, max(_ALWAYS_UNPACKED, _MAX_PACKING * self.size))
        if size > limit:
            raise ClusterError(
                f"unpacks to more than {limit >> 20:,} MB (the limit is half of the memory, and "
                f"{_MAX_PACKING} times the packed size); unpack it first"
            )

    def _unpacked(self, packer: str) -> Iterator[bytes]:
        with self.open() as packed, import_module(packer).open(packed) as file:
            while piece := file.read(_SMALL_FILE):
                self.check_unpacked(file.tell())
                yield piece


def is_packed(path: Path) -> bool:
    """Whether opening it means unpacking all of it."""
    return path.is_file() and bool(_packer(Source(path).head(8)))


def _packer(head: bytes) -> str | None:
    return next((module for magic, module in _PACKERS.items() if head.startswith(magic)), None)
