import numpy as np
import pytest
from scipy import stats

from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.rounding import Rounding, is_one_redshift, position_grids, redshift_grid

C = 299_792.458


def columns(**settings):
    field = mock_catalog(MockSettings(**settings))
    return field.ra, field.dec, field.z


def dequantised(*given):
    return Rounding.of(*given).dequantised(*given)


def rounded(values, step, origin=0):
    return origin + np.rint((values - origin) / step) * step


@pytest.mark.parametrize("stored", [np.asarray, np.float32, lambda values: values.round(5)])
@pytest.mark.parametrize("steps", [(0.01, 0.01), (0.001, 0.001), (0.05, 0.02), (1 / 240, 1 / 60), (1 / 40, 1 / 600)])
def test_decimal_and_sexagesimal_positions(steps, stored):
    ra, dec, _ = columns(ra=359.9, dec=-70)
    grids = position_grids(stored(rounded(ra, steps[0])), stored(rounded(dec, steps[1])))
    assert [grid.step for grid in grids] == pytest.approx(steps)


@pytest.mark.parametrize("stored", [np.asarray, np.float32])
@pytest.mark.parametrize(("step", "origin"), [(0.01, 0), (0.02, 0.01), (0.001, 0), (0.05, 0), (100 / C, 0)])
def test_redshift_grids(step, origin, stored):
    ra, dec, z = columns(missing=0.1, pile=0.2)
    assert redshift_grid(ra, dec, stored(rounded(z, step, origin))).step == pytest.approx(step)


def test_a_lone_cluster_fills_few_cells():
    alone = columns(clusters=1, richness=(80, 80), field_fraction=0, z_step=0.02)
    assert len(np.unique(alone[2])) < 9
    assert redshift_grid(*alone).step == pytest.approx(0.02)


def test_spectra_among_rounded_redshifts_stay():
    ra, dec, z = columns()
    is_spectrum = np.arange(len(z)) % 4 == 0
    mixed = np.where(is_spectrum, z, z.round(2))
    has_moved = dequantised(ra, dec, mixed)[2] != mixed
    assert has_moved[~is_spectrum].all()
    assert has_moved[is_spectrum].mean() < 0.002


@pytest.mark.parametrize("galaxies", [1, 2, 3, 5, 10, 20, 50, 3000])
def test_ordinary_precision_changes_nothing(galaxies):
    for seed in range(10):
        ra, dec, z = columns(galaxies=galaxies, seed=seed, size=(0.5, 0.5))
        for given in (
            (ra, dec, z),
            (ra.round(4), dec.round(4), z.round(4)),
            (ra.astype(np.float32), dec.astype(np.float32), z.astype(np.float32)),
            (rounded(ra, 0.1 / 240), rounded(dec, 1 / 3600), rounded(z, 1 / C)),
        ):
            assert all(after is before for after, before in zip(dequantised(*given), given, strict=True))


@pytest.mark.parametrize("clusters", [4, 24, 300])
@pytest.mark.parametrize("decimals", [2, 3])
def test_a_member_table_has_no_grid(clusters, decimals):
    field = mock_catalog(MockSettings(clusters=clusters, field_fraction=0))
    assert redshift_grid(field.ra, field.dec, field.clusters.z.round(decimals)[field.truth]) is None


def test_a_placeholder_in_most_rows_is_no_grid():
    ra, dec, z = columns(galaxies=20_000, pile=0.6, pile_width=0)
    assert redshift_grid(ra, dec, z.round(4)) is None


def test_values_fill_their_cells_evenly_in_any_row_order():
    given = np.repeat(columns(position_step=0.01, z_step=0.01, missing=0.1), 2, axis=1)
    spread = np.array(dequantised(*given))
    assert np.array_equal(np.isnan(spread), np.isnan(given))
    offsets = ((spread - given) / 0.01)[:, given[2] > 0]
    assert np.abs(offsets).max() <= 0.5
    assert all(stats.kstest(each, "uniform", (-0.5, 1)).pvalue > 0.001 for each in offsets)
    assert np.abs(np.corrcoef(offsets) - np.eye(3)).max() < 0.04
    assert len(np.unique(spread[0])) == given.shape[1]
    shuffled = np.array(dequantised(*np.random.default_rng(0).permutation(given, axis=1)))
    np.testing.assert_array_equal(shuffled[:, shuffled[0].argsort()], spread[:, spread[0].argsort()])


def test_values_stay_in_range():
    given = columns(dec=90, size=(1, 1), galaxies=9000, position_step=0.05, z_step=0.02, z_range=(0.01, 0.1))
    ra, dec, z = dequantised(*given)
    assert (given[0].min(), given[1].max(), given[2].min()) == (0, 90, 0)
    assert 0 < ra.min() < ra.max() < 360
    assert dec.max() < 90
    assert z.min() > 0


def test_one_redshift_for_all():
    assert is_one_redshift(np.array([0.3, np.nan, 0.3]))
    assert is_one_redshift(np.array([np.nan]))
    assert not is_one_redshift(np.array([0.3, np.nan, 0.3001]))
