import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.cosmology import Planck18
from scipy.spatial import KDTree
from sklearn.cluster import DBSCAN

from cluster_cli.errors import UsageError
from cluster_cli.kernels.threads import using_threads
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.sphere import ra_dec, unit_vectors


def mock(**settings):
    return mock_catalog(MockSettings(**settings))


def test_subclumps_are_close_in_place_and_velocity():
    def neighbours(lumpiness):
        field = mock(clusters=100, richness=(200, 200), field_fraction=0, size=(30, 30), z_error=0, lumpiness=lumpiness)
        known, vectors = field.clusters, unit_vectors(field.ra, field.dec)
        velocity = 299_792 * (field.z - known.z[field.truth]) / ((1 + known.z) * known.dispersion)[field.truth]
        distances, rows = KDTree(vectors).query(vectors, [2])
        return np.median(distances), np.corrcoef(velocity, velocity[rows[:, 0]])[0, 1], velocity.std()

    smooth, lumpy = neighbours(0), neighbours(0.6)
    assert lumpy[0] < 0.7 * smooth[0]
    assert abs(smooth[1]) < 0.03 < 0.25 < lumpy[1]
    assert (smooth[2], lumpy[2]) == pytest.approx((1, 1), abs=0.06)


def test_repeats():
    field = mock(repeats=0.2, repeat_offset=0.05)
    places, again = SkyCoord(field.ra, field.dec, unit="deg"), field.is_repeat
    rows, apart, _ = places[again].match_to_catalog_sky(places[~again])
    assert sorted(field.ra[~again]) == sorted(mock().ra)
    assert again.sum() / (~again).sum() == pytest.approx(0.2, abs=0.02)
    assert apart.arcsec == pytest.approx(0.05, rel=1e-4)
    assert np.array_equal(field.truth[again], field.truth[~again][rows])
    assert np.std((field.z[again] - field.z[~again][rows]) / field.z_err[again]) == pytest.approx(2**0.5, rel=0.1)


def test_rounding_and_piles():
    clean, field = mock(ra=0), mock(ra=0, position_step=0.01, z_step=0.01)
    np.testing.assert_equal(
        (field.ra, field.dec, field.z), (clean.ra.round(2) % 360, clean.dec.round(2), clean.z.round(2))
    )
    z = mock(ra=0, pile=0.1).z
    piled = z[z != clean.z]
    assert (len(piled) / len(z), piled.mean(), piled.std()) == pytest.approx((0.1, 0.4, 0.004), rel=0.12)
    assert set(mock(pile=1, pile_width=0).z) == {0.4}


def test_the_west_lacks_distant_galaxies():
    field = mock(clusters=0, galaxies=40_000, shallow=0.5, z_error=0)
    counts = np.histogram2d(field.ra, field.z, [[0, 150, 360], [0, 0.375, 9]])[0]
    assert counts == pytest.approx(np.array([[10_000, 5000], [10_000, 10_000]]), rel=0.04)
    assert field.window.coverage(unit_vectors(np.array([149.9, 150.1, 160]), np.full(3, 2)), 1).tolist() == [0.5, 1, 0]


@pytest.mark.parametrize("count", [1, 4, 7])
def test_pointings_are_separate(count):
    field = mock(clusters=0, galaxies=8000, size=(2, 1), pointings=count)
    assert set(DBSCAN(0.05, min_samples=1).fit_predict(np.c_[field.ra, field.dec])) == set(range(count))


def test_masks_take_members_where_the_window_says():
    sky = {"clusters": 200, "dec": -50, "holes": 3}
    whole, field = mock(**sky), mock(masked=0.25, **sky)
    is_seen = field.window.coverage(unit_vectors(whole.ra, whole.dec)) > 0
    assert sorted(field.ra) == sorted(whole.ra[is_seen])
    assert np.array_equal(field.clusters.richness, np.bincount(whole.truth + 1)[1:])
    assert np.sum(field.truth >= 0) / field.clusters.richness.sum() == pytest.approx(0.75, abs=0.04)
    randoms = field.window.randoms(20_000)
    assert field.window.coverage(randoms).all()
    assert len(randoms) / 20_000 == pytest.approx(0.75, abs=0.02)


def test_a_cutout_is_round_about_the_richest_cluster():
    field = mock(cutout=1.5, galaxies=50_000, clusters=24, holes=200)
    centre = SkyCoord(*ra_dec(field.clusters.centre[0]), unit="deg")
    angles = centre.separation(SkyCoord(field.ra, field.dec, unit="deg")).radian
    assert angles.max() * Planck18.angular_diameter_distance(field.clusters.z[0]).value == pytest.approx(1.5, rel=0.01)
    assert np.bincount(field.truth + 1)[1:].argmax() == 0


def test_threads_change_nothing():
    flawed = {"galaxies": 70_000, "repeats": 0.1, "masked": 0.1, "shallow": 0.5, "lumpiness": 0.3}
    with using_threads(1):
        alone = mock(**flawed)
    with using_threads(3):
        shared = mock(**flawed)
    np.testing.assert_equal((shared.ra, shared.z, shared.truth), (alone.ra, alone.z, alone.truth))


@pytest.mark.parametrize(
    ("settings", "option"),
    [
        ({"cutout": 1, "clusters": 0}, "--cutout"),
        ({"masked": 0.5, "mask_radius": 0.001}, "--mask-radius"),
        ({"cutout": 0.001, "pointings": 4}, "--galaxies"),
        ({"z_step": -1}, "--z-step"),
    ],
)
def test_impossible_flaws_are_refused(settings, option):
    with pytest.raises(UsageError, match=option):
        mock(**settings)
