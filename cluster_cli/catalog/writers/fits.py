"""FITS. An input's own bytes are copied and each row lengthened, which is quick and can lose nothing."""

from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np

from cluster_cli.catalog.readers.column_frames import frame_keywords
from cluster_cli.catalog.readers.fits import FitsCatalog
from cluster_cli.catalog.readers.fits_header import Hdu
from cluster_cli.catalog.table import Catalog, Labelled, listed
from cluster_cli.catalog.writers import fits_cards, votable_xml
from cluster_cli.catalog.writers.fits_cards import Bytes, Cards, card, with_values, write_hdu
from cluster_cli.catalog.writers.fits_fields import NewField, ascii_field, binary_field
from cluster_cli.catalog.writers.values import nested_obstacle
from cluster_cli.errors import ClusterError

_MAX_COLUMNS = 999
_COPY_BYTES = 1 << 23
_PRIMARY = {"SIMPLE": True, "BITPIX": 8, "NAXIS": 0, "EXTEND": True}
_EMPTY_TABLE = {"BITPIX": 8, "NAXIS": 2, "NAXIS1": 0, "NAXIS2": 0, "PCOUNT": 0, "GCOUNT": 1, "TFIELDS": 0}


def obstacle(catalog: Catalog, index: int) -> str:
    heading = catalog.headings[index]
    if index + 2 >= _MAX_COLUMNS:  # Every method adds two columns or more.
        return f"more than {_MAX_COLUMNS} columns"
    if isinstance(catalog, FitsCatalog):
        return ""
    if heading.is_ragged and heading.is_text:
        return "lists of text"
    return nested_obstacle(heading) or _name_obstacle(catalog, heading.name)


def _name_obstacle(catalog: Catalog, name: str) -> str:
    """No reader follows a name on to a second card."""
    if len(card("TTYPE1", name)) > fits_cards.CARD_LENGTH:
        return "names of more than 68 characters"
    spelled = fits_cards.escaped(name).rstrip()
    return "blank or repeated names" if not spelled or (spelled != name and spelled in catalog.names) else ""


def write(table: Labelled, file: BinaryIO) -> None:
    if len(table.names) > _MAX_COLUMNS:
        raise ClusterError(f"fits cannot hold more than {_MAX_COLUMNS} columns; use --format parquet or ecsv")
    base = table.base
    if not isinstance(base, FitsCatalog):
        write_hdu(file, [card(*entry) for entry in _PRIMARY.items()], ())
        cards = [card("XTENSION", "BINTABLE"), *(card(*entry) for entry in _EMPTY_TABLE.items())]
        _write_table(file, table, None, cards + fits_cards.meta_cards(base.meta))
        return
    for number, hdu in enumerate(base.hdus):
        cards = [*hdu.cards]
        if number == base.number:
            if earlier := (base.record or {}).get("command"):
                cards.append(card("HISTORY", f"Earlier run: {earlier}"))
            _write_table(file, table, base, cards)
        elif number == 0 and hdu.values.get("VOTMETA"):
            description = _fits_plus(table, base)
            write_hdu(file, with_values(cards, NAXIS1=len(description)), [description])
        else:
            write_hdu(file, cards, _data(base, hdu), b" " if hdu.values.get("XTENSION") == "TABLE" else b"\0")


def _write_table(file: BinaryIO, table: Labelled, kept: FitsCatalog | None, cards: Cards) -> None:
    """The table whose first columns are the bytes of `kept`, if there is one, and whose others are new."""
    is_ascii = bool(kept and kept.is_ascii)
    old_size = row_size = kept.row_size if kept else 0
    heap_size = kept.header.get("PCOUNT", 0) if kept else 0
    gap = kept.header.get("THEAP", old_size * table.n_rows) - old_size * table.n_rows if kept else 0
    fields = []
    for index in range(len(kept.names) if kept else 0, len(table.names)):
        field = ascii_field(table, index, row_size) if is_ascii else binary_field(table, index, heap_size - gap)
        cards += _column_cards(table, index, field)
        fields.append(field)
        row_size, heap_size = row_size + field.width, heap_size + field.heap_size
    sizes = {"NAXIS1": row_size, "NAXIS2": table.n_rows, "PCOUNT": heap_size, "TFIELDS": len(table.names)}
    cards = with_values(cards, **sizes, THEAP=row_size * table.n_rows + gap)
    if table.record:
        cards = fits_cards.with_record(cards, table.record)

    def rows(start: int, stop: int) -> Bytes:
        parts = [kept.rows(start, stop)] if kept else []
        parts += [field.encode(start, stop).reshape(stop - start, -1).view(np.uint8) for field in fields]
        return _side_by_side(parts)

    old_heap = _data(kept, kept.hdus[kept.number], old_size * table.n_rows) if kept else ()
    data = chain((rows(*piece) for piece in table.pieces()), old_heap, *(field.heap() for field in fields))
    write_hdu(file, cards, data, b" " if is_ascii else b"\0")


def _side_by_side(parts: list[Bytes]) -> Bytes:
    """Blocks of (rows, width) bytes, joined a cell at a time, which is quicker than a byte at a time."""
    parts = [part for part in parts if part.size]
    joined = np.empty(len(parts[0]), [("", f"V{part.shape[1]}") for part in parts])
    for name, part in zip(joined.dtype.names or (), parts, strict=True):
        joined[name] = part.view(joined.dtype[name])[:, 0]
    return joined.view(np.uint8)


def _column_cards(table: Catalog, index: int, field: NewField) -> Cards:
    heading = table.headings[index]
    if obstacle := _name_obstacle(table, heading.name):  # Of a column that is named after one of the input's.
        raise ClusterError(f"fits cannot hold {obstacle} ({listed([heading.name])}); use ecsv or parquet")
    about = {"TUNIT": heading.unit, "TUCD": heading.ucd, "TCOMM": heading.description}
    keywords = {
        "TTYPE": heading.name,
        **field.keywords,
        **{root: text for root, text in about.items() if text},
        **frame_keywords(heading),
    }
    return [card(f"{root}{index + 1}", value) for root, value in keywords.items()]


def _data(catalog: FitsCatalog, hdu: Hdu, skip: int = 0) -> Iterator[Bytes]:
    for start in range(skip, hdu.data_size, _COPY_BYTES):
        yield catalog.source.view(hdu.data_start + start, min(_COPY_BYTES, hdu.data_size - start))


def _fits_plus(table: Labelled, base: FitsCatalog) -> Bytes:
    """The VOTable that TOPCAT keeps in the primary HDU, with the new columns added to their table."""
    xml = base.source.view(base.hdus[0].data_start, base.hdus[0].data_size).tobytes()
    parts = votable_xml.around_data(xml, base.number, map(votable_xml.field, table.added.headings))
    return np.frombuffer(b"".join(parts or [xml]), np.uint8)
