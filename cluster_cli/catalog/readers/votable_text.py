"""The rows of a VOTable's TABLEDATA as columns, many times faster than an XML parser hands them over."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from html import escape
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cluster_cli.catalog.readers.arrow import from_numbers, text_array, to_numpy
from cluster_cli.catalog.readers.text_columns import declared, letters_of, parse_columns
from cluster_cli.catalog.readers.text_span import Span
from cluster_cli.catalog.readers.votable_fields import NUMBERS, UnusualRowsError, without_null_value
from cluster_cli.errors import ClusterError

_PIECE_SIZE = 1 << 22
_ROW_END = re.compile(rb"</TR\s*>")
_SPELLINGS = {"boolean": r"[tf01]|true|false", "float": r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)"}
_SPELLINGS["double"] = _SPELLINGS["float"]
_ENTITY = re.compile(r"&(?:#(\d+)|#x([\da-fA-F]+)|(amp|lt|gt|quot|apos));|&")
_NAMED = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}


def read_columns(rows: Span, encoding: str, names: Sequence[str], fields: Sequence[Any]) -> list[Any]:
    converters = {name: partial(_values, field) for name, field in zip(names, fields, strict=True)}
    return parse_columns(_pieces(rows), partial(_cells, encoding, len(fields)), converters)


def _pieces(rows: Span) -> Iterator[Span]:
    while end := _ROW_END.search(rows.raw, _PIECE_SIZE):
        yield Span(rows.source, rows.start, rows.start + end.end())
        rows = rows.after(rows.start + end.end())
    yield rows


def _cells(encoding: str, width: int, piece: Span) -> list[Any]:
    """Text holds no <, so cutting at each gives every tag with the text that follows it."""
    xml = str(piece.raw, encoding)
    if "\r" in xml:
        xml = xml.replace("\r\n", "\n").replace("\r", "\n")
    if "!" in xml:
        xml = re.sub(r"(?s)<!(?:--.*?--|\[CDATA\[(.*?)\]\])>", lambda hidden: escape(hidden[1] or ""), xml)
    xml = re.sub(r"<TD[^>]++>", "<TD>", xml) + "<TD>"  # The last stands for those that a short row lacks.
    tags = pc.split_pattern(text_array([xml.encode()]), "<").flatten()
    is_cell, is_row = (pc.starts_with(tags, name) for name in ("TD>", "TR"))
    n_known = sum(pc.starts_with(tags, name).true_count for name in ("/TD", "/TR")) + is_row.true_count
    if n_known + is_cell.true_count < len(tags) - 1:  # Such as a comment that the piece ends within.
        raise UnusualRowsError
    cells = pc.ascii_trim_whitespace(pc.binary_replace_slice(tags.filter(is_cell), 0, 3, ""))
    firsts = np.cumsum(to_numpy(is_cell))[to_numpy(is_row)]
    counts = np.diff(firsts, append=len(cells) - 1)
    if (counts > width).any():
        raise ClusterError(f"a row of the VOTable has {counts.max()} cells for its {width} fields")
    return [cells.take(from_numbers(np.where(n < counts, firsts + n, len(cells) - 1))) for n in range(width)]


def _values(field: Any, cells: Any) -> Any:
    """As for astropy, a misspelled float or boolean is blank, and a misspelled integer is an error."""
    if b"&" in letters_of(cells):
        cells = text_array(_ENTITY.sub(_character, cell).encode() for cell in cells.to_pylist())
    if field.datatype not in NUMBERS:
        return cells
    if spelling := _SPELLINGS.get(field.datatype):
        cells = pc.if_else(pc.match_substring_regex(cells, f"(?i)^({spelling})$"), cells, pa.NA)
    return without_null_value(declared(cells, NUMBERS[field.datatype]), field)


def _character(entity: re.Match[str]) -> str:
    if not entity.lastindex:
        raise UnusualRowsError
    decimal, hexadecimal, name = entity.groups()
    return _NAMED[name] if name else chr(int(decimal) if decimal else int(hexadecimal, 16))
