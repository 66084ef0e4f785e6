"""Text tables: telling those that follow a standard, and reading the delimited ones that people save."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from cluster_cli.catalog.readers import text_standards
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


def read_tables(source: Source) -> list[Catalog]:
    text = Span.of(source)
    beginning = text.beginning
    if re.match(r"(?i)\s*(<!DOCTYPE html|<html|[{\[]\s*[\"{\[])", beginning):
        raise ClusterError("a web page or JSON, not a catalog; save the table as FITS, VOTable or CSV")
    for pattern, read in text_standards.READERS.items():
        if re.match(pattern, beginning):
            return [read(text)]
    parts = text.split_before(_TABLE_LINE)
    return numbered([_read_delimited(part, layout) for part in parts if (layout := find_layout(part.rows()))])


def _read_delimited(text: Span, layout: Layout) -> Catalog:
    try:
        return DelimitedCatalog(text, layout, needs_colons=False)
    except UnevenRowError:
        if layout.separator != " " or with_colons(text.beginning) == text.beginning:
            raise
    layout = find_layout((with_colons(line), end) for line, end in text.rows()) or layout
    return DelimitedCatalog(text, layout, needs_colons=True)


class DelimitedCatalog(ArrowCatalog):
    def __init__(self, text: Span, layout: Layout, needs_colons: bool) -> None:
        skipped = f"{SKIPPED_LINE}|{re.escape(layout.header_line)}"
        self._rows = rows = DelimitedRows(layout.separator, len(layout.names), skipped, needs_colons)
        self._pieces = list(text.after(layout.data_start).pieces(rows.width))
        converters = dict.fromkeys(layout.names, partial(guessed, decimal=layout.decimal))
        parsed = parse_columns(self._pieces, rows.cells, converters)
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
        self.title = next((line[6:].strip(":") for line in comments if line.startswith("Table\t")), "")
        is_plain = (layout.separator, layout.decimal, len(columns)) == (",", ".", len(parsed))
        self._is_plain_csv = is_plain and not rows.has_line_breaks

    def csv_lines(self) -> Iterator[str]:
        return chain.from_iterable(map(self._rows.lines, self._pieces if self._is_plain_csv else ()))
