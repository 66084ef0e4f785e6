from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cluster_cli.cli.options import clustering_command

if TYPE_CHECKING:
    from cluster_cli.methods.base import Method
    from cluster_cli.methods.gap import Randoms


@clustering_command("--tile-size", window=True)
@click.option("--k-max", type=int, metavar="N", help="Try every K up to N.  [default: as far as needed]")
@click.option("--references", type=int, default=20, metavar="B", help="Unclustered sets to draw.  [default: 20]")
@click.option("--method", default="kmeans", metavar="kmeans|gmm|mst", help="The clusterer.  [default: kmeans]")
@click.option(
    "--reference",
    metavar="box|pca|hull|FILE",
    help="Where references are drawn; FILE is a random catalog.  [default: hull; pca under --columns]",
)
@click.option(
    "--rule",
    metavar="NAME",
    help="global-se (default), global-max, first-se, first-max or tibshirani.",
)
@click.option(
    "--metric",
    default="sqeuclidean",
    metavar="NAME",
    help="sqeuclidean (default), euclidean, cityblock or chebyshev.",
)
@click.option("--restarts", type=int, metavar="N", help="Starts at each K.  [default: 1 to 5, by size]")
@click.option("--mean-of-restarts", is_flag=True, help="Average ln W over the starts instead of taking the best.")
def gap(reference: str | None, **settings: Any) -> "Method":
    """Choose the number of clusters by the gap statistic.

    \b
    Example:
      cluster-cli gap field.fits --plot gap.png
    """
    from cluster_cli.methods.gap import Gap
    from cluster_cli.methods.gap.references import SHAPES

    is_shape = reference is None or reference in SHAPES
    return Gap(reference=reference if is_shape else _read_randoms(Path(str(reference))), **settings)


def _read_randoms(path: Path) -> "Randoms":
    import numpy as np

    from cluster_cli.catalog.positions import read_columns, read_positions
    from cluster_cli.catalog.reading import open_catalog
    from cluster_cli.catalog.selection import Selection
    from cluster_cli.cli.running import note_option_file
    from cluster_cli.errors import ClusterError, UsageError
    from cluster_cli.methods.gap import Randoms

    if not path.exists():
        raise UsageError(f"--reference must be box, pca, hull or a random catalog, and there is no file {path}")
    selection = Selection(columns=click.get_current_context().params["columns"])
    try:
        catalog = open_catalog(path, selection)
        if selection.columns:
            values = read_columns(catalog, selection.columns)
            points = values[np.isfinite(values).all(axis=1)]
        else:
            positions = read_positions(catalog, selection, False)
            points = np.column_stack([positions.ra, positions.dec])[positions.usable]
    except ClusterError as error:
        raise ClusterError(f"--reference {path}: {error}") from None
    note_option_file(path, points.tobytes())
    return Randoms(points, path.name)
