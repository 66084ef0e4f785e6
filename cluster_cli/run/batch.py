"""Many inputs: a name for each, every path checked first, and two tables for them all at the end."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from cluster_cli import __version__
from cluster_cli.catalog.formats import STANDARD_STREAM, output_format
from cluster_cli.catalog.safe import check_outputs, discard_drafts, staged
from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.catalog.writing import write_table
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.parts.tables import origins, runs_table, stacked
from cluster_cli.parts.workers import MANY_FIELDS, Workers
from cluster_cli.report.measures import MEASURES
from cluster_cli.run.analysis import Report
from cluster_cli.run.evidence import are_tables_of
from cluster_cli.run.inputs import distinct_stems
from cluster_cli.run.outputs import Outputs, beside
from cluster_cli.run.receipts import Origin, Receipt, digest, draft_digests, receipt_beside
from cluster_cli.run.request import Request
from cluster_cli.run.resuming import NOT_OURS, Resumption
from cluster_cli.run.single import report_of, run_field

_SMALL_FILE = 1 << 24  # A larger field keeps every core busy by itself.
_FIELD = Column("FIELD", np.empty(0), "", "meta.id;obs.field", "The stem of the field's outputs")


@dataclass(frozen=True)
class Batch:
    sources: Sequence[Path]
    name: str
    asked: Request  # of each source

    def __post_init__(self) -> None:
        outputs = self.asked.outputs
        if outputs.output:
            raise UsageError("-o names one file, but this is a batch; use --out-dir and --format")
        if STANDARD_STREAM in (*self.sources, outputs.summary, outputs.regions, *outputs.tables.values()):
            raise UsageError("in a batch, neither an input nor an output can be -")
        output_format(self.clusters, None)

    @property
    def clusters(self) -> Path:
        return (
            self.asked.outputs.summary
            or self.asked.outputs.out_dir / f"{self.name}.{self.asked.method.name}.clusters.ecsv"
        )

    @property
    def runs(self) -> Path:
        return beside(self.clusters.with_stem(self.clusters.stem.removesuffix(".clusters")), "runs")

    @cached_property
    def requests(self) -> list[Request]:
        return [
            replace(self.asked, source=source, stem=stem, outputs=_for_field(self.asked.outputs, stem), in_batch=True)
            for source, stem in zip(self.sources, distinct_stems(self.sources), strict=True)
        ]

    def without_own_outputs(self) -> "Batch":
        """A pattern such as *.fits also picks up the outputs of the run that is being resumed."""
        own = {os.path.realpath(path) for path in self._renewable}
        sources = [source for source in self.sources if not (own and os.path.realpath(source) in own)]
        return self if len(sources) == len(self.sources) else replace(self, sources=sources)

    def check(self) -> None:
        """Raise unless every output can be written without harm."""
        self.requests[0].likely_paths.check_names()
        paths = [
            *(path for request in self.requests for path in request.likely_paths.all),
            self.clusters,
            self.runs,
        ]
        others = [path for request in self.requests for path in request.unlikely_paths if os.path.lexists(path)]
        try:
            check_outputs([*paths, *others], [*self.sources, *self.asked.selection.files], overwrite=True)
        except ClusterError as error:
            raise type(error)(str(error).replace("another name with -o", "another --out-dir")) from None
        taken = [path for path in paths if path not in self._renewable and path.is_file()]
        if taken and not self.asked.outputs.overwrite:
            what = f"and {len(taken) - 1:,} more outputs exist" if taken[1:] else "exists"
            other = "" if self.asked.resume else ", --resume keeps the fields that are done"
            other = ", --summary names this batch's tables" if taken[0] in paths[-2:] else other
            other += f". {NOT_OURS}" if self.asked.resume else ""
            raise ClusterError(f"{taken[0]} {what}; --overwrite replaces {'them' if taken[1:] else 'it'}{other}")

    def run(self, workers: Workers, tell: Callable[[Report], None]) -> Columns:
        """Calls `tell` after each field, in order, and returns the combined table of clusters."""
        asked, requests = self.asked, self.requests
        if asked.resume or self.asked.outputs.overwrite:
            self._discard_drafts(requests)
        self._adopt_tables()
        if asked.scheduler and not self.asked.outputs.overwrite:
            # Dask runs a field again if its worker dies, even one that had just been written.
            requests = [replace(request, resume=True) for request in requests]
        if asked.group_by or asked.tile_size:
            outcomes = Workers().each(partial(run_field, workers=workers), requests, "Fields")
        else:
            sizes = (source.stat().st_size for source in self.sources if os.path.exists(source))  # noqa: PTH110
            is_heavy = len(requests) >= MANY_FIELDS and max(sizes, default=0) < _SMALL_FILE
            outcomes = workers.for_load(is_heavy).each(run_field, requests, "Fields")
        reports = []
        with closing(outcomes):
            for request, outcome in zip(requests, outcomes, strict=True):
                reports.append(report_of(request, outcome))
                tell(reports[-1])
        self._discard_drafts([request for request, report in zip(requests, reports, strict=True) if not report.summary])
        return self._write_tables(reports)

    @cached_property
    def _renewable(self) -> set[Path]:
        if not self.asked.resume:
            return set()
        resumptions = (Resumption(request, request.likely_paths, trusts_dates=True) for request in self.requests)
        fields = {path for resumption in resumptions for path in resumption.passable}
        return fields | {self._folder / name for name in self._own_tables()}

    @property
    def _folder(self) -> Path:
        return self.clusters.parent

    @property
    def _receipt_path(self) -> Path:
        return receipt_beside(self.runs)

    @cached_property
    def _origins(self) -> list[Origin]:
        return [Origin.of(source, self._folder) for source in self.sources]

    def _own_tables(self) -> dict[str, str]:
        """The digests of the two tables, if they are as we wrote them and hold no field that this batch lacks."""
        if receipt := Receipt.read(self._receipt_path):
            places = {place for origin in self._origins for place in (origin.absolute, origin.relative)}
            is_covered = all({origin.absolute, origin.relative} & places for origin in receipt.origins)
            return receipt.intact(self._folder) if is_covered else {}
        summaries = {request.stem: beside(request.likely_paths.catalog, "summary") for request in self.requests}
        if not are_tables_of(self.clusters, self.runs, self.asked.method.name, summaries):
            return {}
        return {path.name: digest(path) for path in (self.runs, self.clusters)}

    def _adopt_tables(self) -> None:
        """Tables that have no receipt are known by the fields' summaries, which are about to change."""
        if self.asked.resume and not Receipt.read(self._receipt_path) and (digests := self._own_tables()):
            with staged(overwrite=True) as stage:
                Receipt(self._origins, digests).write(stage(self._receipt_path))

    def _discard_drafts(self, requests: Sequence[Request]) -> None:
        """Those that a killed process left."""
        paths = [self.clusters, self.runs, self._receipt_path]
        for request in requests:
            paths += [
                *request.likely_paths.all,
                *request.unlikely_paths,
                Resumption(request, request.likely_paths).receipt_path,
            ]
        discard_drafts(paths)

    def _write_tables(self, reports: Sequence[Report]) -> Columns:
        stems = np.array([request.stem for request in self.requests])
        summaries = [report.summary for report in reports if report.summary]
        finished = _FIELD.holding(stems[[bool(report.summary) for report in reports]])
        columns = stacked(summaries) or [measure.column(name, np.empty(0)) for name, measure in MEASURES.items()]
        clusters = [origins(summaries, finished), *columns]
        runs = runs_table(_FIELD.holding(stems), [report.facts for report in reports])
        record = {"version": __version__, "command": self.asked.command("..."), "method": self.asked.method.name}
        own = self._own_tables()

        def may_replace(output: Path, draft: Path) -> bool:
            return output == self._receipt_path or (self.asked.resume and output.name in own)

        with staged(self.asked.outputs.overwrite, may_replace) as stage:
            receipt = stage(self._receipt_path)  # It lands first, so that no table is ever without it.
            for path, table in ((self.runs, runs), (self.clusters, clusters)):
                write_table(table, stage(path), output_format(path, None), record)
            held = [origin for origin, report in zip(self._origins, reports, strict=True) if report.summary]
            Receipt(held, draft_digests(self._folder, (self.runs, self.clusters), stage), own).write(receipt)
        return clusters


def _for_field(outputs: Outputs, stem: str) -> Outputs:
    """A file that was named gets the field's stem in front: --plot map.png draws STEM.map.png."""

    def prefixed(path: Path) -> Path:
        return path.parent / f"{stem}.{path.name}"

    return replace(
        outputs,
        summary=None,
        plot=outputs.plot and prefixed(outputs.plot),
        regions=outputs.regions and prefixed(outputs.regions),
        tables={name: prefixed(path) for name, path in outputs.tables.items()},
    )
