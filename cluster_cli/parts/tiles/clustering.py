"""The plan for one large catalog, which is the same on local processes and on a Dask cluster."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module

import numpy as np

from cluster_cli.run.analysis import Analysis, Galaxies, Job, conclude
from cluster_cli.errors import ClusterError
from cluster_cli.run.pipeline import Run
from cluster_cli.report.summary import Summary
from cluster_cli.sky.lengths import Length
from cluster_cli.sky.redshifts import line_of_sight_scale
from cluster_cli.run.request import depends_on_tiles
from cluster_cli.parts.tiles import IN_PARTS
from cluster_cli.parts.tiles.fragments import Stitched
from cluster_cli.parts.tiles.gathering import LARGEST_WHOLE, gather
from cluster_cli.parts.tiles.healpix import order_for
from cluster_cli.parts.tiles.scratch import scratch_folder
from cluster_cli.parts.tiles.survey import TASK_GALAXIES, Survey
from cluster_cli.parts.workers import Workers

_WIDEST = "60deg"  # gives HEALPix's 12 base pixels


@contextmanager
def analysed_in_tiles(run: Run, job: Job, tile_size: str | None, workers: Workers) -> Iterator[Analysis]:
    """The analysis's new columns are read from scratch files, which last as long as the context."""
    tile_size = tile_size or _WIDEST
    order = order_for(Length.parse(tile_size).degrees)
    if depends_on_tiles(job):
        job = replace(job, options=f"{job.options} --tile-size {shlex.quote(tile_size)}".strip())
    with scratch_folder(run.paths.summary or run.paths.catalog) as folder:
        survey = Survey.of(run, job, order, folder, workers.for_load(run.catalog.n_rows > 2 * TASK_GALAXIES))
        if job.adds_line_of_sight:
            survey = _with_line_of_sight(survey)
        module, function = IN_PARTS[job.method.name]
        stitched = getattr(import_module(f"{__package__}.{module}"), function)(job.method, survey, job.seed)
        yield _concluded(run, job, survey, stitched)


def _with_line_of_sight(survey: Survey) -> Survey:
    if survey.n_without_z:
        raise ClusterError(
            f"on tiles --use-z needs a redshift for every galaxy, and {survey.n_without_z:,} have none; "
            "leave those rows out, or use `find`"
        )
    store = replace(survey.store, line_of_sight_scale=survey.on_patches(line_of_sight_scale))
    note = "The line-of-sight scale was judged on a part of the sky, and differs a little from the whole's."
    return replace(survey, store=store, notes=survey.notes + (note,) * (survey.count > TASK_GALAXIES))


def _concluded(run: Run, job: Job, survey: Survey, stitched: Stitched) -> Analysis:
    gathered, found = gather(survey, stitched, run.catalog.n_rows), stitched.clustering
    notes = found.notes
    if n_giants := np.count_nonzero(stitched.sizes > LARGEST_WHOLE):
        notes += (
            f"For the clusters of over {LARGEST_WHOLE:,} members ({n_giants:,}), "
            "R50, the shape and the redshifts are those of a sample.",
        )
    depth = {"depth_scale": survey.store.line_of_sight_scale} if survey.store.line_of_sight_scale else {}
    clustering = replace(
        found,
        labels=gathered.sample_labels,
        parameters={**found.parameters, **depth},
        statistics={**found.statistics, "n_tiles": len(stitched.parts)},
        notes=notes,
    )
    field = replace(survey.store, line_of_sight_scale=None).field(survey.sample)
    sample = Galaxies(field, np.ones(len(field.points), bool), survey.columns.chosen, survey.notes)
    summary = Summary(gathered.summary, np.empty(0))
    analysis = conclude(run.catalog, job, run.source.name, sample, clustering, summary, gathered.columns)
    return replace(analysis, n_usable=survey.count, in_parts=True)
