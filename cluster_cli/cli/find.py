from typing import TYPE_CHECKING

import click

from cluster_cli.cli.options import clustering_command

if TYPE_CHECKING:
    from cluster_cli.methods.base import Method


@clustering_command("--columns", "--scale", "--use-z", "--seed", window=True)
@click.option("--no-z", is_flag=True, help="Use positions alone, even if there are redshifts.")
@click.option("--min-members", type=int, default=3, metavar="N", help="The smallest cluster to list.  [default: 3]")
def find(no_z: bool, min_members: int) -> "Method":
    """Find the clusters and their number, with no tuning.

    \b
    Example:
      cluster-cli find field.fits --plot field.png
    """
    from cluster_cli.methods.find import Finder

    return Finder(no_z=no_z, min_members=min_members)
