import numpy as np
import pytest
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.cosmology import Planck18
from scipy import integrate, stats
from scipy.spatial import KDTree

from cluster_cli.errors import UsageError
from cluster_cli.kernels.threads import using_threads
from cluster_cli.sky.mock import MockSettings, mock_catalog


def mock(**settings):
    return mock_catalog(MockSettings(**settings))


def columns(field):
    return field.ra, field.dec, field.z, field.z_err, field.truth


def offsets(field, ra=150, dec=2):
    """Degrees east and north."""
    centre = SkyCoord(ra * u.deg, dec * u.deg)
    return np.array([x.deg for x in centre.spherical_offsets_to(SkyCoord(field.ra, field.dec, unit="deg"))])


def one_cluster(members=20_000, **settings):
    alone = {"clusters": 1, "field_fraction": 0, "size": (100, 100), "ellipticity": 0, "z_range": (0.3, 0.3)}
    field = mock(richness=(members, members), **alone | settings)
    return field, offsets(field, np.median(field.ra), np.median(field.dec))


def test_the_default_field():
    field = mock()
    richness = np.bincount(field.truth + 1)[1:]
    assert len(richness) == 24
    assert 20 <= richness.min() < richness.max() <= 300
    assert np.all(np.diff(richness) <= 0)
    assert np.mean(field.truth < 0) == pytest.approx(0.6, abs=0.001)
    assert np.abs(offsets(field)).max(axis=1) == pytest.approx(0.4, abs=0.002)
    assert field.z_err == pytest.approx(0.015 * (1 + field.z))
    assert abs(stats.spearmanr(np.arange(len(field.truth)), field.truth).statistic) < 0.05


@pytest.mark.parametrize("galaxies", [1, 2, 7, 1000, 70_001])
@pytest.mark.parametrize("field_fraction", [0, 0.6, 1])
def test_the_count_is_exact(galaxies, field_fraction):
    field = mock(galaxies=galaxies, field_fraction=field_fraction)
    assert {len(column) for column in columns(field)} == {galaxies}
    assert np.sum(field.truth >= 0) == round(galaxies * (1 - field_fraction))


def test_a_larger_catalog_is_a_larger_field_of_like_clusters():
    field = mock(galaxies=100_000)
    richness = np.bincount(field.truth + 1)[1:]
    assert len(richness) / np.prod(np.ptp(offsets(field), axis=1)) == pytest.approx(24 / 0.64, rel=0.01)
    quartiles = stats.truncpareto(0.5, 300 / 20, scale=20).ppf([0.25, 0.5, 0.75])
    assert np.quantile(richness, [0.25, 0.5, 0.75]) == pytest.approx(quartiles, rel=0.1)


@pytest.mark.parametrize(("ra", "dec"), [(0, 0), (359.9, -60), (10, 90), (200, -89.9)])
def test_the_field_is_the_same_anywhere(ra, dec):
    field = mock(ra=ra, dec=dec)
    assert np.all((field.ra >= 0) & (field.ra < 360))
    assert offsets(field, ra, dec) == pytest.approx(offsets(mock()), abs=1e-9)


def test_the_whole_sky_is_uniform():
    field = mock(size=(360, 180), galaxies=20_000, clusters=0)
    assert stats.kstest(field.ra, "uniform", (0, 360)).pvalue > 0.01
    assert stats.kstest(np.sin(np.radians(field.dec)), "uniform", (-1, 2)).pvalue > 0.01


def projected_nfw(r):
    return integrate.quad(lambda depth: 1 / (x := np.hypot(r, depth) / 0.2) / (1 + x) ** 2, 0, np.inf)[0]


@pytest.mark.parametrize(
    ("profile", "surface_density"),
    [
        ("nfw", projected_nfw),
        ("king", lambda r: (1 / np.hypot(1, 4 * r) - 1 / np.hypot(1, 6)) ** 2),
        ("plummer", lambda r: (0.45**2 + r**2) ** -2),
        ("gaussian", lambda r: stats.norm.pdf(r, scale=0.35)),
    ],
)
def test_radii_follow_the_profile(profile, surface_density):
    radii = np.hypot(*one_cluster(profile=profile)[1])
    edges = np.linspace(0, 1, 11)
    expected = np.array([integrate.quad(lambda r: r * surface_density(r), a, a + 0.1)[0] for a in edges[:-1]])
    found = np.histogram(radii / radii.max(), edges)[0] / len(radii)
    assert found == pytest.approx(expected / expected.sum(), abs=0.008)


def test_radii_are_set_in_mpc():
    near, far = (np.median(np.hypot(*one_cluster(z_range=(z, z))[1])) for z in (0.2, 0.8))
    distances = Planck18.angular_diameter_distance([0.2, 0.8]).value
    assert near / far == pytest.approx(distances[1] / distances[0], rel=0.01)


def test_clusters_have_the_stated_shapes_and_dispersions():
    field = mock(clusters=100, richness=(400, 400), field_fraction=0, size=(20, 20), z_error=0)
    xy, members = offsets(field), [field.truth == number for number in range(100)]
    axes = np.sqrt([np.linalg.eigvalsh(np.cov(xy[:, own])) for own in members])
    assert np.mean(1 - axes[:, 0] / axes[:, 1]) == pytest.approx(0.25, abs=0.04)
    dispersions = [299_792 * field.z[own].std() / (1 + field.z[own].mean()) for own in members]
    assert np.median(dispersions) == pytest.approx(900 * 4 ** (1 / 3), rel=0.05)


def test_redshift_errors_outliers_and_blanks():
    exact, blurred = (one_cluster(z_error=error)[0].z for error in (0, 0.05))
    assert np.std((blurred - exact) / (1 + exact)) == pytest.approx(0.05, rel=0.02)
    field = mock(richness=(50, 50), clusters=200, field_fraction=0, z_range=(2, 2), outliers=0.2, missing=0.1)
    assert np.isnan(field.z).mean() == pytest.approx(0.1, abs=0.01)
    assert np.mean(np.abs(field.z[~np.isnan(field.z)] - 2) > 0.2) == pytest.approx(0.2 * 0.84, abs=0.015)


def test_holes_are_empty_of_members_too():
    xy = offsets(mock(galaxies=60_000, clusters=300, size=(1, 1), holes=1)).T
    grid = np.stack(np.meshgrid(*[np.linspace(-0.5, 0.5, 200)] * 2), axis=-1)
    assert KDTree(xy).query(grid)[0].max() == pytest.approx(np.sqrt(0.01 / np.pi), rel=0.1)


def test_a_field_far_smaller_than_its_clusters():
    assert np.abs(offsets(mock(size=(1e-4, 1e-4), clusters=2))).max() <= 5.001e-5


def test_only_the_seed_changes_the_catalog():
    with using_threads(1):
        alone = mock(galaxies=140_000)
    with using_threads(3):
        np.testing.assert_equal(columns(mock(galaxies=140_000)), columns(alone))
    assert not np.any(mock(galaxies=140_000, seed=1).ra == alone.ra)


@pytest.mark.parametrize(
    ("settings", "option"),
    [
        ({"galaxies": 10**12}, "--galaxies"),
        ({"size": (360, 180)}, "--galaxies"),
        ({"galaxies": 10, "clusters": 20}, "--clusters"),
        ({"clusters": 3, "field_fraction": 1}, "--field-fraction"),
        ({"dec": float("nan")}, "--dec"),
        ({"richness": (30, 20)}, "--richness"),
        ({"profile": "square"}, "--profile"),
    ],
)
def test_impossible_settings_are_refused(settings, option):
    with pytest.raises(UsageError, match=option):
        mock(**settings)
