"""Text tables: telling those that follow a standard, and reading the delimited ones that people save."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from cluster_cli.catalog.readers.arrow import ArrowCatalog
from cluster_cli.catalog.readers.text_columns import guessed, parse_columns
from cluster_cli.catalog.readers.text_layout import SKIPPED_LINE, Layout, find_layout
from cluster_cli.catalog.readers.text_rows import DelimitedRows, UnevenRowError, with_colons
from cluster_cli.catalog.readers.text_span import Span
from cluster_cli.catalog.source import Source
from cluster_cli.catalog.table import Catalog, Heading, numbered
from cluster_cli.errors import ClusterError

_TABLE_LINE = rb"#Table(?<=[\r\n]#Table)(?:\d+[\r\n]|\t)"  # How VizieR and SkyServer begin each table of a file.
_VIZIER_COLUMN = re.compile(r"#Column\t([^\t]*)\t[^\t]*\t(.*?)\s*(?:\[ucd=(.*)\])?\s*")
# How a file of each standard begins.
_STANDARDS = {
    "ecsv": r"\s*# %ECSV",
    "ipac": r"(\\.*\n| *\n)*\|.*\| *\n(\|[ -]*(?i:[cdilr]|char|int\w*|long|double|float|real|date)[ -]*\|| [^|\n]*\n)",
    "sextractor": r"#\s+1\s+[A-Za-z]\w*.*\n#\s+\d+\s+[A-Za-z]",
    "cds": r"(?s).{0,20000}\nByte-by-byte Description",
}
_TOTAL = rb'(?i)(?<=[\r\n])"?(?:(?:grand )?totals?|sum|mean|average|median):?"?[%b][^\r\n]*\s*'
_TAIL_SIZE = 1 << 16
_LATEX = r"\\begin\{(tabular|deluxetable)\*?\}\s*[{\[]"
_JSON = r'\s*(\{\s*["}]|\[\s*[{\[\]])'


def read_tables(source: Source) -> list[Catalog]:
    text = Span.of(source)
    beginning = text.beginning
    if re.match(r"(?i)\s*(<!DOCTYPE html|<html)", beginning):
        raise ClusterError("a web page, not a catalog; save the table as FITS, VOTable or CSV")
    if re.match(_JSON, beginning):
        from cluster_cli.catalog.readers.text_json import read_json

        return [read_json(text.read())]
    if format := next((format for format, start in _STANDARDS.items() if re.match(start, beginning)), None):
        from cluster_cli.catalog.readers.text_ecsv import read_ecsv
        from cluster_cli.catalog.readers.text_standards import read_standard

        return [read_ecsv(text) if format == "ecsv" else read_standard(text, format)]
    if re.search(_LATEX, beginning):
        from cluster_cli.catalog.readers.text_standards import latex_as_csv

        tables = _read_parts([Span.of(Source(table)) for table in latex_as_csv(text)])
        for table in tables:
            table.format = "latex"
        return tables
    return _read_parts(text.split_before(_TABLE_LINE))


def _read_parts(parts: list[Span]) -> list[Catalog]:
    return numbered([_read_delimited(part, layout) for part in parts if (layout := find_layout(part.rows()))])


def _read_delimited(text: Span, layout: Layout) -> Catalog:
    try:
        return DelimitedCatalog(text, layout, needs_colons=False)
    except UnevenRowError:
        if layout.separator != " " or with_colons(text.beginning) == text.beginning:
            raise
    layout = find_layout((with_colons(line), end) for line, end in text.rows()) or layout
    return DelimitedCatalog(text, layout, needs_colons=True)


def _without_totals(rows: Span, separator: str) -> Span:
    """A spreadsheet's last rows may sum up the others. Such a word among the others shows that it is a name."""
    tail, total = rows.after(rows.stop - _TAIL_SIZE), _TOTAL % separator.encode()
    totals = list(re.finditer(total, tail.raw))
    if not totals or sum(len(row[0]) for row in totals) < len(tail.raw) - totals[0].start():
        return rows
    return replace(rows, stop=tail.start + totals[0].start())


class DelimitedCatalog(ArrowCatalog):
    def __init__(self, text: Span, layout: Layout, needs_colons: bool) -> None:
        skipped = f"{SKIPPED_LINE}|{re.escape(layout.header_line)}"
        self._rows = rows = DelimitedRows(
            layout.separator, len(layout.names), skipped, needs_colons, layout.has_single_quotes
        )
        body = _without_totals(text.after(layout.data_start), layout.separator)
        self._pieces = list(body.pieces(rows.width))
        parsed = parse_columns(self._pieces, rows.cells, partial(guessed, decimal=layout.decimal))
        described = {m[1]: m for line in layout.comments if (m := _VIZIER_COLUMN.fullmatch(f"#{line}"))}
        headings, columns = [], []
        for name, unit, is_named, column in zip(layout.names, layout.units, layout.named, parsed, strict=True):
            heading = Heading(name, np.dtype(str), unit=unit)
            if about := described.get(name):
                heading = replace(heading, description=about[2], ucd=about[3] or "")
            if is_named or column.null_count < len(column):  # Not what a separator at the line's end leaves.
                headings.append(heading)
                columns.append(column)
        comments = [line for line in layout.comments if line and not line.startswith("Column\t")]
        is_csv = layout.separator in ",;" and not described
        meta = {"comments": comments} if comments else {}
        super().__init__("csv" if is_csv else "text", headings, columns, meta, rows.notes)
        if body.stop < text.stop:
            self.notes += ("skipped the totals or averages below the last row",)
        self.title = next((line[6:].strip(":") for line in comments if line.startswith("Table\t")), "")
        is_plain = (layout.separator, layout.decimal, len(columns)) == (",", ".", len(parsed))
        self._is_plain_csv = is_plain and not rows.has_line_breaks

    def csv_lines(self) -> Iterator[str]:
        return chain.from_iterable(map(self._rows.lines, self._pieces if self._is_plain_csv else ()))
