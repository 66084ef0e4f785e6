"""Cutting the lines of a text table into cells, which come out as an Arrow array of trimmed text for each column."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from cluster_cli.catalog.readers.arrow import TEXT, from_numbers, text_array
from cluster_cli.catalog.readers.text_layout import COMMENT, split_line, with_double_quotes
from cluster_cli.catalog.readers.text_span import Span, count_of
from cluster_cli.errors import ClusterError

# 12 30 49.4 +12 23 28, under a header that has two names for it.
_SPACED_POSITION = re.compile(r"(?<!\S)([012]?\d) +([0-5]?\d) +([\d.]+)[ \t]+([-+]?\d\d?) +([0-5]?\d) +([\d.]+)(?!\S)")
_REST_OF_QUOTE = r'[^"]*(?:""[^"]*)*"(?!")'
_QUOTE_AFTER_SPACE = re.compile(rf'("(?<=\s"){_REST_OF_QUOTE})'.encode())
_COMMENTED_ROW = re.compile(rf"\n{COMMENT}(?!Table|INFO|END)\S".encode())
_SOLID = bytes.maketrans(b' \t\n"', b"____")


class UnevenRowError(ClusterError):
    pass


def with_colons(text: str) -> str:
    """Makes one cell of each sexagesimal angle that is written with spaces."""
    return _SPACED_POSITION.sub(r"\1:\2:\3 \4:\5:\6", text)


def commented_note(count: int) -> tuple[str, ...]:
    return (f"skipped {count:,} of the lines among the rows, for starting with #",) if count else ()


@dataclass
class DelimitedRows:
    separator: str  # A space stands for any run of white space.
    width: int
    skipped: str  # The pattern of a line that is no row.
    needs_colons: bool = False
    has_single_quotes: bool = False
    # What `cells` has met so far.
    n_commented: dict[int, int] = field(default_factory=dict)  # By the start of the piece.
    has_line_breaks: bool = False

    @property
    def notes(self) -> tuple[str, ...]:
        return commented_note(sum(self.n_commented.values()))

    def lines(self, piece: Span) -> list[str]:
        return self._rows(piece.read()).decode().split("\n")[1:-1]

    def cells(self, piece: Span) -> list[Any]:
        text = piece.read()
        self.n_commented[piece.start] = len(_COMMENTED_ROW.findall(text)) if b"#" in text else 0
        if (rows := self._rows(text)).isspace():
            return [text_array([])] * self.width
        columns = _spaced(rows, self.width) if self.separator == " " else _separated(rows, self.width, self.separator)
        if not columns:
            raise UnevenRowError(self._fault(piece))
        if count_of("\n", rows) > len(columns[0]) + 1:
            self.has_line_breaks = True
            self._refuse_dittos(columns, piece)
        return _trimmed(columns, rows)

    def _refuse_dittos(self, columns: list[Any], piece: Span) -> None:
        """Two quotes that each stand alone, with a row's worth of cells between them, would make one row of two."""
        edge = r"\s" if self.separator == " " else rf"[\n{self.separator}]"
        for column in columns:
            for cell in column.filter(pc.match_substring_regex(column, rf"(?s)^ *{edge}.*{edge} *$")).to_pylist():
                if "\n" in cell and len(re.findall(edge, cell)) >= self.width:
                    text = piece.read().decode()
                    number = piece.first_line_number + text.count("\n", 1, text.find('"' + cell.split("\n")[0] + "\n"))
                    raise ClusterError(f'line {number} has a lone ", perhaps a ditto mark; write out the value')

    def _rows(self, text: bytes) -> bytes:
        """Without the other lines, and without the padding that would hide a quote."""
        if self.has_single_quotes:
            text = with_double_quotes(text.decode(), self.separator).encode()
        if _may_have_line(text, self.skipped) or (self.separator != " " and b'"' in text and b' "' in text):
            quoted_or_skipped = rf'{self._cell_start}("{_REST_OF_QUOTE})|\n(?:{self.skipped})(?=\n)'
            text = re.sub(quoted_or_skipped.encode(), rb"\1", text)
        return with_colons(text.decode()).encode() if self.needs_colons else text

    @property
    def _cell_start(self) -> str:
        return r"(?<=\s)" if self.separator == " " else rf"(?<=[\n{self.separator}]) *"

    def _fault(self, piece: Span) -> str:
        """What is wrong with the first row that does not fit."""
        text = piece.read().decode()
        if self.has_single_quotes:
            text = with_double_quotes(text, self.separator)
        step = rf'{self._cell_start}(?:"{_REST_OF_QUOTE}|(?P<open>"))|.'
        for row in re.finditer(rf"\n(?:(?:{self.skipped})(?=\n)|(?P<cells>(?:{step})+))", text):
            line = (row["cells"] or "").replace("\n", " ")
            count = len(split_line(with_colons(line) if self.needs_colons else line, self.separator))
            if row["open"] or (line and count != self.width):
                number = piece.first_line_number + text.count("\n", 0, row.start())
                if row["open"]:
                    return f"a quote opened in line {number} is never closed"
                hint = "; put quotes round cells that hold spaces" * (self.separator == " " and count > self.width)
                return f"line {number} has {count} cells where the table has {self.width}: {line[:50]!r}{hint}"
        return "the rows differ in their number of cells; look for an unclosed quote"


