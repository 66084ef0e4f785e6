from pathlib import Path
from typing import Any

import click

from cluster_cli.cli.options import FILE, overwrite_option, quiet_option, selection_options
from cluster_cli.cli.scoring import labels_option, naming


@click.command
@click.argument("labelled", type=FILE)
@click.option("-o", "--output", "--plot", type=FILE, metavar="FILE", help=".png, .pdf or .svg.  [default: STEM.png]")
@click.option("--regions", type=FILE, metavar="FILE", help="Write DS9 regions too.")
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
    from cluster_cli.catalog.safe import check_outputs, staged
    from cluster_cli.catalog.selection import Selection
    from cluster_cli.cli.terminal import showing_progress, tell
    from cluster_cli.run.labelled import LabelledFile
    from cluster_cli.report.figures import check_figure_path, write_figure
    from cluster_cli.report.regions import write_regions

    output = output or Path(f"{catalog_stem(labelled)}.png")
    paths = [output, regions] if regions else [output]
    check_figure_path(output)
    check_outputs(paths, [labelled, summary] if summary else [labelled], overwrite)
    with naming(labelled), showing_progress(not quiet), staged(overwrite) as stage:
        view = LabelledFile.open(labelled, columns.pop("hdu"), summary).view(Selection(**columns), labels)
        if regions:
            write_regions(view, stage(regions))
        write_figure(view, stage(output))
    if not quiet:
        tell(f"Wrote {', '.join(map(str, paths))}")
