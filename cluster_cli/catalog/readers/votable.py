"""VOTables, as astropy reads them, with what an archive says of its query and of its coordinates."""

import io
import re
import warnings
from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from astropy.io import votable
from astropy.io.votable import converters
from astropy.io.votable.exceptions import W51
from astropy.io.votable.tree import TableElement
from astropy.utils.xml.iterparser import get_xml_iterator

from cluster_cli.catalog.naming import position_pairs
from cluster_cli.catalog.readers.astropy_table import from_astropy
from cluster_cli.catalog.source import Source
from cluster_cli.catalog.table import Catalog, Heading, numbered
from cluster_cli.errors import ClusterError

_EMPTY_NULL = re.compile(rb"""(<VALUES\b[^>]*)\snull\s*=\s*["']\s*["']""")
_OLD_VERSION = re.compile(rb"""(VOTABLE\b[^>]*\sversion\s*=\s*["'])v?1\.[012]""")
_TEXT_FIELD = re.compile(
    rb"""(<FIELD)(\s[^>]*\bdatatype\s*=\s*["'](?:char|string|unicode\w+)["'](?:[^>"]|"[^"]*")*>)"""
)
_ARRAYSIZE = re.compile(rb"""\sarraysize\s*=\s*["'][\dx*]*["']""")
# The systems of COOSYS, in lower case, that astropy has another name for.
_FRAMES = {"eq_fk4": "fk4", "eq_fk5": "fk5", "super_galactic": "supergalactic"}
_FRAMES |= dict.fromkeys(["ecl_fk4", "ecl_fk5", "ecliptic"], "barycentricmeanecliptic")
_FRAMES |= {name: name for name in ("icrs", "fk4", "fk5", "galactic", "supergalactic")}


def read_tables(source: Source) -> list[Catalog]:
    xml = source.head()
    notes = _checked_notes(xml)
    # astropy would clip an integer that is too large.
    with warnings.catch_warnings(action="error", category=W51), _careful_streams():
        document = votable.parse(io.BytesIO(_unabridged(xml)), verify="warn")
    systems = {system.ID: _frame(system) for system in document.iter_coosys()}
    tables = [_catalog(element, systems) for element in document.iter_tables()]
    for table in tables:
        table.votable, table.notes = xml, notes
    return numbered(tables)


class _UndecodedChar(converters.Char):  # type: ignore[misc]
    """astropy refuses a stream's char that is not ASCII, but TOPCAT writes UTF-8 or Latin-1 there."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.format = "O"

    def _binparse_var(self, read: Callable[[int], bytes]) -> tuple[bytes, bool]:
        return read(self._parse_length(read)), False

    def _binparse_fixed(self, read: Callable[[int], bytes]) -> tuple[bytes, bool]:
        return read(self.arraysize).partition(b"\0")[0], False


def _stream_reader(table: Any, elements: Iterator[Any], _config: Any) -> Callable[[int], bytes]:
    """astropy's own drops a last row that is cut short, and leaves no sign of it."""
    packed = b64decode(next(text for is_start, tag, text, _ in elements if tag == "STREAM" and not is_start))
    stream, row_end = io.BytesIO(packed), 0
    parse = table.fields[-1].converter.binparse

    def parse_last_cell(read: Callable[[int], bytes]) -> Any:
        nonlocal row_end
        cell, row_end = parse(read), stream.tell()
        return cell

    def read(size: int) -> bytes:
        if len(cell := stream.read(size)) == size:
            return cell
        table.ends_within_row = row_end < len(packed)
        raise EOFError

    table.fields[-1].converter.binparse = parse_last_cell
    return read


@contextmanager
def _careful_streams() -> Iterator[None]:
    usual = converters.converter_mapping["char"], TableElement._get_binary_data_stream
    converters.converter_mapping["char"], TableElement._get_binary_data_stream = _UndecodedChar, _stream_reader
    try:
        yield
    finally:
        converters.converter_mapping["char"], TableElement._get_binary_data_stream = usual


def _decode(column: Any) -> None:
    if stored := {row: cell for row, cell in enumerate(np.asarray(column)) if isinstance(cell, bytes)}:
        from cluster_cli.catalog.readers.text_span import encoding_of

        encoding = encoding_of(b"\n".join(stored.values()))
        np.asarray(column)[list(stored)] = [cell.decode(encoding) for cell in stored.values()]


