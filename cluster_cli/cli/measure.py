import pickle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cluster_cli.cli.options import FILE, clustering_command, mass_option, table_option

if TYPE_CHECKING:
    from cluster_cli.methods.base import Method


@clustering_command("--columns", "--scale", "--use-z", "--group-by", "--tile-size", window=True, light=True)
@click.option("--at", metavar="RA,DEC[,Z]", help="One cluster's place, in ICRS degrees or sexagesimal.")
@click.option("--targets", type=FILE, metavar="LIST", help="A table of places; its columns carry through.")
@click.option("--no-z", is_flag=True, help="Use positions alone, even if there are redshifts.")
@mass_option
@table_option("members", help="Write every galaxy and cluster that may belong together, with the probability.")
def measure(targets: Path | None, **settings: Any) -> "Method":
    """Members, dispersion and mass of known clusters.

    With neither --at nor --targets, it measures the catalog's richest.

    \b
    Example:
      cluster-cli measure field.fits --at 15:16:45,+07:01:17,0.035 --plot cluster.png
    """
    from cluster_cli.cli.running import note_option_file
    from cluster_cli.methods.measure import Measurer

    measurer = Measurer(targets=targets, **settings)
    if targets:
        note_option_file(targets, pickle.dumps(measurer.given))
    return measurer
