from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cluster_cli.cli.options import FILE, clustering_command, mass_option, table_option

if TYPE_CHECKING:
    from cluster_cli.methods.base import Method


@clustering_command("--columns", "--scale", "--use-z", "--seed", window=True, light=True)
@click.option("--no-z", is_flag=True, help="Use positions alone, even if there are redshifts.")
@click.option("--min-members", type=int, default=3, metavar="N", help="The smallest cluster to list.  [default: 3]")
@mass_option
@table_option("members", help="Write every galaxy and cluster that may belong together, with the probability.")
@table_option("model", help="Write what was learned, as JSON.", flag="--save-model")
@click.option("--load-model", type=FILE, metavar="FILE", help="Learn nothing, and search under this saved model.")
def find(model: bool, load_model: Path | None, **settings: Any) -> "Method":
    """Find the clusters and their number, with no tuning.

    \b
    Example:
      cluster-cli find field.fits --plot field.png
    """
    from cluster_cli.cli.running import note_option_file
    from cluster_cli.methods.find import Finder
    from cluster_cli.methods.find.model_file import model_text

    finder = Finder(save_model=model, load_model=load_model, **settings)
    if load_model and finder.loaded:
        note_option_file(load_model, model_text(finder.loaded).encode())
    return finder
