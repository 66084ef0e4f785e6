"""A stretch of a text file, read a line or a piece at a time so that the whole is never held."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import charset_normalizer
import numpy as np

from cluster_cli.catalog.source import Source
from cluster_cli.errors import ClusterError

_PIECE_SIZE = 1 << 22
_HEADER_SIZE = 1 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # A few accents among numbers cannot tell more apart.
_NOT_TEXT = "neither a known catalog format nor text in one encoding; if it is text, save it as UTF-8"
_LINE = re.compile(rb"(?!\Z)([^\r\n]*)(?:\r\n?|\n|\Z)")
_QUOTED_CELL = rb'(?<![^\s,;|])"(?:[^"]|""){0,4096}"(?![^\s,;|])'
_ROW = re.compile(rb'(?!\Z)([ \t]*#[^\r\n]*|(?:[^"\r\n]+|%b|")*)(?:\r\n?|\n|\Z)' % _QUOTED_CELL)
_CLOSING_LINE = re.compile(rb'[^"]*"[^"\r\n]*(?:"[^"]*"[^"\r\n]*)*(?:\r\n?|\n)')


@dataclass(frozen=True)
class Span:
    """Whole lines, from one byte of the source to another."""

    source: Source
    start: int
    stop: int

    @classmethod
    def of(cls, source: Source) -> "Span":
        """All of it, in UTF-8."""
        if (encoding := encoding_of(source.head())) != "utf_8":
            source = Source(source.head().decode(encoding).encode())
        return cls(source, 3 * (source.head(3) == "\N{BYTE ORDER MARK}".encode()), source.size)

    @property
    def raw(self) -> memoryview:
        return self.source.view(self.start, self.stop - self.start).data

    @property
    def beginning(self) -> str:
        """Enough to hold any header."""
        return re.sub(r"\r\n?", "\n", str(self.raw[:_HEADER_SIZE], "utf-8", "replace")) + "\n"

    def after(self, place: int) -> "Span":
        return replace(self, start=max(self.start, place))

    def read(self) -> bytes:
        """With a newline before the first line and after each, whatever the file ends its lines in."""
        text = b"".join([b"\n", raw := self.raw, b"" if bytes(raw[-1:]) in (b"", b"\n", b"\r") else b"\n"])
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return _checked(text)

    def lines(self) -> Iterator[tuple[str, int]]:
        """Each with the place where the next begins."""
        return ((_checked(line[1]).decode(), self.start + line.end()) for line in _LINE.finditer(self.raw))

    def rows(self) -> Iterator[tuple[str, int]]:
        """As `lines`, but a quoted cell may hold line breaks."""
        for row in _ROW.finditer(self.raw):
            yield re.sub(r"\r\n?", "\n", _checked(row[1]).decode()), self.start + row.end()

    def pieces(self, width: int = 0) -> Iterator["Span"]:
        """One or more runs of lines, cut outside quotes. Each column has an overhead, so wide ones are longer."""
        rest = self
        while line := _LINE.match(raw := rest.raw, _PIECE_SIZE * min(1 + width // 64, 8)):
            size = line.end()
            if count_of('"', raw[:size]) % 2 and (closing := _CLOSING_LINE.match(raw, size, size + _PIECE_SIZE)):
                size = closing.end()
            yield replace(rest, stop=rest.start + size)
            rest = rest.after(rest.start + size)
        yield rest

    def split_before(self, mark: bytes) -> list["Span"]:
        """Cut wherever this pattern is found. It may look behind for the end of a line."""
        pieces = (replace(piece, start=max(self.start, piece.start - 1)) for piece in self.pieces())
        cuts = [piece.start + found.start() for piece in pieces for found in re.finditer(mark, piece.raw)]
        return [Span(self.source, *ends) for ends in pairwise([self.start, *cuts, self.stop])]

    @property
    def first_line_number(self) -> int:
        return 1 + sum(count_of("\n", piece.read()) - 1 for piece in Span(self.source, 0, self.start).pieces())


def count_of(letter: str, text: bytes | memoryview) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(letter)))  # Far quicker than bytes.count.


def encoding_of(text: bytes) -> str:
    """The first that decodes it all. With no chunk to judge as prose, a table's UTF-8 cannot lose to Windows-1252."""
    found = charset_normalizer.from_bytes(
        text, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if found is None:
        raise ClusterError(_NOT_TEXT)
    return found.encoding


def _checked(text: bytes) -> bytes:
    if b"\0" in text or not (text.isascii() or text.decode(errors="ignore").encode() == text):
        raise ClusterError(_NOT_TEXT)
    return text
