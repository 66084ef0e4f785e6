import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.cosmology import Planck18

from cluster_cli.kernels.threads import using_threads
from cluster_cli.methods.clustering import Clustering
from cluster_cli.report.grouped import Grouped
from cluster_cli.report.measures import MEASURES
from cluster_cli.report.summary import summarise
from cluster_cli.sky.field import SkyField, TableField

C = 299_792.458


def summary_of(field, labels):
    summary = summarise(field, Clustering(np.asarray(labels)))
    return {column.name: column.values for column in summary.columns} | {"SEP": summary.separations}


def one_cluster(z, z_err=None):
    ra, dec = np.random.default_rng(0).normal(0, 0.01, (2, len(z)))
    return summary_of(SkyField.of(ra, dec, np.asarray(z), z_err), np.zeros(len(z), int))


def test_order_statistics_match_a_loop():
    rng = np.random.default_rng(0)
    labels, values = rng.integers(-1, 60, 300), np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300))
    rows = Grouped.rows_of(labels, 62)
    grouped = rows.sorting(values[rows.values])
    for label in range(62):
        own = np.sort(values[(labels == label) & np.isfinite(values)])
        n, i = len(own), np.arange(1, len(own))
        gapper = np.sqrt(np.pi) / (n * (n - 1)) * np.sum(i * (n - i) * np.diff(own)) if n > 1 else np.nan
        expected = [np.median(own), own.max(), gapper] if n else [np.nan] * 3
        np.testing.assert_allclose(
            [grouped.median()[label], grouped.largest()[label], grouped.gapper()[label]], expected
        )


def test_a_cluster_measures_the_same_among_many_as_alone_at_any_thread_count():
    rng = np.random.default_rng(0)
    sizes = [3, 150_000, 40_000, *rng.integers(1, 30, 8000)]
    labels = rng.permutation(np.repeat(np.arange(-1, len(sizes)), [1000, *sizes]))
    ra, dec, z = rng.normal([[10], [40], [0.3]], [[0.3], [0.1], [0.002]], (3, len(labels)))
    field = SkyField.of(ra, dec, np.where(rng.random(len(z)) < 0.1, np.nan, z))
    with using_threads(3):
        table = summary_of(field, labels)
    with using_threads(1):
        np.testing.assert_equal(summary_of(field, labels), table)
    for label in (0, 1, 2, 3, 4000, len(sizes) - 1):
        own = labels == label
        alone = summary_of(field.take(own), np.zeros(sizes[label], int))
        for name in MEASURES.keys() - {"ID", "EDGE", "COVERAGE"}:
            np.testing.assert_allclose(table[name][label], alone[name][0], rtol=1e-9, err_msg=name)
        centre = SkyCoord(table["RA"][label], table["DEC"][label], unit="deg")
        separations = centre.separation(SkyCoord(ra[own], dec[own], unit="deg")).deg
        np.testing.assert_allclose(table["SEP"][own], separations, atol=1e-11)
        assert table["R50"][label] == pytest.approx(np.median(separations))


@pytest.mark.parametrize("place", [(0.0, 0.0), (123.0, -89.5)])
@pytest.mark.parametrize("angle", [0.5, 30, 120])
def test_centre_radii_and_shape_of_a_cross(place, angle):
    centre = SkyCoord(*place, unit="deg")
    arms = centre.directional_offset_by((angle + np.arange(4) * 90) * units.deg, [0.04, 0.01] * 2 * units.deg)
    row = summary_of(SkyField.of(arms.ra.deg, arms.dec.deg, np.full(4, 0.2)), [0] * 4)
    assert centre.separation(SkyCoord(row["RA"], row["DEC"], unit="deg")).deg < 1e-9
    np.testing.assert_allclose(row["SEP"], [0.04, 0.01] * 2)
    measured = [row[name][0] for name in ("R50", "R_MAX", "ELLIPTICITY", "PA")]
    np.testing.assert_allclose(measured, [0.025, 0.04, 0.75, angle], rtol=1e-5)
    assert row["R_MAX_MPC"][0] == pytest.approx(Planck18.angular_diameter_distance(0.2).value * np.radians(0.04))


def test_dispersion_is_the_rest_frame_gapper_without_interlopers():
    z = [0.1981, 0.199, 0.1996, 0.2, 0.2003, 0.2009, 0.2015, 0.2027, 0.206]
    for row in one_cluster(z), one_cluster([*z, 0.05, 0.4, np.nan]):
        assert (row["Z"][0], row["N_Z"][0]) == (0.2003, 9)
        assert row["SIGMA_V"][0] == pytest.approx(582.8833824281124)


def test_errors_are_removed_and_the_quoted_error_is_the_true_scatter():
    rng, clusters, members = np.random.default_rng(0), 600, 40
    z = 0.5 + 1.5 / C * rng.normal(0, np.hypot(500, 200), clusters * members)
    field = SkyField.of(*rng.random((2, len(z))), z, np.full(len(z), 1.5 * 200 / C))
    table = summary_of(field, np.arange(len(z)) % clusters)
    assert table["SIGMA_V"].mean() == pytest.approx(500, rel=0.015)
    assert table["SIGMA_V"].std() == pytest.approx(table["SIGMA_V_ERR"].mean(), rel=0.1)


def test_photometric_scatter_is_no_velocity_dispersion():
    row = one_cluster(np.random.default_rng(0).normal(0.3, 0.02, 200))
    assert row["Z_SCATTER"][0] == pytest.approx(0.02, rel=0.15)
    assert np.isnan(row["SIGMA_V"][0])


@pytest.mark.parametrize("size", [1, 40])
def test_only_the_cluster_at_the_edge_is_flagged(size):
    rng = np.random.default_rng(0)
    places = np.vstack([rng.normal(0.5, 0.02, (50, 2)), rng.normal([0.99, 0.5], 0.02, (50, 2)), rng.random((3000, 2))])
    labels, inside = np.repeat([0, 1, -1], [50, 50, 3000]), places[:, 0] < 1
    assert summary_of(SkyField.of(*places[inside].T * size), labels[inside])["EDGE"].tolist() == [False, True]


def test_no_clusters_and_plain_columns_keep_the_schema():
    empty = summary_of(SkyField.of(np.arange(3.0), np.zeros(3), np.full(3, 0.1)), [-1] * 3)
    assert [len(empty[name]) for name in MEASURES] == [0] * len(MEASURES)
    table = summary_of(TableField.of(np.array([[0.0, 0], [2, 40], [9, 9]]), ("x", "Z"), "range"), [0, 0, -1])
    assert list(table)[: len(MEASURES)] == list(MEASURES)
    np.testing.assert_allclose(table["SEP"], [*[np.hypot(1 / 9, 20 / 40)] * 2, np.nan])
    np.testing.assert_allclose([table["CENTRE_x"][0], table["CENTRE_Z"][0]], [1, 20])
