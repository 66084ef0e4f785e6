import numpy as np
import pytest

from cluster_cli.methods.meanshift.binning import binned
from cluster_cli.methods.meanshift.lattice import occupied_cells
from cluster_cli.methods.meanshift.peaks import dominant_peaks
from cluster_cli.methods.meanshift.trajectories import quantise


@pytest.mark.parametrize("radius", [0.01, 0.1, 2.0])
def test_peaks_are_claimed_from_the_highest_down(radius, monkeypatch):
    monkeypatch.setattr("cluster_cli.methods.meanshift.peaks._CHUNK", 30)
    rng = np.random.default_rng(0)
    peaks, heights = rng.random((500, 2)), rng.integers(20, size=500).astype(float)
    owners = np.full(500, -1)
    for row in np.lexsort((peaks[:, 0], heights))[::-1]:
        if owners[row] < 0:
            owners[(owners < 0) & (np.linalg.norm(peaks - peaks[row], axis=1) <= radius)] = row
    np.testing.assert_array_equal(dominant_peaks(peaks, heights, radius), owners)


@pytest.mark.parametrize("shape", [(1, 2), (2, 1), (3000, 2), (3000, 7)])
def test_points_are_grouped_by_their_cells(shape):
    points = np.random.default_rng(0).normal(size=shape)
    corners, cell_of = occupied_cells(points, 0.25)
    np.testing.assert_array_equal(corners[cell_of], np.floor(points * 4) / 4)
    assert len(corners) == len(np.unique(corners, axis=0))


def test_binning_keeps_the_count_mean_and_covariance():
    galaxies = quantise(np.random.default_rng(0).normal(size=(5000, 2)) @ [[2, 1], [0, 1]])
    points, weights = binned(galaxies.copy())
    assert len(points) < 500
    assert weights.sum() == len(galaxies)
    np.testing.assert_allclose(np.average(points, axis=0, weights=weights), galaxies.mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(np.cov(points.T, aweights=weights, ddof=0), np.cov(galaxies.T, ddof=0), atol=1e-6)
