from typing import TYPE_CHECKING

import click

from cluster_cli.cli.options import clustering_command
from cluster_cli.errors import UsageError

if TYPE_CHECKING:
    from cluster_cli.methods.base import Method


@clustering_command()
@click.option("-k", type=int, metavar="N", help="The number of clusters.  [required]")
@click.option("--restarts", type=int, default=10, metavar="N", help="Starts to take the best of.  [default: 10]")
def kmeans(k: int | None, restarts: int) -> "Method":
    """Split a catalog into K compact groups.

    \b
    Example:
      cluster-cli kmeans field.fits -k 24
    """
    if k is None:
        raise UsageError("kmeans needs -k N. To learn the number of clusters, run `cluster-cli find` or `gap`.")
    from cluster_cli.methods.kmeans import KMeans

    return KMeans(k, restarts)
