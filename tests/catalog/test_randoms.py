import pickle

import numpy as np
import pytest
from astropy.table import Table
from scipy.spatial import KDTree

from cluster_cli.catalog.masks import read_randoms
from cluster_cli.errors import ClusterError
from cluster_cli.sky.sphere import normalised, unit_vectors


def vectors(places):
    return unit_vectors(*places.T)


def in_field(places):
    """Two degrees square, across RA 0."""
    return 1.0 * (np.abs(places) < 1).all(axis=1)


def mask_of(truth, path, rng, count=40_000):
    places = rng.uniform(-1, 1, (count, 2))
    places = places[rng.random(count) < truth(places)]
    Table({"ra": places[:, 0] % 360, "dec": places[:, 1]}).write(path)
    return read_randoms(path)


@pytest.mark.parametrize("suffix", ["fits", "csv", "parquet"])
def test_the_interior_is_exactly_one_and_the_outside_zero(tmp_path, suffix):
    rng = np.random.default_rng(0)
    mask = pickle.loads(pickle.dumps(mask_of(in_field, tmp_path / f"randoms.{suffix}", rng)))
    places = rng.uniform(-1.5, 1.5, (20_000, 2))
    shares, beyond = mask(vectors(places)), np.abs(places).max(axis=1) - 1
    assert np.mean(shares[beyond < -0.1] == 1) > 0.99
    assert shares[beyond > 0.05].mean() < 0.001
    assert shares.mean() == pytest.approx(in_field(places).mean(), rel=0.01)


@pytest.mark.parametrize("randoms_a_hole", [500, 100, 16, 8])
def test_richness_is_restored_with_a_quarter_of_the_sky_in_holes(tmp_path, randoms_a_hole):
    rng = np.random.default_rng(1)
    area = randoms_a_hole / 10_000
    holes = KDTree(rng.uniform(-1.2, 1.2, (round(-np.log(0.75) * 2.4**2 / area), 2)))

    def truth(places):
        return in_field(places) * (holes.query(places)[0] > np.sqrt(area / np.pi))

    mask = mask_of(truth, tmp_path / "randoms.fits", rng)
    clusters = rng.uniform(-1, 1, (200, 1, 2)) + rng.normal(0, 0.1, (200, 200, 2))
    restored = [truth(members).sum() / mask(vectors(members)).mean() for members in clusters]
    assert np.mean(restored) == pytest.approx(200, rel=0.05)


def test_the_densest_part_is_whole_even_if_it_is_the_smaller(tmp_path):
    rng = np.random.default_rng(2)
    mask = mask_of(lambda places: np.where(places[:, 0] < -0.5, 1, 0.6), tmp_path / "randoms.fits", rng)
    places = rng.uniform(-0.9, 0.9, (5000, 2))
    shares = mask(vectors(places))
    assert np.median(shares[places[:, 0] < -0.6]) == 1
    assert shares[places[:, 0] > -0.4].mean() == pytest.approx(0.6, abs=0.02)


def test_the_whole_sky_with_repeats_and_blanks(tmp_path):
    rng = np.random.default_rng(3)
    ra, dec = rng.uniform(0, 360, 5000), np.degrees(np.arcsin(rng.uniform(-1, 1, 5000)))
    Table({"ra": [*ra, *ra[:2000], np.nan], "dec": [*dec, *dec[:2000], 0]}).write(path := tmp_path / "randoms.fits")
    assert np.all(read_randoms(path)(normalised(rng.normal(size=(1000, 3)))) == 1)


def test_a_handful_of_randoms_is_refused(tmp_path):
    with pytest.raises(ClusterError, match=r"^--randoms .* 50 distinct positions are too few"):
        mask_of(in_field, tmp_path / "randoms.fits", np.random.default_rng(4), count=50)
