"""What figures and regions are drawn from: a run's result, fresh or read back from its files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.schema import Columns, by_name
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

    def draw(self, figure: Path | None, regions: Path | None) -> None:
        if regions:
            from cluster_cli.report.regions import write_regions

            write_regions(self, regions)
        if figure:
            from cluster_cli.report.figures import write_figure

            write_figure(self, figure)


def table_positions(field: Field, table: Columns) -> Floats:
    """Of the rows of a summary or a side table."""
    columns = by_name(table)
    if isinstance(field, SkyField):
        return unit_vectors(columns["RA"], columns["DEC"])
    return np.column_stack([columns.get(f"CENTRE_{name}", columns.get(name, ())) for name in field.names])