def _checked_notes(xml: bytes) -> tuple[str, ...]:
    """Refuses a failed query, and what astropy would fetch, allocate or drop. It sees these very elements."""
    notes: tuple[str, ...] = ()
    status: Mapping[str, str] = {}
    with get_xml_iterator(io.BytesIO(xml)) as elements:
        for is_start, tag, data, _ in elements:  # The data of a start are its attributes; of an end, its text.
            if is_start and tag == "TABLE" and int(data.get("nrows") or 0) > len(xml):
                raise ClusterError("truncated: the VOTable claims more rows (nrows) than it has bytes")
            if is_start and (tag == "PARQUET" or (tag == "STREAM" and "href" in data)):
                raise ClusterError("the VOTable only links to its rows; save it with the data inside")
            if not is_start and tag == "STREAM" and re.search(r"=\s*[^=\s]", data):
                raise ClusterError("the VOTable's stream was encoded in parts; save it as TABLEDATA")
            if tag != "INFO":
                continue
            if is_start:
                status = data
            elif status.get("name", "").upper() == "QUERY_STATUS":
                value = status.get("value", "").upper()
                if value == "ERROR":
                    raise ClusterError(f"the archive reports that the query failed: {' '.join(data.split())[:300]!r}")
                if value == "OVERFLOW":
                    notes = ("the archive cut this result short at its row limit (OVERFLOW), so galaxies are missing",)
    return notes


def _unabridged(xml: bytes) -> bytes:
    """astropy takes a blank integer for 0 before version 1.3, as it does an empty null, and cuts text to its size."""
    xml = _OLD_VERSION.sub(rb"\g<1>1.3", _EMPTY_NULL.sub(rb"\1", xml), count=1)
    if re.search(rb"<STREAM\b|<TD\s+encoding", xml):  # There, the sizes say where each cell lies.
        return xml
    return _TEXT_FIELD.sub(lambda field: field[1] + b' arraysize="*"' + _ARRAYSIZE.sub(b"", field[2]), xml)


def _catalog(element: Any, systems: Mapping[str, dict[str, str]]) -> Catalog:
    if len(element.array) < (element.nrows or 0):
        raise ClusterError(f"truncated: the VOTable has {len(element.array):,} of its {element.nrows:,} rows")
    if getattr(element, "ends_within_row", False):
        raise ClusterError(
            f"truncated: the VOTable's stream ends within a row, after {len(element.array):,} whole ones"
        )
    table = element.to_table(use_names_over_ids=True)
    for column in table.itercols():
        if column.dtype.hasobject:
            _decode(column)
    table.meta.pop("ID", None)
    table.meta |= {item.name: item.value for item in (*element.params, *element.infos) if item.name}
    catalog = from_astropy(table, "votable")
    catalog.title = table.meta.pop("name", None) or ""
    frames = _frames(catalog.headings, element.fields, systems)
    # astropy's own extras, such as display formats that it derives from widths, are not the file's.
    catalog.headings = [
        replace(heading, extras={"meta": frame, "null": field.values.null})
        for heading, field, frame in zip(catalog.headings, element.fields, frames, strict=True)
    ]
    return catalog


def _frames(
    headings: Sequence[Heading], fields: Sequence[Any], systems: Mapping[str, dict[str, str]]
) -> list[dict[str, str]]:
    """A column's frame is the one that it refers to. Where none refers to the only one, it is that of all angles."""
    if len(systems) != 1 or any(field.ref in systems for field in fields if field.ref):
        return [systems.get(field.ref, {}) if field.ref else {} for field in fields]
    (only,) = systems.values()
    named = {name for pair in position_pairs(headings) for name in pair}
    return [only if h.name in named or h.unit in ("deg", "rad") else {} for h in headings]


def _frame(system: Any) -> dict[str, str]:
    name = (system.system or "").lower()
    if name not in _FRAMES:
        return {}
    if not system.equinox:
        return {"frame": _FRAMES[name]}
    calendar = "" if system.equinox[0].isalpha() else "B" if "fk4" in name else "J"
    return {"frame": _FRAMES[name], "equinox": calendar + system.equinox.rstrip(".")}
