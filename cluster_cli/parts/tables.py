"""The tables that describe many fields at once."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.catalog.table import MemoryCatalog
from cluster_cli.catalog.writing import free_names
from cluster_cli.methods.clustering import on_rows

_MOST_NOTES = 10
_COUNTS = {
    "N_ROWS": "Rows",
    "N_SKIPPED": "Rows that could not be used",
    "N_CLUSTERS": "Clusters",
    "N_FIELD": "Galaxies in no cluster",
}


def stacked(tables: Sequence[Columns]) -> list[Column]:
    """One table under another. A column is blank in the rows of the tables that lack it."""
    lengths = [len(table[0].values) for table in tables]
    found: dict[str, dict[int, Column]] = {}
    for index, table in enumerate(tables):
        for column in table:
            found.setdefault(column.name, {})[index] = column
    columns = []
    for parts in found.values():
        present = np.repeat([index in parts for index in range(len(tables))], lengths)
        values = np.concatenate([part.values for part in parts.values()])
        columns.append(next(iter(parts.values())).holding(on_rows(values, present)))
    return columns


def origins(tables: Sequence[Columns], fields: Column) -> Column:
    """The column to go beside the `stacked` tables, given the field that each is of."""
    rows = np.repeat(fields.values, [len(table[0].values) for table in tables])
    return _apart_from([column for table in tables for column in table], fields.holding(rows))


def runs_table(fields: Column, runs: Sequence[Mapping[str, Any]]) -> list[Column]:
    """From each field's facts, as --json gives them."""

    def column(name: str, blank: object, description: str, unit: str = "") -> Column:
        return Column(name, np.array([run.get(name.lower(), blank) for run in runs]), unit, "", description)

    parameters = [json.dumps(run["parameters"]) if "parameters" in run else "" for run in runs]
    columns = [
        column("STATUS", "", "done, skipped (by --resume) or failed"),
        *(column(name, -1, f"{meaning}; -1 after a failure") for name, meaning in _COUNTS.items()),
        *([column("N_EXCLUDED", -1, "Rows that failed --where")] * any(run.get("n_excluded") for run in runs)),
        *([column("N_REPEATS", -1, "Rows that list a galaxy again")] * any(run.get("n_repeats") for run in runs)),
        column("SECONDS", np.nan, "Time taken", "s"),
        *([column("INPUT", "", "Catalog"), column("OUTPUT", "", "Labelled catalog")] * ("input" in runs[0])),
        Column("PARAMETERS", np.array(parameters), description="As resolved, in JSON"),
        Column("ERROR", np.array([" ".join(run.get("error", "").split()) for run in runs])),
    ]
    return [_apart_from(columns, fields), *columns]


def counted_notes(notes: Sequence[Sequence[str]], fields: str) -> tuple[str, ...]:
    """The commonest of many fields' notes. Those that differ only in their numbers count as one."""
    alike: dict[str, list[str]] = {}
    for note in chain.from_iterable(notes):
        alike.setdefault(re.sub(r"\d[\d,.]*", "", note), []).append(note)
    commonest = sorted(alike.values(), key=len, reverse=True)[:_MOST_NOTES]
    return tuple(f"{kind[0]} ({len(kind):,} of {len(notes):,} {fields})" for kind in commonest)


def _apart_from(others: Columns, column: Column) -> Column:
    """With a suffix, if one of the others has its name."""
    namesakes = [other for other in others if other.name.lower() == column.name.lower()]
    return free_names(MemoryCatalog.of(namesakes[:1]), [column])[0]
