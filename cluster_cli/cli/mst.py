from typing import TYPE_CHECKING, Any

import click

from cluster_cli.cli.options import clustering_command, table_option

if TYPE_CHECKING:
    from cluster_cli.methods.base import Method


@clustering_command()
@click.option("--length", metavar="LENGTH", help="Cut edges longer than this, such as 1arcmin or 0.3Mpc.")
@click.option("--percentile", type=float, metavar="P", help="Cut edges above this percentile of length.")
@click.option("-k", type=int, metavar="N", help="Cut the longest edges, to leave N pieces.")
@click.option(
    "--min-members", type=int, metavar="N", help="Smaller pieces are field galaxies.  [default: 2; 1 with -k]"
)
@table_option("edges", help="Write the tree's edges, and which were cut.")
@click.option("--centrality", is_flag=True, help="Add degree, betweenness, closeness and environment.")
def mst(**settings: Any) -> "Method":
    """Cut the minimum spanning tree at a level to suit each cluster.

    \b
    Example:
      cluster-cli mst field.fits --length 1arcmin --edges edges.fits
    """
    from cluster_cli.methods.mst import SpanningTree

    return SpanningTree(**settings)
