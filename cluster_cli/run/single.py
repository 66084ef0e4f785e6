"""One input from file to files: whole, by groups or by tiles, or not at all if --resume finds it done."""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path

from cluster_cli.run.analysis import Analysis, analyse
from cluster_cli.catalog.changes import watching
from cluster_cli.catalog.safe import check_outputs, discard_drafts, staged
from cluster_cli.errors import ClusterError, UsageError
from cluster_cli.kernels.memory import exceeds_memory
from cluster_cli.run.pipeline import Report, Run
from cluster_cli.run.request import Order
from cluster_cli.run.plan import require_dask_extra
from cluster_cli.run.resuming import NOT_OURS, Resumption
from cluster_cli.parts.tiles import BYTES_PER_GALAXY, obstacle
from cluster_cli.parts.workers import Failure, Workers


def run_field(order: Order, workers: Workers = Workers()) -> Report:  # noqa: B008
    started = time.perf_counter()
    with watching(order.source) as require_unchanged:
        run = Run.prepare(order.source, order.job.selection, order.paths)
        resumption = Resumption(order, run.paths)
        if order.plan.resume and resumption.finished:
            require_unchanged()
            resumption.complete_receipt()
            report, status = resumption.finished, "skipped"
        else:
            report = _make(order, run, resumption, workers, require_unchanged)
            status = "failed" if "error" in report.facts else "done"
    seconds = round(time.perf_counter() - started, 3)
    return Report({**run.files, **report.facts, "status": status, "seconds": seconds}, report.summary)


def report_of(order: Order, outcome: Report | Failure) -> Report:
    if isinstance(outcome, Report):
        return outcome
    method = order.job.method.name
    return Report({"input": str(order.source), "method": method, "status": "failed", "error": str(outcome)}, ())


def _make(
    order: Order, run: Run, resumption: Resumption, workers: Workers, require_unchanged: Callable[[], None]
) -> Report:
    resume, overwrite = order.plan.resume, order.outputs.overwrite
    is_checked = order.in_batch and run.paths == order.likely_paths
    if resume or not is_checked:
        _check(order, resumption)
    keeps_receipt = order.in_batch or resume or os.path.lexists(resumption.receipt_path)

    def may_replace(output: Path, draft: Path) -> bool:
        return output == resumption.receipt_path or (resume and resumption.may_replace(output, draft))

    with _analysed(order, run, workers) as analysis, staged(overwrite, may_replace) as draft_of:
        require_unchanged()  # To read the mapped pages of a file that has shrunk would kill the process.
        report, stage = run.report(analysis), cache(draft_of)
        if keeps_receipt:
            stage(resumption.receipt_path)  # It lands first, so that no output is ever without it.
        run.write(analysis, stage)
        if keeps_receipt:
            resumption.write_receipt(report, stage)
        require_unchanged()
    return report


def _check(order: Order, resumption: Resumption) -> None:
    overwrite, resume, paths = order.outputs.overwrite, order.plan.resume, resumption.paths.all
    check_outputs(paths, [order.source], overwrite or resume)
    if resume and not overwrite:
        passable = resumption.passable
        if taken := [path for path in paths if path not in passable and path.is_file()]:
            raise ClusterError(f"{taken[0]} exists; --overwrite replaces it. {NOT_OURS}")
    if resume and not order.in_batch:
        discard_drafts([*paths, resumption.receipt_path])


def _analysed(order: Order, run: Run, workers: Workers) -> AbstractContextManager[Analysis]:
    plan, job = order.plan, order.job
    if plan.group_by:
        from cluster_cli.parts.groups import analyse_groups

        return nullcontext(analyse_groups(run.catalog, job, order.source.name, plan.group_by, workers))
    asked = "--tile-size" if plan.tile_size else "--scheduler" if plan.scheduler and not order.in_batch else ""
    if asked or exceeds_memory(run.catalog.n_rows * BYTES_PER_GALAXY):
        if what := obstacle(job):
            cause = f"{what} needs the whole catalog at once and cannot be split into tiles"
            if asked:
                raise UsageError(f"{cause}; leave out {asked}")
            raise ClusterError(f"{run.catalog.n_rows:,} rows would not fit in memory, but {cause}")
        require_dask_extra("astropy_healpix", "working in tiles")
        from cluster_cli.parts.tiles.analysis import analysed_in_tiles

        return analysed_in_tiles(run, job, plan.tile_size, workers)
    return nullcontext(analyse(run.catalog, job, order.source.name))
