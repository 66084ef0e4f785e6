"""What figures and regions are drawn from: a run's result, fresh or read back from its files."""

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cluster_cli.arrays import Floats, Ints
from cluster_cli.catalog.schema import Columns, by_name
from cluster_cli.errors import ClusterError, UsageError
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
    membership: Floats | None = None  # beside the labels
    column_names: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # the catalog's, by their roles

    @property
    def n_clusters(self) -> int:
        return len(self.summary[0].values)

    @property
    def is_sample(self) -> bool:
        """As that of a run in tiles is."""
        return bool(np.count_nonzero(self.labels >= 0) < by_name(self.summary)["N"].sum())

    def draw(
        self, figure: Path | None, regions: Path | None, title: str | None = None, clusters: Sequence[range] = ()
    ) -> None:
        """The figure has portraits of the `clusters`, or of those that `measure` was given, or else the whole field."""
        if regions:
            from cluster_cli.report.regions import write_regions

            write_regions(self, regions)
        if not figure:
            return
        from cluster_cli.report import figures

        view, sizes = self if title is None else replace(self, title=title), by_name(self.summary)["N"]
        if clusters:
            numbers = self._numbers(clusters)
            if not figures.holds_portraits(figure, len(numbers)):
                most = figures.PORTRAITS_ON_A_PAGE
                raise UsageError(f"a {figure.suffix} holds {most} portraits, not {len(numbers):,}; name a .pdf")
            figures.write_portraits(view, numbers, figure)
        elif self.method.removesuffix(" in parts") != "measure" or self.is_sample:
            figures.write_figure(view, figure)
        elif numbers := np.flatnonzero(sizes).tolist():
            fits = figures.holds_portraits(figure, len(numbers))
            figures.write_portraits(view, numbers if fits else numbers[: figures.PORTRAITS_ON_A_PAGE], figure)
        else:
            figures.write_figure(replace(view, summary=[own.holding(own.values[:0]) for own in self.summary]), figure)

    def _numbers(self, clusters: Sequence[range]) -> list[int]:
        """Each once, if all can have a portrait."""
        if not self.field.is_sky:
            raise UsageError("a portrait needs positions on the sky, not --columns")
        if self.is_sample:
            raise UsageError("a result in tiles keeps only a sample for figures; write it, and plot the file")
        if (last := max(run[-1] for run in clusters)) >= self.n_clusters:
            known = f"the IDs are 0 to {self.n_clusters - 1}" if self.n_clusters else "there are none"
            raise ClusterError(f"there is no cluster {last}; {known}")
        sizes = by_name(self.summary)["N"]
        if not (numbers := [number for number in dict.fromkeys(chain(*clusters)) if sizes[number]]):
            raise ClusterError(f"cluster {last} has no members to draw")
        return numbers


def cluster_ids(given: str | int | Iterable[int] | None) -> list[range]:
    """From text such as 0,3,5-8, or from numbers. They stay ranges until they are known to exist."""
    if given is None:
        return []
    text = ",".join(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else str(given)
    found = [re.fullmatch(r"\s*(\d{1,18})\s*(?:-\s*(\d{1,18})\s*)?", word) for word in text.split(",")]
    runs = [range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else range(0) for ends in found]
    if not all(runs):
        raise UsageError(f"--cluster takes IDs from 0, as in 3 or 0,2,5-8, not {text!r}")
    return runs


def table_positions(field: Field, table: Columns) -> Floats:
    """Of the rows of a summary or a side table."""
    columns = by_name(table)
    if isinstance(field, SkyField):
        return unit_vectors(columns["RA"], columns["DEC"])
    return np.column_stack([columns.get(f"CENTRE_{name}", columns.get(name, ())) for name in field.names])
