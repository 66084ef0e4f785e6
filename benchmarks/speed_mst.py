"""The exact spanning tree."""

import math

import numpy as np

from benchmarks.harness import Case
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.mock import MockSettings, mock_catalog


def million():
    mock = mock_catalog(MockSettings(galaxies=10**6, size=(7, 7)))
    return SkyField.of(mock.ra, mock.dec).points


def ours(points):
    from cluster_cli.methods.mst.spanning import spanning_tree

    return lambda: float(spanning_tree(points)[1].sum())


def quitefastmst(points):
    from quitefastmst import mst_euclid

    return lambda: float(np.sum(mst_euclid(points)[0]))


def mlpack(points):
    from mlpack import emst

    return lambda: float(emst(input_=points, copy_all_inputs=True)["output"][:, 2].sum())


CASES = [
    Case(
        "Exact spanning tree, 10^6 points",
        million,
        ours,
        {"quitefastmst": quitefastmst, "mlpack": mlpack},
        target=2,
        as_good=lambda our_length, their_length: math.isclose(our_length, their_length, rel_tol=1e-10),
    )
]
