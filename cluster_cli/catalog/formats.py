"""The formats that can be written, and how a file's name picks one."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from cluster_cli.errors import ClusterError, UsageError

if TYPE_CHECKING:
    from cluster_cli.catalog.table import Catalog

STANDARD_STREAM = Path("-")

EXTENSIONS = {
    "fits": (".fits", ".fit", ".fts"),
    "npy": (".npy",),
    "csv": (".csv",),
    "ecsv": (".ecsv",),
    "votable": (".vot", ".xml", ".votable"),
    "parquet": (".parquet", ".parq", ".pq"),
}
OUTPUT_FORMATS = tuple(EXTENSIONS)
_EXTRAS = {"hdf5": "h5py"}


def output_format(path: Path, requested: str | None) -> str:
    """The format that --format asks for, or else the one that the name shows; CSV for standard output."""
    choices = ", ".join(OUTPUT_FORMATS)
    if requested:
        if requested.lower() not in EXTENSIONS:
            raise UsageError(f"unknown --format {requested!r}; choose one of {choices}")
        return requested.lower()
    if path in (STANDARD_STREAM, Path(os.devnull)):
        return "csv"
    name = path.name.lower().removesuffix(".gz")
    for format, extensions in EXTENSIONS.items():
        if name.endswith(extensions):
            return format
    known = ", ".join(map(extension, OUTPUT_FORMATS))
    raise UsageError(f"cannot tell a format from the name {path}; end it in one of {known}, or give --format")


def default_format(catalog: "Catalog") -> str:
    return catalog.format if catalog.format in EXTENSIONS else "fits"


def extension(format: str) -> str:
    """With its dot."""
    return EXTENSIONS[format][0]


def is_parquet(path: Path) -> bool:
    """Whether a file in a folder is a part of its table. The name counts too, so that a damaged part is an error."""
    if path.suffix.lower() in EXTENSIONS["parquet"]:
        return True
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


def require_extra(format: str) -> None:
    if format in _EXTRAS and not find_spec(_EXTRAS[format]):
        raise ClusterError(f"{format} files need {_EXTRAS[format]}: pip install 'cluster-cli[{format}]'")
