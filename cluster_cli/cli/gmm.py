from typing import TYPE_CHECKING, Any

import click

from cluster_cli.cli.options import clustering_command, table_option

if TYPE_CHECKING:
    from cluster_cli.methods.base import Method


def _count_or_range(text: str | None) -> int | tuple[int, int] | None:
    if text is None:
        return None
    least, colon, most = text.partition(":")
    try:
        return (int(least), int(most)) if colon else int(least)
    except ValueError:
        raise click.BadParameter(f"{text!r} is not N or MIN:MAX", param_hint="'-k'") from None


@clustering_command()
@click.option("-k", metavar="N|MIN:MAX", help="The number of components.  [default: the best]")
@click.option("--model", metavar="NAME,...", help="mclust's covariance models, EII to VVV.  [default: all 14]")
@click.option(
    "--criterion",
    type=click.Choice(["bic", "icl"], case_sensitive=False),
    default="bic",
    help="What picks K and the model.  [default: bic]",
)
@click.option(
    "--background/--no-background",
    default=None,
    help="Add a uniform component for field galaxies.  [default: on the sky with no -k, if it fits better]",
)
@click.option(
    "--merge-modes/--no-merge-modes",
    default=None,
    help="Join the components under one peak.  [default: on the sky with no -k]",
)
@click.option("--bayesian", is_flag=True, help="Fit a variational mixture of at most -k components.")
@table_option("responsibilities", help="Write every galaxy's probability for every component.")
def gmm(k: str | None, model: str | None, **settings: Any) -> "Method":
    """Fit a mixture of Gaussians, choosing their number and shapes.

    \b
    Example:
      cluster-cli gmm field.fits -k 10:40 --model VII,VVV --background
    """
    from cluster_cli.methods.gmm import MODELS, GaussianMixture

    models = MODELS if model is None else tuple(name.strip().upper() for name in model.split(","))
    return GaussianMixture(k=_count_or_range(k), models=models, **settings)
