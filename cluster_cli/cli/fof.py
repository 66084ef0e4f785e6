from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cluster_cli.cli.options import clustering_command, mass_option
from cluster_cli.errors import ClusterError, UsageError

if TYPE_CHECKING:
    from cluster_cli.methods.base import Method


@clustering_command("--columns", "--scale", "--use-z", "--seed", window=True, light=True)
@click.option(
    "--b0",
    type=float,
    default=0.08,
    metavar="B",
    help="The linking length across the line of sight, in mean spacings.  [default: 0.08]",
)
@click.option(
    "--r0", type=float, default=22.0, metavar="R", help="How many times longer it is along it.  [default: 22]"
)
@click.option("--area", type=float, metavar="DEG2", help="The survey's area.  [default: estimated]")
@click.option(
    "--density",
    metavar="VALUE|FILE",
    help="Galaxies per comoving Mpc^3, or a table of redshift and density.  [default: estimated]",
)
@click.option("--min-members", type=int, default=2, metavar="N", help="The smallest group.  [default: 2]")
@mass_option
def fof(density: str | None, **settings: Any) -> "Method":
    """Link groups in redshift space by GAMA's friends-of-friends.

    \b
    Example:
      cluster-cli fof survey.fits --area 60
    """
    from cluster_cli.methods.fof import FriendsOfFriends

    return FriendsOfFriends(density=None if density is None else _density(density), **settings)


def _density(text: str) -> float | tuple[tuple[float, float], ...]:
    from cluster_cli.catalog.positions import read_columns
    from cluster_cli.catalog.reading import open_catalog
    from cluster_cli.catalog.selection import Selection
    from cluster_cli.cli.running import note_option_file

    try:
        return float(text)
    except ValueError:
        pass
    try:
        table = open_catalog(Path(text), Selection(columns=("1", "2")))
        if len(table.headings) < 2:
            raise ClusterError("it needs two columns, of redshift and density")
        rows = read_columns(table, [heading.name for heading in table.headings[:2]])
    except ClusterError as error:
        raise UsageError(f"--density {text}: {error}") from None
    note_option_file(Path(text), rows.tobytes())
    return tuple((z, density) for z, density in rows.tolist())
