"""VOTable with its rows as TABLEDATA, streamed, since astropy's writer holds the whole table."""

import re
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from cluster_cli.catalog.table import RECORD_KEY, Catalog, Heading, Labelled
from cluster_cli.catalog.writers import votable_xml
from cluster_cli.catalog.writers.values import cells, filled, has_nulls, joined_rows, nested_obstacle, short_pieces
from cluster_cli.catalog.writers.votable_xml import encoded, escaped

_SPELLINGS = {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}
_EARLIER_RECORD = re.compile(rb'<PARAM name="%b" [^>]*/>\n' % RECORD_KEY.encode())


def obstacle(catalog: Catalog, index: int) -> str:
    heading = catalog.headings[index]
    if heading.dtype.kind == "c":
        return "complex numbers"
    if heading.is_text and not heading.is_scalar:
        return "arrays of text"
    if 0 in heading.shape:
        return "vectors of no length"
    if heading.dtype.kind in "iu" and heading.extras.get("null") is None and _has_blank_items(catalog, index):
        return "blank integers in vectors"
    if (
        heading.is_scalar
        and heading.dtype.str[1:] == "u8"
        and any(filled(p, 0).max() >> 63 for p in catalog.scan(index))
    ):
        return "integers of 2^63 and above"
    return nested_obstacle(heading)


def _has_blank_items(catalog: Catalog, index: int) -> bool:
    return not catalog.headings[index].is_scalar and has_nulls(catalog, index)


def write(table: Labelled, file: BinaryIO) -> None:
    head, tail = _kept_document(table) or _new_document(table)
    file.write(head + b"<DATA><TABLEDATA>\n")
    for start, stop in short_pieces(table):
        columns = [_cells(h, table.stored(index, start, stop)) for index, h in enumerate(table.headings)]
        file.write(encoded([joined_rows(columns, "<TR><TD>", "</TD><TD>", "</TD></TR>\n")[:-1]]))
    file.write(b"</TABLEDATA></DATA>" + tail)


def _kept_document(table: Labelled) -> tuple[bytes, bytes] | None:
    """An input VOTable keeps its coordinate systems, groups, links and other tables."""
    record = [votable_xml.parameter(RECORD_KEY, table.meta[RECORD_KEY])] if table.record else []
    document = _EARLIER_RECORD.sub(b"", table.base.votable) if record else table.base.votable
    return votable_xml.around_data(document, table.base.number, _fields(table.added) + record)


def _new_document(table: Catalog) -> tuple[bytes, bytes]:
    name = f' name="{escaped(table.title)}"' if table.title else ""
    head = [
        '<?xml version="1.0" encoding="utf-8"?>',
        '<VOTABLE version="1.4" xmlns="http://www.ivoa.net/xml/VOTable/v1.3">',
        "<RESOURCE>",
        *dict.fromkeys(filter(None, map(votable_xml.coordinate_system, table.headings))),
        f'<TABLE{name} nrows="{table.n_rows}">',
        *(votable_xml.parameter(str(k), value) for k, value in table.meta.items() if k != "__serialized_columns__"),
        *_fields(table),
    ]
    return encoded(head), b"\n</TABLE>\n</RESOURCE>\n</VOTABLE>\n"


def _fields(table: Catalog) -> list[str]:
    return [votable_xml.field(heading, _is_unicode(table, index)) for index, heading in enumerate(table.headings)]


def _is_unicode(table: Catalog, index: int) -> bool:
    return table.headings[index].is_text and not all("".join(cells(piece)).isascii() for piece in table.scan(index))


def _cells(heading: Heading, values: NDArray[Any]) -> list[str]:
    if not heading.is_scalar:
        blank = {"f": "NaN", "b": "?"}.get(heading.dtype.kind, str(heading.extras.get("null")))
        return [" ".join(item or blank for item in _flat_cells(cell.ravel())) for cell in values]
    return list(map(escaped, cells(values))) if heading.is_text else _flat_cells(values)


def _flat_cells(values: NDArray[Any]) -> list[str]:
    text = cells(values.astype(np.uint8) if values.dtype.kind == "b" else values)  # 0 and 1 suit bits as well.
    if values.dtype.kind == "f":
        for row in np.flatnonzero(~np.isfinite(np.asarray(values))).tolist():
            text[row] = _SPELLINGS.get(text[row], "")
    return text
