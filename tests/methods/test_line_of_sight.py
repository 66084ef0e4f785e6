import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from cluster_cli.errors import ClusterError
from cluster_cli.methods.kmeans import KMeans
from cluster_cli.methods.line_of_sight import fit_with_redshifts
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.redshifts import line_of_sight_scale, one_per_cluster


def clusters(scatter, count=20, members=50, width=0.01, side=1.0):
    rng = np.random.default_rng(1)
    truth = np.repeat(np.arange(count), members)
    ra, dec = rng.normal(rng.uniform(0, side, (2, count))[:, truth], width)
    z = np.expm1(rng.normal(np.linspace(0.1, 0.45, count)[truth], scatter))
    return SkyField.of(ra, dec, z), truth


@pytest.mark.parametrize("scatter", [0.002, 0.015])
@pytest.mark.parametrize("width", [0.002, 0.02])
def test_a_cluster_comes_out_round_with_spectra_and_with_photometry(scatter, width):
    assert line_of_sight_scale(clusters(scatter, width=width)[0]) * scatter == pytest.approx(width, rel=0.3)


@pytest.mark.parametrize("scatter", [0, 0.002, 0.015])
def test_clusters_in_one_line_of_sight_come_apart(scatter):
    field, truth = clusters(scatter, count=3, side=0)
    assert adjusted_rand_score(truth, fit_with_redshifts(KMeans(3), field, 0).labels) == 1


def test_galaxies_without_a_redshift_are_placed_by_position():
    field, truth = clusters(0.002, count=4, width=0.001)
    field.z[::5] = np.nan
    result = fit_with_redshifts(KMeans(4), field, 0)
    assert adjusted_rand_score(truth, result.labels) == 1
    assert "40 galaxies have no redshift" in result.notes[0]
    field.z[:] = np.nan
    with pytest.raises(ClusterError, match="needs redshifts"):
        fit_with_redshifts(KMeans(4), field, 0)


@pytest.mark.parametrize(("count", "side"), [(20, 1.0), (6000, 17.0)])
def test_one_value_per_cluster_is_not_confused_with_rounding(count, side):
    shared, rounded = (clusters(scatter, count, side=side)[0] for scatter in (0, 0.015))
    assert one_per_cluster(shared.points, shared.z)
    assert not one_per_cluster(rounded.points, rounded.z.round(2))
