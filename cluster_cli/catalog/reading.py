"""Opening a catalog: its format from its first bytes, and the table that holds the galaxies."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from cluster_cli.catalog.formats import STANDARD_STREAM, require_extra
from cluster_cli.catalog.naming import position_pairs
from cluster_cli.catalog.selection import Selection
from cluster_cli.catalog.source import Source
from cluster_cli.catalog.table import Catalog, listed
from cluster_cli.errors import ClusterError

__all__ = ["Catalog", "catalog_stem", "choose_table", "open_catalog", "read_tables"]

# The first bytes of a format, and its reader's module. Anything else is taken for text.
_SIGNATURES = {
    rb"SIMPLE  =": "fits",
    rb"\x93NUMPY": "npy",
    rb"PK(\x03\x04|\x05\x06)": "npz",
    rb"PAR1": "parquet",
    rb"(\xef\xbb\xbf)?\s*(?s:<!--(?:(?!-->).)*-->\s*)*<(\?xml|!DOCTYPE VOTABLE|(\w+:)?VOTABLE)": "votable",
}


def open_catalog(source: Path | Any, selection: Selection) -> Catalog:
    """The table of galaxies in a file, a HATS or Parquet folder, standard input (-) or an astropy Table."""
    catalog = choose_table(read_tables(source), selection)
    if not catalog.n_rows:
        raise ClusterError("the table has no rows")
    return catalog


def catalog_stem(path: Path) -> str:
    if path == STANDARD_STREAM:
        return "stdin"
    if path.is_dir():
        return path.resolve().name
    return Path(re.sub(r"(?i)(?<=.)\.(gz|bz2|xz)$", "", path.name)).stem


def read_tables(source: Path | Any) -> list[Catalog]:
    """Every table that the input holds."""
    if not isinstance(source, Path):
        from cluster_cli.catalog.readers.astropy_table import from_astropy

        return [from_astropy(source, "table")]
    with explained("the file"):
        content = None if source.is_dir() else Source.of(source)
    format = _format_of(content) if content else "parquet"
    require_extra(format)
    with explained(f"it as {format}"):
        reader = import_module(f"cluster_cli.catalog.readers.{format}")
        tables: list[Catalog] = reader.read_tables(content or Source(source))
    if not tables:
        raise ClusterError("the file holds no table")
    return tables


def _format_of(source: Source) -> str:
    head = source.head(1 << 14)
    if not head:
        raise ClusterError("the file is empty")
    if _is_hdf5(source):
        return "hdf5"
    if re.match(rb"\x80[\x02-\x05]", head):
        raise ClusterError("a Python pickle, which is never loaded; save the table as FITS, NPY or CSV")
    return next((format for magic, format in _SIGNATURES.items() if re.match(magic, head)), "text")


def _is_hdf5(source: Source) -> bool:
    """Its signature may follow a block of the user's own, of 512 bytes or any double of that."""
    places = [0, *(1 << power for power in range(9, source.size.bit_length()))]
    return any(source.view(place, 6).tobytes() == b"\x89HDF\r\n" for place in places if place + 6 <= source.size)


@contextmanager
def explained(what: str) -> Iterator[None]:
    """Libraries fail on a damaged file with any exception, and warn of faults that do no harm."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (ClusterError, MemoryError):
        raise
    except KeyError as error:
        raise ClusterError(f"cannot read {what}: it lacks {error}") from error
    except FileNotFoundError:
        raise ClusterError("no such file") from None
    except Exception as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:200]
        raise ClusterError(f"cannot read {what}: {cause}") from error


def choose_table(tables: list[Catalog], selection: Selection) -> Catalog:
    """The table that --hdu names, or else the longest that has the columns."""
    if selection.hdu is not None:
        wanted = str(selection.hdu).strip("/").lower()
        for table in tables:
            if wanted in (str(table.number), table.title.lower()):
                return table
        raise ClusterError(f"no table {selection.hdu!r}; --hdu takes {_menu(tables)}")
    if len(tables) == 1:
        return tables[0]
    fitting = [table for table in tables if table.n_rows and _has_columns(table, selection)]
    fitting = [table for table in fitting if table.record] or fitting
    best = max(fitting or tables, key=lambda table: table.n_rows)
    if sum(table.names == best.names for table in fitting) > 1:
        raise ClusterError(f"several tables could be the catalog; choose with --hdu: {_menu(fitting)}")
    if others := [table for table in fitting if table is not best]:
        best.notes += (f"took the longest table, {_menu([best])}; --hdu chooses {_menu(others)}",)
    return best


def _has_columns(table: Catalog, selection: Selection) -> bool:
    named = selection.columns or [name for name in (selection.ra, selection.dec) if name]
    try:
        return bool([table.index(name) for name in named] or position_pairs(table.headings))
    except ClusterError:
        return False


def _menu(tables: list[Catalog]) -> str:
    return ", ".join(
        f"{table.number} ({listed([table.title]) + ', ' if table.title else ''}{table.n_rows:,} rows)"
        for table in tables[:8]
    ) + (", ..." if len(tables) > 8 else "")
