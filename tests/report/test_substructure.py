import numpy as np
import pytest
from astropy.table import Table
from scipy.stats import kstest

from cluster_cli import Measurer, cluster
from cluster_cli.report.substructure import dressler_shectman
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.sphere import ra_dec


def plain_sum(places, speeds):
    """As the paper has it."""
    total, size = 0, round(len(speeds) ** 0.5) + 1
    for place in places:
        own = speeds[np.argsort(np.linalg.norm(places - place, axis=1))[:size]]
        total += np.sqrt(size * ((own.mean() - speeds.mean()) ** 2 + (own.std() - speeds.std()) ** 2)) / speeds.std()
    return total


def test_it_agrees_with_a_plain_shuffle():
    rng = np.random.default_rng(3)
    places = rng.normal(size=(25, 2))
    speeds = rng.normal(size=25) + 0.5 * places[:, 0]
    plain = np.mean([plain_sum(places, rng.permutation(speeds)) >= plain_sum(places, speeds) for _ in range(600)])
    chances = [dressler_shectman(places, speeds, seed) for seed in range(20)]
    assert np.mean(chances) == pytest.approx(plain, abs=3 * np.sqrt(plain / 600) + 0.005)
    assert len(set(chances)) > 1 and chances[0] == dressler_shectman(places, speeds, 0)


def test_too_few_galaxies_give_no_answer():
    assert np.isnan(dressler_shectman(np.random.default_rng(0).normal(size=(9, 2)), np.arange(9.0), 0))


def test_relaxed_clusters_give_uniform_chances():
    mock = mock_catalog(MockSettings(clusters=200, richness=(30, 100), z_error=1e-4, size=(6, 6)))
    targets = Table([*ra_dec(mock.clusters.centre), mock.clusters.z], names=("RA", "DEC", "Z"))
    summary = cluster({"RA": mock.ra, "DEC": mock.dec, "Z": mock.z}, Measurer(targets=targets)).summary
    chances = np.array(summary["P_SUBSTRUCTURE"])
    assert np.isfinite(chances).sum() > 190
    assert kstest(chances[np.isfinite(chances)], "uniform").pvalue > 0.01


@pytest.mark.parametrize("seed", range(4))
def test_mergers_give_small_chances(seed):
    """A third as rich, 0.7 Mpc and 1,000 km/s apart."""
    rng = np.random.default_rng(seed)
    main = rng.normal([150, 2, 0], [0.06, 0.06, 700], (120, 3))
    infalling = rng.normal([150.1, 2, 1000], [0.03, 0.03, 450], (40, 3))
    ra, dec, speeds = np.vstack([main, infalling, rng.uniform([149, 1, -2e4], [151, 3, 2e4], (800, 3))]).T
    galaxies = {"RA": ra, "DEC": dec, "Z": 0.1 + 1.1 * speeds / LIGHT_SPEED}
    assert cluster(galaxies, Measurer(at=(150, 2, 0.1))).summary["P_SUBSTRUCTURE"][0] < 0.01
