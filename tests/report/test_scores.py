from collections import Counter

import numpy as np
import pytest
from astropy.io import fits
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from cluster_cli.report.scores import agreement, score
from tests.support import DATA, partition, real_catalog


def noisy_copy(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 600)
    truth = rng.geometric(rng.uniform(0.02, 0.7), n) - 2
    return truth, np.where(rng.random(n) < rng.random(), rng.permutation(truth), truth)


@pytest.mark.parametrize(
    ("column", "min_members", "completeness", "purity", "s"),
    [
        (4, 2, 23 / 30, 23 / 32, 0.4640215248617349),
        (4, 5, 21 / 25, 19 / 20, 0.6875918306839692),
        (5, 2, 26 / 30, 26 / 37, 0.5094581812402046),
        (5, 5, 23 / 25, 20 / 20, 0.7814196087510129),
    ],
)
def test_s_is_nessies(column, min_members, completeness, purity, s):
    truth, labels = np.loadtxt(DATA / "fof_toy.csv", int, delimiter=",", skiprows=1, usecols=(3, column)).T
    scores = score(truth, labels, min_members)
    assert (scores.completeness, scores.purity, scores.s) == pytest.approx((completeness, purity, s))
    assert scores.f1 == pytest.approx(2 / (1 / completeness + 1 / purity))


def test_the_eco_surveys_own_finder():
    table = fits.getdata(real_catalog("truth/eco_mock.fits"))
    scores = score(table["HALO_ID"], table["FOF_ID"], 5)
    assert (scores.s, scores.f1) == pytest.approx((0.28, 0.73), abs=0.005)


@pytest.mark.parametrize("seed", range(20))
def test_against_sets_and_scikit_learn(seed):
    (truth, labels), least = noisy_copy(seed), 1 + seed % 4
    scores = score(truth, labels, least)

    def matched(groups, others):
        counted = [group for group in partition(groups) if len(group) >= least]
        return len(counted), sum(2 * len(a & b) > max(len(a), len(b)) for a in counted for b in partition(others))

    def pooled(groups):
        sizes = Counter(groups)
        return [group if sizes[group] >= least else -1 for group in groups]

    assert (scores.n_true, scores.n_true_matched) == matched(truth, labels)
    assert (scores.n_found, scores.n_found_matched) == matched(labels, truth)
    assert scores.ari == pytest.approx(adjusted_rand_score(pooled(truth), pooled(labels)), abs=1e-12)
    assert scores.ami == pytest.approx(adjusted_mutual_info_score(pooled(truth), pooled(labels)), abs=1e-9)
    assert agreement(truth, labels, least) == scores.ari


def test_large_classes_neither_overflow_nor_lose_their_tails():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=300_000)
    labels = np.where(rng.random(len(truth)) < 0.9, rng.integers(4, size=len(truth)), truth)
    scores = score(truth, labels)
    assert scores.ari == pytest.approx(adjusted_rand_score(truth, labels), abs=1e-12)
    assert scores.ami == pytest.approx(adjusted_mutual_info_score(truth, labels), abs=1e-10)


def test_many_distinct_sizes_lose_no_precision():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(151), [*rng.integers(1, 500, 150), 20_000])
    labels = rng.permutation(truth) // 2
    labels[::3] = truth[::3]
    assert score(truth, labels).ami == pytest.approx(adjusted_mutual_info_score(truth, labels), abs=1e-10)


def test_numbering_does_not_matter():
    truth, labels = noisy_copy(3)
    renamed = np.where(truth < 0, -99, 2**62 - truth)
    assert vars(score(renamed, np.where(labels < 0, -2, labels))) == pytest.approx(vars(score(truth, labels)))


def test_half_is_not_a_match():
    assert score([0, 0, 0, 0], [0, 0, 1, 1]).f1 == 0
    assert score([0, 0, 0, 0], [0, 0, 0, -1]).f1 == 1


@pytest.mark.parametrize("labels", [[0], [0, 1, 2], [5, 5, 5], [0, 0, -1]])
def test_a_copy_is_perfect(labels):
    scores = score(labels, labels)
    assert (scores.f1, scores.s, scores.ari, scores.ami) == (1, 1, 1, 1)


def test_finding_nothing_scores_nothing():
    scores = score([0, 0, 1, 1], [-1, -1, -1, -1])
    assert (scores.f1, scores.s, scores.ari, scores.ami) == pytest.approx((0, 0, 0, 0))
