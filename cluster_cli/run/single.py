"""One input from file to files: whole, by groups or by tiles, or not at all if --resume finds it done."""

import os
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from cluster_cli.catalog.changes import watching
from cluster_cli.catalog.reading import Catalog, open_catalog
from cluster_cli.catalog.safe import check_outputs, discard_drafts, staged
from cluster_cli.errors import ClusterError
from cluster_cli.parts.workers import Failure, Workers
from cluster_cli.run.analysis import Report, run
from cluster_cli.run.request import Request
from cluster_cli.run.resuming import NOT_OURS, Resumption


def run_field(request: Request, workers: Workers = Workers()) -> Report:  # noqa: B008
    started = time.perf_counter()
    with watching(request.source) as require_unchanged:
        catalog = open_catalog(request.source, request.selection)
        if request.in_batch:
            request.selection.require_testable(catalog)
        paths = request.writable_paths(catalog)
        resumption = Resumption(request, paths)
        if request.resume and resumption.finished:
            require_unchanged()
            resumption.complete_receipt()
            report, status = resumption.finished, "skipped"
        else:
            report = _make(request, catalog, resumption, workers, require_unchanged)
            status = "failed" if "error" in report.facts else "done"
    seconds = round(time.perf_counter() - started, 3)
    files = {
        "input": str(request.source),
        "output": str(paths.catalog),
        "summary": paths.summary and str(paths.summary),
        "tables": {name: str(path) for name, path in paths.tables.items()},
    }
    return Report({**files, **report.facts, "status": status, "seconds": seconds}, report.summary)


def report_of(request: Request, outcome: Report | Failure) -> Report:
    if isinstance(outcome, Report):
        return outcome
    method = request.method.name
    return Report({"input": str(request.source), "method": method, "status": "failed", "error": str(outcome)}, ())


def _make(
    request: Request, catalog: Catalog, resumption: Resumption, workers: Workers, require_unchanged: Callable[[], None]
) -> Report:
    resume, overwrite, paths = request.resume, request.outputs.overwrite, resumption.paths
    is_checked = request.in_batch and paths == request.likely_paths
    if resume or not is_checked:
        _check(request, resumption)
    keeps_receipt = request.in_batch or resume or os.path.lexists(resumption.receipt_path)

    def may_replace(output: Path, draft: Path) -> bool:
        return output == resumption.receipt_path or (resume and resumption.may_replace(output, draft))

    with (
        run(request, catalog, workers, paths.summary or paths.catalog) as analysis,
        staged(overwrite, may_replace) as draft_of,
    ):
        require_unchanged()  # To read the mapped pages of a file that has shrunk would kill the process.
        report, stage = analysis.report(), cache(draft_of)
        if keeps_receipt:
            stage(resumption.receipt_path)  # It lands first, so that no output is ever without it.
        analysis.write(catalog, paths, stage)
        if keeps_receipt:
            resumption.write_receipt(report, stage)
        require_unchanged()
    return report


def _check(request: Request, resumption: Resumption) -> None:
    overwrite, resume, paths = request.outputs.overwrite, request.resume, resumption.paths.all
    check_outputs(paths, [request.source, *request.selection.files], overwrite or resume)
    if resume and not overwrite:
        passable = resumption.passable
        if taken := [path for path in paths if path not in passable and path.is_file()]:
            raise ClusterError(f"{taken[0]} exists; --overwrite replaces it. {NOT_OURS}")
    if resume and not request.in_batch:
        discard_drafts([*paths, resumption.receipt_path])
