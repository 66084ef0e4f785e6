import numpy as np
import pytest
from astropy.table import Table

from cluster_cli.catalog.reading import open_catalog
from cluster_cli.catalog.selection import Selection
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.mock import MockSettings, mock_catalog
from cluster_cli.sky.photometric import looks_photometric
from cluster_cli.sky.redshifts import redshift_scatter
from tests.support import real_catalog
from tests.survey_support import facts_of, mock_table

KINDS = {
    "survey": {},
    "cut-out": {"cutout": 1.0},
    "member table": {"field_fraction": 0, "clusters": 8},
    "few clusters": {"field_fraction": 0.95, "clusters": 3},
    "missing and wrong": {"missing": 0.3, "outliers": 0.1},
}


def mock_field(**settings):
    mock = mock_catalog(MockSettings(**settings))
    return SkyField.of(mock.ra, mock.dec, mock.z)


@pytest.mark.parametrize("z_error", [0.008, 0.02])
def test_the_scatter_is_that_of_the_errors(z_error):
    field = mock_field(z_error=z_error, missing=0.1)
    assert redshift_scatter(field.vectors, np.log1p(field.z)) == pytest.approx(z_error, rel=0.3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("settings", KINDS.values(), ids=KINDS)
def test_the_kind_is_told_with_no_errors_stated(settings, seed):
    spectra, rough = (mock_field(z_error=error, seed=seed, **settings) for error in (1e-4, 0.02))
    for padded in (False, True):
        assert not looks_photometric(spectra, padded)
        assert looks_photometric(rough, padded)


def test_rounding_hides_neither_kind():
    assert not looks_photometric(mock_field(z_error=1e-4, z_step=0.001))
    assert all(looks_photometric(mock_field(z_error=0.02, z_step=step)) for step in (0.01, 0.02, 0.05, 0.1))


@pytest.mark.parametrize("z", [[np.nan] * 3, [0.1, np.nan, np.nan], [0.1] * 3, [0.1, 0.3, 0.5]])
def test_too_few_redshifts_to_tell_count_as_spectra(z):
    assert not looks_photometric(SkyField.of(np.arange(3.0), np.zeros(3), np.array(z)))


@pytest.mark.parametrize(
    ("name", "z", "is_photometric"),
    [
        ("truth/cosmos_photoz.fits", "photo_z", True),
        ("truth/cone.parquet", "Z_PHOT", True),
        ("truth/sdss_dr8_galaxies.fits", "ZRED", True),
        ("truth/gama_g09.fits", "Z", False),
        ("truth/des_field.npy", "Z", False),
        ("wild/sdss_skyserver.csv", "specz", False),
    ],
)
def test_real_catalogs_and_cut_outs_of_them(name, z, is_photometric):
    table = open_catalog(real_catalog(name), Selection())
    field = SkyField.of(*map(table.numbers, ("ra", "dec", z)))
    cut_out = field.take(np.argsort(np.linalg.norm(field.points - field.points[0], axis=1))[:300])
    assert looks_photometric(field) == looks_photometric(cut_out) == is_photometric


@pytest.mark.parametrize("parts", [(), ("--group-by", "PATCH"), ("--tile-size", "0.3deg")])
@pytest.mark.parametrize(("z_error", "is_photometric"), [(1e-4, False), (0.008, True)])
def test_dispersions_are_blank_with_a_note_however_the_catalog_is_divided(run, parts, z_error, is_photometric):
    table = mock_table(3000, z_error=z_error)
    table["PATCH"] = (table["RA"] * 10).astype(int)
    table.write("field.fits")
    (facts,) = facts_of(run("fof", "field.fits", "--json", "--jobs", 1, *parts))
    summary = Table.read(facts["summary"]).filled(np.nan)
    assert len(summary) > 10
    assert np.isnan(summary["SIGMA_V"]).all() == is_photometric
    assert sum("SIGMA_V is blank" in note for note in facts["notes"]) == is_photometric


def test_a_fifth_of_the_galaxies_gives_the_verdict_of_them_all(monkeypatch):
    kinds = [{"z_error": error, **settings} for error in (1e-4, 0.004, 0.02) for settings in KINDS.values()]
    fields = [mock_field(seed=10 + seed, **settings) for seed, settings in enumerate(kinds)]
    quick = list(map(looks_photometric, fields))
    monkeypatch.setattr("cluster_cli.sky.photometric._BEYOND_DOUBT", np.inf)
    assert quick == list(map(looks_photometric, fields)) and 0 < sum(quick) < len(quick)
