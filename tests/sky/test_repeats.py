import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from scipy.spatial import KDTree

from cluster_cli.catalog.galaxies import Galaxies
from cluster_cli.methods.find import Finder
from cluster_cli.parts.mending import Precision
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.repeats import CloseRows
from cluster_cli.sky.sphere import normalised, ra_dec, unit_vectors
from tests.support import real_catalog


def mock(**settings):
    return mock_catalog(MockSettings(**settings))


def representatives(ra, dec, z=None, z_err=None):
    columns = {name: values for name, values in {"z": z, "z_err": z_err}.items() if values is not None}
    galaxies = Galaxies((ra, dec), columns)
    listings = Precision.of(galaxies, Finder()).listings(galaxies)
    return listings.representatives(listings.tally())


def n_repeats(*columns):
    return len(columns[0]) - len(np.unique(representatives(*columns)))


@pytest.mark.parametrize("offset", [0, 0.1, 0.9])
@pytest.mark.parametrize(("ra", "dec"), [(150, 2), (0, -60), (0, 90)])
def test_repeats_are_merged_anywhere(ra, dec, offset):
    field = mock(repeats=0.3, repeat_offset=offset, ra=ra, dec=dec, clusters=24)
    chosen = representatives(field.ra, field.dec, field.z)
    galaxies = unit_vectors(field.ra, field.dec)[~field.is_repeat]
    confusable = KDTree(galaxies).query_pairs(np.radians(min(3 * offset, 2) / 3600))
    assert len(np.unique(chosen)) == pytest.approx(len(galaxies), abs=len(confusable))
    assert np.array_equal(chosen[chosen], chosen)
    places = SkyCoord(field.ra, field.dec, unit="deg")
    assert places.separation(places[chosen]).arcsec.max() < 1.1


@pytest.mark.parametrize("dec", [0, -60, 89.5, -90])
def test_no_row_with_a_neighbour_is_overlooked(dec):
    middle = unit_vectors(np.zeros(1), np.array([dec]))
    vectors = normalised(middle + np.random.default_rng(0).uniform(-0.005, 0.005, (40_000, 3)))
    has_neighbour = KDTree(vectors).query(vectors, 2)[0][:, 1] < np.radians(4.19 / 3600)
    rows = CloseRows(*ra_dec(vectors), None, None, [], 0.0).rows
    assert has_neighbour.sum() > 1000
    assert np.isin(np.flatnonzero(has_neighbour), rows).all()


def test_pairs_across_ra_0_and_the_pole():
    ra, dec = np.array([1e-6, 360 - 1e-6, 10, 190, 77]), np.array([5, 5, 90 - 1e-6, 90 - 1e-6, 0])
    assert representatives(ra, dec, np.array([0.1, np.nan, np.nan, 0.1, 0.1])).tolist() == [0, 0, 3, 3, 4]


def test_one_exact_repeat_among_true_neighbours():
    field = mock(radius=0.1)
    assert n_repeats(np.append(field.ra, field.ra[7]), np.append(field.dec, field.dec[7])) == 1


@pytest.mark.parametrize(("listings", "scatter"), [(3, 0.1), (10, 0.1), (100, 0)])
def test_many_listings_of_each_galaxy(listings, scatter):
    rng = np.random.default_rng(0)
    places = np.repeat(rng.uniform(10, 11, (2, 200)), listings, axis=1)
    chosen = representatives(*rng.normal(places, scatter / 3600))
    assert np.array_equal(chosen, np.repeat(chosen[::listings], listings))
    assert len(np.unique(chosen)) == 200


def test_the_best_measurement_stands_for_a_galaxy():
    z, z_err = np.array([np.nan, 0.1, 0.2, 0.3, 0.4]), np.array([1e-5, np.nan, 0.02, 0.001, 0])
    assert representatives(np.full(5, 10.0), np.full(5, 20.0), z, z_err).tolist() == [3] * 5


def test_the_choice_is_unbiased_and_free_of_row_order():
    field = mock(repeats=1)
    chosen = representatives(field.ra, field.dec, field.z)
    assert np.mean((field.z[chosen] > field.z)[chosen != np.arange(len(chosen))]) == pytest.approx(0.5, abs=0.03)
    order = np.random.default_rng(0).permutation(len(chosen))
    assert np.array_equal(order[representatives(field.ra[order], field.dec[order], field.z[order])], chosen[order])


def test_a_chain_is_not_one_galaxy():
    field = mock(repeats=1, repeat_offset=0.9, size=(9, 9), clusters=24)
    ra, dec = np.append([30.0] * 4, field.ra), np.append(np.arange(4) * 0.8 / 3600, field.dec)
    z_err = np.append([1, 2, 3, 4], field.z_err)
    assert representatives(ra, dec, np.ones(len(ra)), z_err)[:4].tolist() == [0, 0, 2, 2]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"galaxies": 1},
        {"radius": 0.1},
        {"radius": 0.001},
        {"position_step": 0.01},
        {"position_step": 0.01, "size": (20, 20), "clusters": 24},
        {"position_step": 1 / 3600, "radius": 0.1},
        {"position_step": 1e-4, "radius": 0.1, "profile": "nfw"},
    ],
    ids=str,
)
def test_true_neighbours_are_kept(settings):
    for seed in range(3):
        field = mock(seed=seed, **settings)
        assert n_repeats(field.ra, field.dec, field.z) == 0


@pytest.mark.parametrize("settings", [{}, {"z_step": 0.02}, {"size": (20, 20), "clusters": 24}], ids=str)
def test_galaxies_that_share_a_rounded_position_are_kept(settings):
    field = mock(position_step=0.01, **settings)
    assert n_repeats(field.ra, field.dec) == n_repeats(field.ra, field.dec, field.z) == 0


@pytest.mark.parametrize("step", [0, 1 / 3600, 0.01])
@pytest.mark.parametrize("again", [[7], [7] * 5000, range(0, 3000, 3)], ids=len)
def test_identical_rows_are_one_galaxy_at_any_rounding(step, again):
    field = mock(position_step=step, radius=0.3)
    rows = np.append(np.arange(len(field.z)), again)
    assert np.array_equal(representatives(field.ra[rows], field.dec[rows], field.z[rows])[-len(again) :], again)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_very_dense_cluster(dtype):
    ra, dec = np.random.default_rng(0).normal([[300], [70]], [[0.24], [0.08]], (2, 60_000)).astype(dtype)
    z = np.random.default_rng(1).normal(0.1, 0.003, 66_000)
    assert n_repeats(ra, dec, z[:60_000]) == 0
    assert n_repeats(np.append(ra, ra[:6000]), np.append(dec, dec[:6000]), z) == pytest.approx(6000, rel=0.02)


def test_the_des_members_of_two_clusters():
    table = np.load(real_catalog("truth/des_field.npy"))
    assert n_repeats(table["RA"].astype(float), table["DEC"].astype(float)) == 18
