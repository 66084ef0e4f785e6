import numpy as np
import pytest

from cluster_cli import GaussianMixture, cluster
from cluster_cli.arrays import best_of_each, spread_rows


@pytest.mark.parametrize("seed", range(20))
def test_a_sample_is_small_enough_in_order_and_from_all_over(seed):
    n_rows, most = np.random.default_rng(seed).integers(1, [5000, 1000])
    rows = np.arange(n_rows)[spread_rows(n_rows, most)]
    assert min(n_rows, most) // 2 <= len(rows) <= most
    assert np.diff(rows, prepend=-1, append=n_rows).min() > 0
    assert np.diff(rows, prepend=-1, append=n_rows).max() <= 2 * np.ceil(n_rows / most)


@pytest.mark.parametrize("period", [2, 5, 10, 13, 21, 50])
def test_a_sample_sees_every_part_of_a_cycle(period):
    counts = np.bincount(spread_rows(1_000_000, 100_000) % period, minlength=period)
    assert counts == pytest.approx(100_000 / period, rel=0.02)


def test_clusters_that_take_turns_in_a_large_table_are_all_found():
    truth = np.arange(200_000) % 4
    ra, dec = np.random.default_rng(0).normal(np.divmod(truth, 2), 0.05)
    result = cluster({"RA": ra + 10, "DEC": dec}, GaussianMixture(k=4))
    assert list(result.summary["N"]) == [50_000] * 4


def test_the_best_of_each_group_is_its_first_among_equals():
    assert list(best_of_each(np.array([3, -1, 3, 0, 3, -1]), np.array([1.0, 2.0, 5.0, 0.0, 5.0, 1.0]))) == [1, 3, 2]
