"""The order of a catalog's rows changes nothing."""

import numpy as np
import pytest
from astropy.table import Table

from cluster_cli.sky.order import canonical_order, slant
from cluster_cli.sky.projection import Projection
from cluster_cli.sky.sphere import unit_vectors
from tests.support import partition
from tests.survey_support import facts_of, mock_table

COMMANDS = ["kmeans -k 30", "meanshift", "gap --references 3 --restarts 1", "gmm --model VII", "mst", "mst -k 40"]


@pytest.fixture
def small_samples(monkeypatch):
    """Catalogs of hundreds are then sampled, and read in pieces, as those of millions are."""
    for name in [
        "sky.projection.ORIENTATION_SAMPLE",
        "methods.kmeans.method.RESTART_ROWS",
        "methods.meanshift.method.SAMPLE",
        "methods.gap.method.SAMPLE_ROWS",
        "methods.gmm.method.SEARCH_ROWS",
        "parts.tiles.sorting.TASK_GALAXIES",
        "parts.tiles.ranks.TASK_GALAXIES",
    ]:
        monkeypatch.setattr(f"cluster_cli.{name}", 250)
    monkeypatch.setattr("cluster_cli.methods.kmeans.method.RESTART_ROWS_PER_CENTRE", 1)


def outcome(run, table, rows, *words):
    table[rows].write("field.fits", overwrite=True)
    (facts,) = facts_of(run(*words, "field.fits", "--json", "--overwrite"))
    return partition(Table.read(facts["output"])["ID_CLUSTER"][np.argsort(rows)]), facts["parameters"]


def assert_order_has_no_say(run, table, words, shuffled_words=()):
    groups, parameters = outcome(run, table, np.arange(len(table)), *words)
    rows = np.random.default_rng(0).permutation(len(table))
    assert outcome(run, table, rows, *words, *shuffled_words) == (groups, parameters)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("options", ["", "--use-z", "--columns RA,DEC --scale std"])
def test_shuffled_rows_with_ties_and_repeats(run, command, options):
    table = mock_table(500, clusters=5, position_step=0.004, repeats=0.1, missing=0.05)
    assert_order_has_no_say(run, table, f"{command} {options}".split())


@pytest.mark.parametrize("command", COMMANDS[:4])
def test_shuffled_rows_that_are_sampled(run, small_samples, command):
    assert_order_has_no_say(run, mock_table(900, clusters=5), command.split())


@pytest.mark.parametrize("command", ["kmeans -k 30", "meanshift", "gmm --model VII"])
def test_shuffled_rows_in_tiles_give_the_result_of_one_piece(run, small_samples, command):
    assert_order_has_no_say(run, mock_table(900, clusters=5), command.split(), ("--tile-size", 0.3, "--jobs", 1))


@pytest.mark.parametrize("seed", range(10))
def test_the_order_is_a_plain_sort_even_where_values_are_close_or_equal(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 3000), rng.integers(1, 5)
    points = rng.integers(-3, 3, shape) * 10.0 ** rng.integers(-18, 18, shape[1])
    np.testing.assert_array_equal(points[canonical_order(points)], points[np.lexsort((*points.T, slant(points)))])


def test_the_frame_of_a_large_field_is_the_same_to_the_last_bit():
    rng = np.random.default_rng(0)
    vectors = unit_vectors(*rng.uniform(10, 11, (2, 100_000)))
    np.testing.assert_array_equal(Projection.of(vectors).frame, Projection.of(rng.permutation(vectors)).frame)
