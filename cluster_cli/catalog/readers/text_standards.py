"""Text tables whose header follows a standard: ECSV, IPAC, SExtractor, and the tables of CDS and the journals."""

import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise, takewhile
from typing import Any

import numpy as np
import pyarrow as pa

from cluster_cli.catalog.readers.arrow import TEXT, ArrowCatalog
from cluster_cli.catalog.readers.astropy_table import from_astropy
from cluster_cli.catalog.readers.text_columns import Converter, declared, guessed, parse_columns
from cluster_cli.catalog.readers.text_layout import split_line
from cluster_cli.catalog.readers.text_rows import DelimitedRows, fixed_width_cells
from cluster_cli.catalog.readers.text_span import Span
from cluster_cli.catalog.readers.yaml_header import described_heading, parse_header
from cluster_cli.catalog.table import Catalog
from cluster_cli.errors import ClusterError

_COMMENT = r"[ \t]*(?:#.*)?"
_LONGEST_LINE = 1 << 30
_IPAC_HEADER = r"[ \t]*(?:[|\\].*)?"
_ECSV_TYPES = {name: pa.type_for_alias(name) for name in ("bool", "float32", "float64")} | {"string": TEXT}
_ECSV_TYPES |= {(name := f"{u}int{bits}"): pa.type_for_alias(name) for u in ("", "u") for bits in (8, 16, 32, 64)}


def _read_ecsv(text: Span) -> Catalog:
    comments, text = _leading(text, _COMMENT)
    header = parse_header("\n".join(re.findall(r"(?m)^[ \t]*#(?!#| %ECSV) ?(.*)", "\n".join(comments))))
    entries, separator = header["datatype"], header.get("delimiter", " ")
    if any("subtype" in e or e["datatype"] not in _ECSV_TYPES or str(e["name"]).endswith(".mask") for e in entries):
        return from_astropy(_astropy_read("ecsv", Span.of(text.source).read().decode())[0], "ecsv")
    headings = [described_heading(entry, np.dtype(str)) for entry in entries]
    names, rows_start = next(text.rows(), ("", 0))
    if " ".join(split_line(names, separator)).split() != " ".join(h.name for h in headings).split():
        raise ClusterError(f"the names above the rows are not those of the ECSV header: {names[:50]!r}")
    converters = {str(entry["name"]): partial(declared, kind=_ECSV_TYPES[entry["datatype"]]) for entry in entries}
    rows = DelimitedRows(separator, len(entries), _COMMENT, only_spaces=True)
    columns = parse_columns(text.after(rows_start).pieces(rows.width), rows.cells, converters)
    return ArrowCatalog("ecsv", headings, columns, header.get("meta") or {}, rows.notes)


def _read_sextractor(text: Span) -> Catalog:
    header, text = _leading(text, _COMMENT)
    model, _ = _model("sextractor", header, text)
    rows = DelimitedRows(" ", len(model.names), _COMMENT)
    columns = parse_columns(text.pieces(rows.width), rows.cells, dict.fromkeys(model.names, guessed))
    return ArrowCatalog(model.format, model.headings, columns, model.meta, rows.notes)


def _read_ipac(text: Span) -> Catalog:
    return _read_fixed_width("ipac", *_leading(text, _IPAC_HEADER), _IPAC_HEADER)


def _read_cds(text: Span) -> Catalog:
    """The rows follow the last rule."""
    last = text.split_before(rb"[-=](?<=[\r\n].)[-=]{5,}+ *(?![^\r\n])")[-1]
    rule, rows_start = next(last.lines())
    header = [line for line, _ in Span(text.source, text.start, last.start).lines()]
    return _read_fixed_width("cds", [*header, rule], text.after(rows_start), r"[ \t]*")


def _read_fixed_width(format: str, header: list[str], text: Span, skipped: str) -> Catalog:
    model, described = _model(format, header, text)
    extents = [(column.start, column.end) for column in described]
    if format == "ipac":  # A value that is too long for its column runs under the bar before it, or past the last.
        extents = list(pairwise([*(start - 1 for start, _ in extents), _LONGEST_LINE]))
    cells = partial(fixed_width_cells, extents, skipped)
    converters = dict(zip(model.names, map(_converter, described), strict=True))
    columns = parse_columns(text.pieces(len(described)), cells, converters)
    return ArrowCatalog(format, model.headings, columns, model.meta)


def _converter(column: Any) -> Converter:
    from astropy.io.ascii import FloatType, IntType, StrType

    kind = {IntType: pa.int64(), FloatType: pa.float64(), StrType: TEXT}[column.type]
    return partial(declared, kind=kind, nulls=tuple(column.fill_values)) if hasattr(column, "raw_type") else guessed


def _leading(text: Span, pattern: str) -> tuple[list[str], Span]:
    """The first lines, as long as they match, and the rest."""
    lines = list(takewhile(lambda line: re.fullmatch(pattern, line[0]), text.lines()))
    return [line for line, _ in lines], text.after(lines[-1][1])


def _model(format: str, header: list[str], text: Span) -> tuple[Catalog, list[Any]]:
    """The table that astropy makes of the header and the first row, and its description of each column."""
    first_row = next((line for line, _ in text.lines() if line.strip()), "")
    table, described = _astropy_read(format, "\n".join(filter(None, [*header, first_row])))
    return from_astropy(table, format), described


def _astropy_read(format: str, text: str) -> tuple[Any, list[Any]]:
    from astropy.io.ascii import Cds, Ecsv, Ipac, SExtractor, get_reader

    readers = {"cds": Cds, "ecsv": Ecsv, "ipac": Ipac, "sextractor": SExtractor}
    reader = get_reader(readers[format], fill_values=[("", "0")])  # An empty cell is a null.
    return reader.read(text.split("\n")), reader.header.cols


# How a file of each standard begins.
READERS: dict[str, Callable[[Span], Catalog]] = {
    r"\s*# %ECSV": _read_ecsv,
    r"(\\.*\n| *\n)*+\|.*\| *\n"
    r"(\|[ -]*(?i:[cdilr]|char|int\w*|long|double|float|real|date)[ -]*\|| [^|\n]*\n)": _read_ipac,
    r"#\s+1\s+[A-Za-z]\w*.*\n#\s+\d+\s+[A-Za-z]": _read_sextractor,
    r"(?s).{0,20000}\nByte-by-byte Description": _read_cds,
}
