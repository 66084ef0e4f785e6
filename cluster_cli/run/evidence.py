"""Telling what outputs were made from where no receipt names their input, as none of version 0.1.0 does."""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from cluster_cli import __version__
from cluster_cli.catalog.positions import choose_columns
from cluster_cli.catalog.reading import Catalog, open_catalog, read_tables
from cluster_cli.catalog.schema import Column
from cluster_cli.catalog.table import ALL_ROWS, Record
from cluster_cli.errors import ClusterError
from cluster_cli.parts.tables import runs_table
from cluster_cli.run.receipts import Receipt
from cluster_cli.run.request import Request

_FIRST_VERSION = "0.1.0"
_ROUNDING = 1e-9  # by which two versions may differ in one result
_FIRST_SELECTION = ("ra", "dec", "z", "cz", "z_err", "hdu", "columns")


def record_of(table: Path) -> Record:
    """Empty unless cluster-cli wrote the table."""
    try:
        return read_tables(table)[0].record or {}
    except ClusterError:
        return {}


def is_of_input(receipt: Receipt, request: Request, content: str, folder: Path) -> bool:
    """Whether the recipe is this run's or, after other options, the labelled catalog holds this input's rows."""
    if _has_recipe(receipt, request, content):
        return True
    try:
        catalog = open_catalog(request.source, request.selection)
        labelled = read_tables(folder / next(iter(receipt.digests)))
        label = receipt.report.facts["label_column"]
        return any(
            table.names[len(catalog.names) :][:1] == (label,) and _holds(table, ALL_ROWS, catalog) for table in labelled
        )
    except ClusterError:
        return False


def is_current(receipt: Receipt, request: Request, content: str) -> bool:
    """Whether the recipe is this run's, and the input is still read as it was then."""
    selection, facts = request.selection, receipt.report.facts
    if __version__ != _FIRST_VERSION or request.source.is_dir() or not _has_recipe(receipt, request, content):
        return False
    try:
        catalog = open_catalog(request.source, selection)
        if selection.columns:
            return bool(catalog.n_rows == facts["n_rows"])
        columns = choose_columns(catalog, selection, request.method.needs_redshifts)
    except ClusterError:
        return False
    return columns.chosen == facts["columns"] and {*columns.notes} <= {*facts["notes"]}


def differ_only_in_record(output: Path, draft: Path) -> bool:
    """As the same result does when another version writes it, perhaps with more columns."""
    try:
        olds, news = read_tables(output), read_tables(draft)
        return (
            len(olds) == len(news)
            and any(
                old.format == "npy" or (old.record and old.record != new.record)  # An array has no room for one.
                for old, new in zip(olds, news, strict=True)
            )
            and all(
                {*old.names} <= {*new.names}
                and _holds(new, ALL_ROWS, old, old.names, _ROUNDING)
                and _holds(old, ALL_ROWS, new, [name if name in old.names else "" for name in new.names], _ROUNDING)
                for old, new in zip(olds, news, strict=True)
            )
        )
    except ClusterError:
        return False


def are_tables_of(clusters: Path, runs: Path, method: str, summaries: Mapping[str, Path]) -> bool:
    """Whether a batch's tables say nothing that the summaries of these fields, by their stems, do not."""
    try:
        combined, fields = read_tables(clusters)[0], read_tables(runs)[0]
        if (fields.record or {}).get("method") != method or not _has_run_columns(fields):
            return False
        counts = zip(fields.column("1").tolist(), fields.numbers("N_CLUSTERS").astype(int).tolist(), strict=True)
        done = {stem: count for stem, count in counts if count >= 0}
        if not done.keys() <= summaries.keys() or combined.n_rows != sum(done.values()):
            return False
        start, names = 0, set[str]()
        for stem, count in done.items():
            if count and summaries[stem].exists():
                summary = read_tables(summaries[stem])[0]
                names.update(summary.names)
                if not _holds(combined, slice(start, start + count), summary, summary.names):
                    return False
            start += count
    except ClusterError:
        return False
    return not combined.n_rows or {*combined.names[1:]} <= names


def _has_run_columns(table: Catalog) -> bool:
    return table.names == tuple(column.name for column in runs_table(Column("FIELD", np.empty(1)), [{"input": ""}]))


def _holds(table: Catalog, rows: slice, other: Catalog, names: Collection[str] = (), rounding: float = 0.0) -> bool:
    """Whether these rows have the other's numbers, in the columns of these `names` or else of the same places.

    A column whose name is given as empty is passed over.
    """
    rows_held = range(table.n_rows)[rows]
    if len(rows_held) != other.n_rows:
        return False
    for heading, name in zip(other.headings, names or table.names, strict=False):
        if not name or not heading.is_scalar or heading.dtype.kind not in "biufSU":
            continue
        for start, stop in other.pieces():
            own, theirs = slice(start, stop), slice(rows_held.start + start, rows_held.start + stop)
            if heading.is_text:
                wanted, found = (
                    np.strings.strip(np.ma.filled(cells.astype(str), ""))
                    for cells in (other.column(heading.name, own), table.column(name, theirs))
                )
                is_same = wanted == found
            else:
                wanted, found = other.numbers(heading.name, own), table.numbers(name, theirs)
                # Text holds a float32 in its shortest digits, and each format has its own blank.
                stored = heading.dtype if heading.dtype.kind == "f" else float
                is_same = np.isnan(wanted) | (wanted == found.astype(stored))
                if rounding and heading.dtype.kind == "f":
                    is_same |= np.isclose(wanted, found, rtol=rounding, atol=0)
            if not is_same.all():
                return False
    return True


def _has_recipe(receipt: Receipt, request: Request, content: str) -> bool:
    """That of layout 1 is a digest of the settings by their places."""

    def plain(value: Any) -> str:
        return hashlib.sha256(value.tobytes()).hexdigest() if isinstance(value, np.ndarray) else repr(value)

    chosen, method = request.selection, request.method
    columns = [getattr(chosen, name) for name in _FIRST_SELECTION]
    settings = (
        columns,
        chosen.use_z,
        chosen.scale,
        astuple(chosen.cosmology),
        request.seed,
        astuple(method),
        request.typed,
    )
    ingredients = _FIRST_VERSION, method.name, settings, request.source.name, content
    return receipt.recipe == hashlib.sha256(json.dumps(ingredients, default=plain).encode()).hexdigest()