def _separated(rows: bytes, width: int, separator: str) -> list[Any]:
    """No columns, where a row has another width or a quote is left open."""
    names = list(map(str, range(width)))
    try:
        table = csv.read_csv(
            pa.BufferReader(rows),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(rows)),
            csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, TEXT)),
        )
    except pa.ArrowInvalid:
        return []
    # Arrow takes whatever follows an unclosed quote for the last cell.
    is_open = table[-1][-1].as_py().endswith("\n") and not rows.endswith(b'\n"\n')
    return [] if is_open else [column.combine_chunks() for column in table.columns]


def _spaced(rows: bytes, width: int) -> list[Any]:
    """As `_separated`, for runs of white space, which Arrow's reader does not take."""
    parts = _QUOTE_AFTER_SPACE.split(rows) if b'"' in rows else [rows]
    if quoted := parts[1::2]:
        parts[1::2] = b"\0".join(quoted).translate(_SOLID).split(b"\0")
    codes = np.frombuffer(b"".join(parts), np.uint8)
    is_white = codes <= ord(" ")
    starts = np.flatnonzero(is_white[:-1] > is_white[1:]) + 1
    counts = np.diff(np.searchsorted(starts, np.flatnonzero(codes == ord("\n"))))
    if (counts != width).any() or (codes[starts] == ord('"')).any():
        return []
    ends = pa.py_buffer(np.append(starts, len(rows)).astype(np.int64, copy=False))
    cells = pa.Array.from_buffers(TEXT, len(starts), [None, ends, pa.py_buffer(rows)])  # Each with the space after it.
    columns = [cells.take(from_numbers(np.arange(index, len(cells), width))) for index in range(width)]
    return list(map(_unquoted, columns)) if quoted else columns


def _unquoted(cells: Any) -> Any:
    if not (is_quoted := pc.starts_with(cells, '"')).true_count:
        return cells
    inner = pc.utf8_slice_codeunits(pc.ascii_rtrim_whitespace(cells), 1, -1)
    return pc.if_else(is_quoted, pc.replace_substring(inner, '""', '"'), cells)


def _may_have_line(text: bytes, pattern: str) -> bool:
    """Arrow's regular expressions search ten times as fast as Python's, but cannot look ahead."""
    return bool(pc.match_substring_regex(text_array([text]), rf"\n(?:{pattern.replace(COMMENT, '#')})\n").true_count)


def _trimmed(columns: list[Any], text: bytes) -> list[Any]:
    return list(map(pc.ascii_trim_whitespace if text.isascii() else pc.utf8_trim_whitespace, columns))
