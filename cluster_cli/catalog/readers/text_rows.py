"""Cutting the lines of a text table into cells, which come out as an Arrow array of trimmed text for each column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from cluster_cli.catalog.readers.arrow import TEXT, text_array
from cluster_cli.catalog.readers.text_layout import COMMENT, split_line
from cluster_cli.catalog.readers.text_span import Span
from cluster_cli.errors import ClusterError

# 12 30 49.4 +12 23 28, under a header that has two names for it.
_SPACED_POSITION = re.compile(r"(?<!\S)([012]?\d) +([0-5]?\d) +([\d.]+)[ \t]+([-+]?\d\d?) +([0-5]?\d) +([\d.]+)(?!\S)")
_REST_OF_QUOTE = r'[^"]*+(?:""[^"]*+)*+"'
_QUOTE_AFTER_SPACE = re.compile(rf'("(?<=\s"){_REST_OF_QUOTE})'.encode())
_COMMENTED_ROW = re.compile(rf"\n{COMMENT}(?!Table|INFO|END)\S".encode())


class UnevenRowError(ClusterError):
    pass


def with_colons(text: str) -> str:
    """Makes one cell of each sexagesimal angle that is written with spaces."""
    return _SPACED_POSITION.sub(r"\1:\2:\3 \4:\5:\6", text)


@dataclass
class DelimitedRows:
    separator: str  # A space stands for any run of white space.
    width: int
    skipped: str  # The pattern of a line that is no row.
    needs_colons: bool = False
    # What `cells` has met so far.
    n_commented: dict[int, int] = field(default_factory=dict)  # By the start of the piece.
    has_line_breaks: bool = False

    def lines(self, piece: Span) -> list[str]:
        return self._rows(piece.read()).decode().split("\n")[1:-1]

    def cells(self, piece: Span) -> list[Any]:
        text = piece.read()
        self.n_commented[piece.start] = len(_COMMENTED_ROW.findall(text)) if b"#" in text else 0
        if (rows := self._rows(text)).isspace():
            return [text_array([])] * self.width
        names = list(map(str, range(self.width)))
        try:
            table = csv.read_csv(
                pa.BufferReader(rows),
                csv.ReadOptions(column_names=names, use_threads=False, block_size=len(rows)),
                csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, TEXT)),
            )
        except pa.ArrowInvalid:
            raise UnevenRowError(self._fault(piece)) from None
        if b'"' in rows:
            # Arrow takes whatever follows an unclosed quote for the last cell.
            if table[-1][-1].as_py().endswith("\n") and not rows.endswith(b'\n"\n'):
                raise ClusterError(self._fault(piece))
            self.has_line_breaks |= rows.count(b"\n") > table.num_rows + 1
        return [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]

    def _rows(self, text: bytes) -> bytes:
        """Without the other lines, and without the padding that would hide a quote or make empty cells."""
        is_spaced = self.separator == " "
        skipped = rf"\n(?:{self.skipped})(?=\n)"
        if re.search(skipped.encode(), text) or (not is_spaced and b'"' in text and b' "' in text):
            text = re.sub(rf'{self._cell_start}("{_REST_OF_QUOTE})|{skipped}'.encode(), rb"\1", text)
        if self.needs_colons:
            text = with_colons(text.decode()).encode()
        return _single_spaced(text) if is_spaced else text

    def _fault(self, piece: Span) -> str:
        """What is wrong with the first row that does not fit."""
        text, first = piece.read().decode(), piece.first_line_number
        letter = rf'{self._cell_start}(?:"{_REST_OF_QUOTE}|(?P<open>"))|.'
        for row in re.finditer(rf"\n(?:(?:{self.skipped})(?=\n)|(?P<cells>(?:{letter})+))", text):
            line = (row["cells"] or "").replace("\n", " ")
            count = len(split_line(with_colons(line) if self.needs_colons else line, self.separator))
            if row["open"] or (line and count != self.width):
                number = first + text.count("\n", 0, row.start())
                if row["open"]:
                    return f"a quote opened in line {number} is never closed"
                hint = "; put quotes round cells that hold spaces" * (self.separator == " " and count > self.width)
                return f"line {number} has {count} cells where the table has {self.width}: {line[:50]!r}{hint}"
        return "the rows differ in their number of cells; look for an unclosed quote"

    @property
    def _cell_start(self) -> str:
        return r"(?<=\s) *+" if self.separator == " " else rf"(?<=[\n{self.separator}]) *+"


def _single_spaced(text: bytes) -> bytes:
    """One space between cells, and none at the ends of lines. Quoted cells stay as they are."""
    parts = _QUOTE_AFTER_SPACE.split(text) if b'"' in text else [text]
    codes = np.frombuffer(b"\0".join(parts[::2]).replace(b"\t", b" "), np.uint8)
    is_space = codes == ord(" ")
    is_needed = np.append(True, ~(is_space[1:] & (is_space | (codes == ord("\n")))[:-1]))
    parts[::2] = codes[is_needed].tobytes().replace(b" \n", b"\n").split(b"\0")
    return b"".join(parts)


def fixed_width_cells(extents: Sequence[tuple[int, int]], skipped: str, piece: Span) -> list[Any]:
    """`extents` are the first character of each column, from 0, and the one after its last."""
    text = re.sub(rf"\n(?:{skipped})(?=\n)".encode(), b"", piece.read())
    lines = pc.split_pattern(text_array([text]), "\n").flatten()[1:-1]
    if text.isascii():  # Finding a byte takes one step; finding a character, one for each before it.
        columns = (pc.binary_slice(lines.view(pa.large_binary()), *extent).view(TEXT) for extent in extents)
    else:
        columns = (pc.utf8_slice_codeunits(lines, *extent) for extent in extents)
    return list(map(pc.utf8_trim_whitespace, columns))
