import numpy as np
import pytest

from cluster_cli.kernels.threads import using_threads
from cluster_cli.kernels.tree import build_tree
from cluster_cli.methods.mst import constants, watershed
from cluster_cli.methods.mst.constants import LEAF_SIZE, NEIGHBOURS
from cluster_cli.methods.mst.pieces import radii, weigh
from cluster_cli.methods.mst.spacing import mean_square_spacing
from cluster_cli.methods.mst.spanning import spanning_edges
from cluster_cli.methods.mst.watershed import Watershed
from tests.support import partition


def naive_flood(points, density, ends, lengths, levels, radius):
    """One edge at a time over the whole field."""
    basins, saddles = np.arange(len(points)), []
    for edge in np.lexsort((lengths, -levels)):
        a, b = (basins == basins[end] for end in ends[edge])
        contrast = min((density[own].mean() - levels[edge]) / np.sqrt(1 / own.sum() + 1 / NEIGHBOURS) for own in (a, b))
        evidence = contrast + np.log(min(a.sum(), b.sum(), constants.ENOUGH_MEMBERS))
        evidence -= constants.HOST_WEIGHT * np.log(a.sum() + b.sum())
        if radius:
            apart = np.linalg.norm(points[a].mean(axis=0) - points[b].mean(axis=0)) / radius
            evidence += constants.SEPARATION_WEIGHT * np.clip(np.log(apart / constants.USUAL_SEPARATION), -1, 0.5)
        if contrast > constants.LEAST_CONTRAST and evidence > constants.ENOUGH_EVIDENCE:
            saddles.append(edge)
        else:
            basins[b] = basins[ends[edge, 0]]
    return saddles, partition(basins)


@pytest.mark.parametrize("radius", [0.0, 0.02])
def test_patches_flood_as_the_whole_field_does(radius, monkeypatch):
    rng = np.random.default_rng(0)
    clumps = rng.normal(rng.random((20, 2)).repeat(40, axis=0), 0.015)
    tree = build_tree(np.vstack([clumps, rng.random((401, 2))]), LEAF_SIZE)
    (ends, lengths), density = spanning_edges(tree), -np.log(mean_square_spacing(tree))
    field = tree.points, density, ends, lengths, density[ends].min(axis=1)
    expected = naive_flood(*field, radius)
    assert len(expected[0]) > 10
    monkeypatch.setattr(watershed, "EDGES_A_CALL", 70)
    for patch in (7, 300, 2000):
        monkeypatch.setattr(watershed, "_PATCH", patch)
        with using_threads(4):
            saddles, basins = Watershed(*field).basins(radius)
        assert (saddles.tolist(), partition(basins)) == expected


def test_the_evidence_and_radii_of_pieces():
    rng = np.random.default_rng(0)
    pieces, density, floors = rng.integers(9, size=250), rng.normal(size=250), rng.normal(size=9)
    points = rng.normal(1e6, 1, (250, 2))
    contrasts = [np.maximum(density[pieces == piece] - floors[piece], 0) for piece in range(9)]
    ratios = [np.sum(own + np.exp(-own) - 1) - max(len(own) / NEIGHBOURS - 2, 2) for own in contrasts]
    np.testing.assert_allclose(weigh(pieces, density, floors), ratios - np.log(250))
    variances = [points[pieces == piece].var(axis=0).sum() for piece in range(1, 9)]
    np.testing.assert_allclose(radii(pieces - 1, points), [np.sqrt(variances), np.bincount(pieces)[1:]])
