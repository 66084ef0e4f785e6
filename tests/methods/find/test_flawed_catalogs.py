from functools import cache

import numpy as np
import pytest

from benchmarks.finding import find, labels_of, mock_f1
from benchmarks.hard_fields import HARMLESS_FLAWS, mock
from benchmarks.sweep import found_labels, mean_and_worst_tenth, random_field, tally
from cluster_cli.sky.sphere import normalised, ra_dec


@cache
def f1_of_mock(**settings):
    return mock_f1(mock(**settings))


@pytest.mark.parametrize("name", HARMLESS_FLAWS)
def test_a_flaw_of_listing_changes_little(name):
    settings, flaw = HARMLESS_FLAWS[name]
    assert f1_of_mock(**settings, **flaw) >= f1_of_mock(**settings) - 0.03


def test_one_redshift_for_all_is_as_none():
    field = mock(clusters=10)
    alike = find(field.ra, field.dec, np.full(len(field.ra), 0.3))
    assert len(alike.summary) > 5
    assert np.array_equal(labels_of(alike), labels_of(find(field.ra, field.dec)))


@pytest.mark.parametrize("seed", range(3))
def test_a_pile_of_redshifts_is_no_cluster(seed):
    field = mock(seed=seed, field_fraction=1, galaxies=5000, pile=0.1)
    assert not np.any(np.abs(find(field.ra, field.dec, field.z).summary["Z"] - 0.4) < 0.05)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_deeper_half_of_a_field_is_no_cluster(seed):
    field = mock(seed=seed, field_fraction=1, galaxies=5000, shallow=0.5)
    assert not find(field.ra, field.dec, field.z).summary


def test_random_kinds_of_field():
    mean, worst = mean_and_worst_tenth([tally(field, found_labels(field)) for field in map(random_field, range(20))])
    assert mean >= 0.95
    assert worst >= 0.7


def scattered(count):
    return np.random.default_rng(count).uniform([10, 0, 0.1], [11, 1, 0.5], (count, 3)).T


def all_sky(count, seed=0):
    rng = np.random.default_rng(seed)
    return np.array([*ra_dec(normalised(rng.normal(size=(count, 3)))), rng.uniform(0.01, 0.1, count)])


NO_CLUSTERS = {
    **{f"{count} galaxies": scattered(count) for count in (1, 2, 3, 12)},
    "along the equator": scattered(300) * [[1], [0], [1]],
    "along a meridian": scattered(300) * [[0], [1], [1]],
    "along a diagonal": scattered(300)[[0, 0, 2]],
    "12 over the sky": all_sky(12),
    "at both poles": np.array([[0, 0], [90, -90], [0.1, 0.1]]),
    "one galaxy, 50 times": np.repeat(scattered(1), 50, axis=1),
    "at one place": scattered(50) * [[0], [0], [1]] + [[10], [5], [0]],
    "blank redshifts": scattered(300) * [[1], [1], [np.nan]],
    "blueshifts": all_sky(300) * [[1], [1], [-0.02]],
}


@pytest.mark.parametrize("use_z", [False, True])
@pytest.mark.parametrize("name", NO_CLUSTERS)
def test_odd_catalogs_with_nothing_to_find(name, use_z):
    result = find(*NO_CLUSTERS[name][: 2 + use_z])
    assert not result.summary
    assert set(labels_of(result)) == {-1}


@pytest.mark.parametrize("use_z", [False, True])
def test_the_whole_sky_holds_as_few_false_clusters_as_a_small_field(use_z):
    assert sum(len(find(*all_sky(1000, seed)[: 2 + use_z]).summary) for seed in range(10)) <= 2


def test_a_cluster_so_near_that_some_members_approach_us():
    rng = np.random.default_rng(0)
    members = rng.normal([187, 12, 0.003], [1, 1, 0.0025], (200, 3))
    galaxies = np.vstack([members, rng.uniform([177, 2, 0], [197, 22, 0.05], (600, 3))])
    result = find(*galaxies.T)
    assert len(result.summary) == 1
    assert np.mean(labels_of(result)[galaxies[:, 2] < 0] == 0) > 0.9
