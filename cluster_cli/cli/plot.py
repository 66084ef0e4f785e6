from pathlib import Path
from typing import Any

import click

from cluster_cli.cli.options import FILE, Command, output_option, overwrite_option, quiet_option, selection_options
from cluster_cli.cli.scoring import labels_option, naming


@click.command(cls=Command)
@click.argument("labelled", type=FILE)
@output_option("-o", "--output", "--plot", type=FILE, metavar="FILE", help=".png, .pdf or .svg.  [default: STEM.png]")
@output_option("--regions", type=FILE, metavar="FILE", help="Write DS9 regions too.")
@click.option("--summary", type=FILE, metavar="FILE", help="The run's summary, if it is not beside LABELLED.")
@labels_option
@selection_options
@overwrite_option
@quiet_option
def plot(
    labelled: Path,
    output: Path | None,
    regions: Path | None,
    summary: Path | None,
    labels: str | None,
    overwrite: bool,
    quiet: bool,
    **columns: Any,
) -> None:
    """Draw a labelled catalog beside the method's own picture.

    \b
    Example:
      cluster-cli plot field.gmm.fits -o field.pdf
    """
    from cluster_cli.catalog.reading import catalog_stem
    from cluster_cli.catalog.selection import Selection
    from cluster_cli.cli.terminal import showing_progress, tell
    from cluster_cli.run.labelled import plot_file

    output = output or Path(f"{catalog_stem(labelled)}.png")
    with naming(labelled), showing_progress(not quiet):
        plot_file(labelled, Selection(**columns), output, regions, summary, labels, overwrite)
    if not quiet:
        tell(f"Wrote {', '.join(str(path) for path in (output, regions) if path)}")
