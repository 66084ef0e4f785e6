"""The methods. Each is a package here, and a module of the same name in `cli`."""

from importlib import import_module
from typing import Any

# The class of each, by name. Nothing is imported until it is used, so that the command line starts without numba.
METHODS = {
    "find": "Finder",
    "measure": "Measurer",
    "fof": "FriendsOfFriends",
    "kmeans": "KMeans",
    "meanshift": "MeanShift",
    "gmm": "GaussianMixture",
    "mst": "SpanningTree",
    "gap": "Gap",
}


def method_class(name: str) -> Any:
    return getattr(import_module(f"{__name__}.{name}"), METHODS[name])
