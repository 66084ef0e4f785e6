import numpy as np
import pytest

from benchmarks.sweep import Field, Tally, findable, mean_and_worst_tenth, random_field, tally
from cluster_cli.sky.mock import MockSettings, mock_catalog


@pytest.mark.parametrize("seed", range(8))
def test_the_truth_scores_1_and_no_labels_miss_all(seed):
    field = random_field(seed)
    count = field.is_findable.sum()
    assert count or not field.settings.clusters
    assert tally(field, field.mock.truth) == Tally(count, 0, 0)
    assert tally(field, np.full(len(field.mock.truth), -1)) == Tally(0, count, 0)
    assert str(random_field(seed)) == str(field)


def test_fragments_and_claims_in_the_field_are_false():
    settings = MockSettings(clusters=3)
    mock = mock_catalog(settings)
    field = Field(0, settings, mock, {}, np.array([True, True, False]))
    thirds = np.arange(len(mock.truth)) % 3
    assert tally(field, np.where(mock.truth == 0, 10 + thirds, mock.truth)) == Tally(1, 1, 3)
    assert tally(field, np.where(mock.truth == 2, 10 + thirds, mock.truth)) == Tally(2, 0, 0)
    assert tally(field, mock.truth + 1) == Tally(2, 0, 1)


@pytest.mark.parametrize(("members", "has_z", "expected"), [(60, True, True), (60, False, False), (5, True, False)])
def test_only_clear_clusters_are_findable(members, has_z, expected):
    settings = MockSettings(clusters=1, richness=(members, members), field_fraction=0.97, size=(0.3, 0.3), z_error=1e-4)
    assert findable(mock_catalog(settings), settings, has_z).tolist() == [expected]


def test_the_worst_tenth():
    tallies = [Tally(0, 0, 0)] * 18 + [Tally(0, 0, 1), Tally(1, 1, 1)]
    assert mean_and_worst_tenth(tallies) == pytest.approx((18.5 / 20, 0.25))
