"""A folder of Parquet files as one table, found as pandas finds it, and HATS catalogs."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow.fs import LocalFileSystem

from cluster_cli.catalog.formats import is_parquet
from cluster_cli.catalog.readers.parquet import ParquetCatalog, ParquetPart
from cluster_cli.catalog.table import RECORD_KEY, listed
from cluster_cli.errors import ClusterError

_POSITION_KEYS = ("hats_col_ra", "hats_col_dec")


def read_folder(folder: Path) -> ParquetCatalog:
    folder = _main_catalog(folder).resolve()
    paths = _files_in(folder)
    options = ds.FileSystemFactoryOptions(str(folder), ds.HivePartitioning.discover())
    factory = ds.FileSystemDatasetFactory(LocalFileSystem(), list(map(str, paths)), ds.ParquetFileFormat(), options)
    keys = factory.inspect_schemas()[-1]  # That of the paths follows those of the files.
    fragments = factory.finish(keys).get_fragments()
    parts = [_part(Path(each.path), ds.get_partition_keys(each.partition_expression)) for each in fragments]
    _check_no_copies(parts)
    properties = _properties(folder.parent if folder.name == "dataset" else folder)
    keywords = {key: properties[key] for key in _POSITION_KEYS if key in properties}
    schema = _common_schema(parts, keys)
    catalog = ParquetCatalog(parts, schema, keywords)
    everywhere = set.intersection(*({*part.schema.names, *keys.names} for part in parts))
    if lacking := [name for name in schema.names if name not in everywhere]:
        catalog.notes += (f"some of the files lack {listed(lacking, 4)}; their rows are blank there",)
    return catalog


def _files_in(folder: Path) -> list[Path]:
    """Arrow passes over names that begin with . or _. HATS's leaves go in the order of their pixels."""
    files = [path for path in map(Path, ds.dataset(folder, pa.schema([]), "parquet").files) if is_parquet(path)]
    if not files:
        raise ClusterError("a folder with no Parquet files; name the catalogs in it, as in FOLDER/*.fits")
    leaves = [path for path in files if "Npix=" in str(path.relative_to(folder))]
    return sorted(leaves, key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))) or files


def _part(path: Path, keys: dict[str, Any]) -> ParquetPart:
    try:
        return ParquetPart.of(path, keys)
    except (OSError, pa.ArrowException) as error:
        raise ClusterError(f"cannot read {path}: {str(error).splitlines()[0]}") from error


def _check_no_copies(parts: list[ParquetPart]) -> None:
    """Galaxies that count twice would pass for close pairs."""
    outputs = [part for part in parts if RECORD_KEY.encode() in (part.schema.metadata or {})]
    if 0 < len(outputs) < len(parts):
        raise ClusterError(f"{outputs[0].content!s} is an output, whose rows would count twice; move it elsewhere")
    real, count = Counter(os.path.realpath(part.content) for part in parts).most_common(1)[0]
    if count > 1:
        raise ClusterError(f"links lead to {real!s} more than once, so its rows would count twice")


def _common_schema(parts: list[ParquetPart], keys: Any) -> Any:
    """Every column of any part, in a type that holds them all, and then those that only the paths give."""
    fields: dict[str, list[tuple[ParquetPart, Any]]] = {}
    for part in parts:
        for field in part.schema:
            fields.setdefault(field.name, []).append((part, field))
    common = [_common_field(found, len(parts)) for found in fields.values()]
    return pa.schema([*common, *(key for key in keys if key.name not in fields)], parts[0].schema.metadata)


def _common_field(found: list[tuple[ParquetPart, Any]], n_parts: int) -> Any:
    """A part in which the column is all null has no say, since its writer could only guess the type."""
    first = found[0][1]
    if len(found) == n_parts and all(field == first for _, field in found):
        return first
    telling = [field for part, field in found if not _is_all_null(part, field.name)] or [first]
    telling = [
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field for field in telling
    ]
    try:
        common = pa.unify_schemas([pa.schema([field]) for field in telling], promote_options="permissive")
    except pa.ArrowException:
        kinds = " and ".join(dict.fromkeys(str(field.type) for field in telling))
        raise ClusterError(f"the files disagree on the type of column {first.name}: {kinds}") from None
    return common.field(0).with_nullable(True)


def _is_all_null(part: ParquetPart, name: str) -> bool:
    """As far as the footer's statistics tell."""
    groups = map(part.footer.row_group, range(part.footer.num_row_groups))
    places = [place for place, column in enumerate(part.footer.schema) if column.path == name]
    counts = (group.column(place).statistics for group in groups for place in places)
    return bool(sum(count.null_count or 0 for count in counts if count) == part.footer.num_rows)


def _main_catalog(folder: Path) -> Path:
    """Of HATS catalogs kept together, the one that is no margin or index of another; else the folder itself."""
    if primary := _properties(folder, "collection.properties").get("hats_primary_table_url"):
        return folder / (primary if (folder / primary).is_dir() else Path(primary).name)
    if _properties(folder):
        return folder
    children = (child for child in sorted(folder.glob("[!._]*")) if child.is_dir())
    kinds = {child: _properties(child).get("dataproduct_type") for child in children}
    catalogs = [child for child, kind in kinds.items() if kind not in (None, "margin", "index", "association")]
    if len(catalogs) > 1:
        raise ClusterError(f"a folder of several HATS catalogs; name one, as in {catalogs[0]}")
    return catalogs[0] if catalogs else folder


def _properties(folder: Path, *names: str) -> dict[str, str]:
    """HATS keeps its keywords as Java does, with a backslash before a colon or an equals sign."""
    paths = (folder / name for name in names or ("hats.properties", "properties"))
    text = next((path.read_text("utf-8", "replace") for path in paths if path.is_file()), "")
    entries = re.findall(r"(?m)^[ \t]*(\w+)[ \t]*[=:][ \t]*(.*\S)", text)
    return {key: re.sub(r"\\(\W)", r"\1", value) for key, value in entries}
