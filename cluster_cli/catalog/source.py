"""The bytes of an input: a file, standard input or an archive, read whole or mapped a piece at a time."""

import io
import mmap
import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from cluster_cli.catalog.formats import STANDARD_STREAM
from cluster_cli.errors import ClusterError
from cluster_cli.memory import memory_limit

_SMALL_FILE = 1 << 22  # Below this, one read is quicker than mapping.
_PACKERS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_ALWAYS_UNPACKED = 1 << 28
_MAX_PACKING = 200  # Catalogs pack by a factor of 2 to 20.


@dataclass(frozen=True)
class Source:
    content: Path | bytes

    @classmethod
    def of(cls, path: Path) -> "Source":
        if path == STANDARD_STREAM:
            if sys.stdin.isatty():
                raise ClusterError("nothing is piped to standard input")
            source = cls(sys.stdin.buffer.read())
        else:
            source = cls(path if path.stat().st_size > _SMALL_FILE else path.read_bytes())
        head = source.head(8)
        packer = next((module for magic, module in _PACKERS.items() if head.startswith(magic)), None)
        return source._unpacked(packer) if packer else source

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    def open(self) -> BinaryIO:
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
        limit = min(memory_limit() // 2, max(_ALWAYS_UNPACKED, _MAX_PACKING * self.size))
        if size > limit:
            raise ClusterError(
                f"unpacks to more than {limit >> 20:,} MB (the limit is half of the memory, and "
                f"{_MAX_PACKING} times the packed size); unpack it first"
            )

    def _unpacked(self, packer: str) -> "Source":
        whole = io.BytesIO()
        with self.open() as packed, import_module(packer).open(packed) as file:
            while whole.write(file.read(1 << 24)):
                self.check_unpacked(whole.tell())
        return Source(whole.getvalue())
