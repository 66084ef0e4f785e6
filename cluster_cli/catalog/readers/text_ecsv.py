"""The rows of a plain ECSV, such as a summary, through Arrow. astropy takes ten times the time and the memory."""

import re
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any

import pyarrow as pa
from pyarrow import csv

from cluster_cli.catalog.readers.arrow import TEXT, ArrowCatalog
from cluster_cli.catalog.readers.text_span import Span
from cluster_cli.catalog.readers.text_standards import read_standard
from cluster_cli.catalog.table import Catalog
from cluster_cli.kernels.threads import thread_map

_NOT_PLAIN = re.compile(r"subtype|delimiter|__serialized_columns__|datatype: (?!string|bool|u?int|float(32|64))")
_PLAIN_LETTERS = bytes(range(ord(" "), ord("~") + 1)).replace(b"#", b"") + b"\n"


def read_ecsv(text: Span) -> Catalog:
    """astropy reads the header, and the whole of any file that is less plain or is at fault."""
    header = [*takewhile(lambda row: row[0].lstrip()[:1] in ("#", ""), text.rows())]
    if header and not any(_NOT_PLAIN.search(line) for line, _ in header):
        with suppress(ValueError, StopIteration):
            _, first_row = next(text.after(header[-1][1]).rows())
            empty = read_standard(replace(text, stop=first_row), "ecsv")
            types = {h.name: TEXT if h.is_text else pa.from_numpy_dtype(h.dtype) for h in empty.headings}
            parts = thread_map(lambda piece: _parsed(piece.read(), types), [*text.after(first_row).pieces()])
            return ArrowCatalog("ecsv", empty.headings, pa.concat_tables(parts).columns, empty.meta)
    return read_standard(text, "ecsv")


def _parsed(rows: bytes, types: dict[str, Any]) -> Any:
    """The only quotes may be those of blanks."""
    is_quoted = b'"' in rows and rows.count(b'"') != 2 * (rows.count(b' ""') + rows.count(b'\n""'))
    if is_quoted or rows.translate(None, _PLAIN_LETTERS) or b"  " in rows or b" \n" in rows or b"\n " in rows:
        raise ValueError
    return csv.read_csv(
        pa.BufferReader(rows),
        csv.ReadOptions(column_names=[*types], use_threads=False, block_size=len(rows)),
        csv.ParseOptions(delimiter=" "),
        csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )
