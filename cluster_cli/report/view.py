"""What figures and regions are drawn from: a run's result, fresh or read back from its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.schema import Columns
from cluster_cli.sky.field import Field, SkyField
from cluster_cli.sky.sphere import unit_vectors


@dataclass(frozen=True)
class View:
    title: str
    method: str
    field: Field
    labels: Ints  # one for each of the field's rows
    summary: Columns
    tables: Mapping[str, Columns]
    parameters: Mapping[str, Any]

    @property
    def n_clusters(self) -> int:
        return len(self.summary[0].values)


def by_name(columns: Columns) -> dict[str, NDArray[Any]]:
    return {column.name: column.values for column in columns}


def point_positions(field: Field, points: Floats) -> Floats:
    """A position is a unit vector on the sky, or a row of a plain table in its own units."""
    return field.projection.vectors(points) if isinstance(field, SkyField) else field.values(points)


def table_positions(field: Field, table: Columns) -> Floats:
    """Of the rows of a summary or a side table."""
    columns = by_name(table)
    if isinstance(field, SkyField):
        return unit_vectors(columns["RA"], columns["DEC"])
    return np.column_stack([columns.get(f"CENTRE_{name}", columns.get(name, ())) for name in field.names])
