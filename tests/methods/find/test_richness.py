import numpy as np
import pytest

from benchmarks.accuracy_flaws import pulls, richness_kept, under_a_hole
from benchmarks.finding import find, matched
from benchmarks.hard_fields import holed_cluster, mock
from cluster_cli import ClusterError
from cluster_cli.sky.sphere import unit_vectors
from tests.survey_support import write_window


@pytest.mark.parametrize("has_mask", [True, False])
def test_a_hole_on_a_cluster_is_made_up_for_and_flagged(has_mask, tmp_path):
    seeds, shares_seen = range(3), []
    for drawn, shares in map(holed_cluster, seeds):
        shares_seen.append(shares(unit_vectors(drawn.ra, drawn.dec))[drawn.truth == 0].mean())
    richness, coverage, edge = np.mean([under_a_hole(seed, tmp_path if has_mask else None) for seed in seeds], axis=0)
    assert np.mean(shares_seen) < 0.7
    assert richness == pytest.approx(90, rel=0.15)
    assert coverage == pytest.approx(np.mean(shares_seen), abs=0.1)
    assert edge == 1


def test_a_quarter_of_the_sky_in_holes_keeps_the_mean_richness(tmp_path):
    assert richness_kept(range(3), tmp_path) == pytest.approx(1, abs=0.05)


def test_clusters_far_from_any_edge_are_covered():
    drawn = mock(size=(1.5, 1.5), clusters=20)
    rows = matched(drawn.truth, find(drawn.ra, drawn.dec, drawn.z))[1]
    inner = rows[np.maximum(np.abs(rows["RA"] - 150), np.abs(rows["DEC"] - 2)) < 0.55]
    assert len(inner) >= 5
    assert inner["COVERAGE"].min() > 0.95
    assert not inner["EDGE"].any()


def test_the_errors_cover_the_truth_two_times_in_three():
    richness, z = np.mean(np.abs(pulls(range(6))) <= 1, axis=1)
    assert richness == pytest.approx(0.68, abs=0.1)
    assert z == pytest.approx(0.68, abs=0.1)


def test_a_mask_that_covers_no_galaxy_is_refused(tmp_path):
    drawn = mock(clusters=3)
    write_window("--mask", tmp_path / "mask.fits", (10, 12), (1, 3))
    with pytest.raises(ClusterError, match="100% of the galaxies lie where --mask"):
        find(drawn.ra, drawn.dec, mask=tmp_path / "mask.fits")
