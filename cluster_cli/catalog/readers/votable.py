"""VOTables, in any of their encodings."""

import io
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from astropy.io import votable

from cluster_cli.catalog.readers import votable_binary, votable_text
from cluster_cli.catalog.readers.arrow import ArrowCatalog
from cluster_cli.catalog.readers.astropy_table import from_astropy
from cluster_cli.catalog.readers.text_span import Span
from cluster_cli.catalog.readers.votable_fields import UnusualRowsError, is_scalar
from cluster_cli.catalog.source import Source
from cluster_cli.catalog.table import Catalog, numbered
from cluster_cli.errors import ClusterError

_ROW_COUNT = re.compile(rb"\snrows\s*=\s*[\"'](\d+)[\"']")
_EMPTY_NULL = re.compile(rb"""(<VALUES\b[^>]*)\snull\s*=\s*["']\s*["']""")  # astropy would take it for 0.
_AROUND_ROWS = rb"</?(?:TABLEDATA|STREAM)\b"
_ROWS_TAG = re.compile(rb"<TABLEDATA\s*>|<STREAM\s+encoding\s*=\s*.base64.\s*>")


def read_tables(source: Source) -> list[Catalog]:
    """astropy reads the document, but for the rows of the usual large one: a single table of scalars."""
    before, *rest = Span(source, 0, source.size).split_before(_AROUND_ROWS)
    if len(rest) == 2 and (tag := _ROWS_TAG.match(rest[0].raw)) and not re.search(rb"<FITS\b", before.raw):
        rows, outline = rest[0].after(rest[0].start + tag.end()), b"".join([before.raw, tag[0], rest[1].raw])
        elements = _elements(outline, source)
        if len(elements) == 1 and elements[0].fields and all(map(is_scalar, elements[0].fields)):
            with suppress(UnusualRowsError):
                return [_filled(_catalog(elements[0], outline), elements[0].fields, rows)]
    xml = source.head()
    return numbered([_catalog(element, xml) for element in _elements(xml, source)])


def _elements(xml: bytes, source: Source) -> list[Any]:
    if re.search(rb"STREAM\b[^>]*\shref\s*=", xml):
        raise ClusterError("the VOTable only links to its rows; save it with the data inside")
    if any(int(count) > source.size for count in _ROW_COUNT.findall(xml)):
        raise ClusterError("truncated: the VOTable claims more rows (nrows) than it has bytes")
    if len(xml) < source.size:  # astropy would make room for the rows that are left out.
        xml = _ROW_COUNT.sub(b"", xml)
    return list(votable.parse(io.BytesIO(_EMPTY_NULL.sub(rb"\1", xml)), verify="ignore", invalid="mask").iter_tables())


def _catalog(element: Any, xml: bytes) -> Catalog:
    table = element.to_table(use_names_over_ids=True)
    table.meta.pop("ID", None)
    table.meta |= {item.name: item.value for item in (*element.params, *element.infos) if item.name}
    catalog = from_astropy(table, "votable")
    catalog.title = table.meta.pop("name", None) or ""
    # astropy derives display formats from widths; they are not the file's own.
    catalog.headings = [replace(heading, extras={}) for heading in catalog.headings]
    catalog.votable = xml
    return catalog


def _filled(empty: Catalog, fields: list[Any], rows: Span) -> Catalog:
    if binary := re.search(rb"<BINARY(2?)\s*>\s*<STREAM", empty.votable):
        columns = votable_binary.read_columns(rows, fields, has_flags=bool(binary[1]))
    else:
        declaration = re.match(rb"[^>]*encoding\s*=\s*[\"']([\w.-]+)", empty.votable)
        encoding = declaration[1].decode() if declaration else "utf-8"
        columns = votable_text.read_columns(rows, encoding, empty.names, fields)
    catalog = ArrowCatalog(empty.format, empty.headings, columns, empty.meta)
    catalog.title, catalog.votable = empty.title, empty.votable
    return catalog
