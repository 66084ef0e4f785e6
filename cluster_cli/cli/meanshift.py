from typing import TYPE_CHECKING

import click

from cluster_cli.cli.options import clustering_command

if TYPE_CHECKING:
    from cluster_cli.methods.base import Method


@clustering_command("--seed")
@click.option(
    "--bandwidth",
    metavar="LENGTH|auto|self-coverage",
    default="auto",
    show_default=True,
    help="The Gaussian's standard deviation or the flat kernel's radius, such as 2arcmin or 0.5Mpc.",
)
@click.option(
    "--kernel",
    type=click.Choice(["gaussian", "flat"]),
    default="gaussian",
    show_default=True,
    help="How nearby galaxies are weighted.",
)
@click.option(
    "--min-members",
    metavar="N",
    default=1,
    show_default=True,
    help="Galaxies in smaller basins are field galaxies.",
)
def meanshift(bandwidth: str, kernel: str, min_members: int) -> "Method":
    """Label each galaxy by the density peak that it climbs to.

    \b
    Example:
      cluster-cli meanshift field.fits --bandwidth 2arcmin
    """
    from cluster_cli.methods.meanshift import MeanShift

    return MeanShift(bandwidth=bandwidth, kernel=kernel, min_members=min_members)
