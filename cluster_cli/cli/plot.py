from pathlib import Path
from typing import Any

import click

from cluster_cli.cli.options import (
    FILE,
    Command,
    light_options,
    output_option,
    overwrite_option,
    quiet_option,
    selection_options,
    title_option,
)
from cluster_cli.cli.scoring import labels_option, naming


@click.command(cls=Command)
@click.argument("labelled", type=FILE)
@click.option("--cluster", metavar="IDS", help="Draw a portrait of each of these clusters, as in 3 or 0,2,5-8.")
@output_option("-o", "--output", "--plot", type=FILE, metavar="FILE", help=".png, .pdf or .svg.  [default: STEM.png]")
@title_option
@output_option("--regions", type=FILE, metavar="FILE", help="Write DS9 regions too.")
@click.option("--summary", type=FILE, metavar="FILE", help="The run's summary, if it is not beside LABELLED.")
@labels_option
@selection_options
@light_options
@overwrite_option
@quiet_option
def plot(
    labelled: Path,
    cluster: str | None,
    output: Path | None,
    title: str | None,
    regions: Path | None,
    summary: Path | None,
    labels: str | None,
    overwrite: bool,
    quiet: bool,
    **columns: Any,
) -> None:
    """Draw a labelled catalog, or portraits of its clusters.

    \b
    Example:
      cluster-cli plot field.gmm.fits -o field.pdf
      cluster-cli plot field.find.fits --cluster 0-9 -o richest.pdf
    """
    from cluster_cli.catalog.reading import catalog_stem
    from cluster_cli.catalog.selection import Selection
    from cluster_cli.cli.terminal import showing_progress, tell
    from cluster_cli.report.view import cluster_ids
    from cluster_cli.run.labelled import plot_file

    clusters = cluster_ids(cluster)
    count = sum(map(len, clusters))
    ending = "clusters.pdf" if count > 1 else f"cluster{clusters[0][0]}.png" if count else "png"
    output = output or Path(f"{catalog_stem(labelled)}.{ending}")
    with naming(labelled), showing_progress(not quiet):
        plot_file(labelled, Selection(**columns), output, regions, summary, labels, overwrite, title, clusters)
    if not quiet:
        tell(f"Wrote {', '.join(str(path) for path in (output, regions) if path)}")
