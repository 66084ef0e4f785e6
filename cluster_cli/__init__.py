"""Find clusters in galaxy catalogs.

>>> from cluster_cli import Finder, cluster
>>> cluster("sample_data/field.fits", Finder()).summary  # doctest: +SKIP
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cluster_cli.errors import ClusterError as ClusterError
from cluster_cli.methods import METHODS

__version__ = "0.1.0"

if TYPE_CHECKING:
    from cluster_cli.methods.find import Finder as Finder
    from cluster_cli.methods.fof import FriendsOfFriends as FriendsOfFriends
    from cluster_cli.methods.gap import Gap as Gap
    from cluster_cli.methods.gmm import GaussianMixture as GaussianMixture
    from cluster_cli.methods.kmeans import KMeans as KMeans
    from cluster_cli.methods.meanshift import MeanShift as MeanShift
    from cluster_cli.methods.measure import Measurer as Measurer
    from cluster_cli.methods.mst import SpanningTree as SpanningTree
    from cluster_cli.run.api import Result as Result
    from cluster_cli.run.api import cluster as cluster
    from cluster_cli.run.api import plot as plot
    from cluster_cli.run.api import score as score
    from cluster_cli.run.match_api import Match as Match
    from cluster_cli.run.match_api import match as match

# Imported on first use, so that the command line starts without numba and astropy.
_HOMES = {
    **dict.fromkeys(("Result", "cluster", "plot", "score"), "run.api"),
    **dict.fromkeys(("Match", "match"), "run.match_api"),
    **{name: f"methods.{package}" for package, name in METHODS.items()},
}
__all__ = ["ClusterError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
