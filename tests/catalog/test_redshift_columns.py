"""Finding redshifts among the columns of real surveys, and joining spectroscopic with photometric ones."""

import numpy as np
import pytest
from astropy.table import Table

from cluster_cli.sky.cosmology import LIGHT_SPEED
from tests.catalog.catalog_files import positions

RNG = np.random.default_rng(1)
N = 1000
Z = RNG.uniform(0.1, 0.9, N)
ROUGH = Z + RNG.normal(0, 0.02, N) * (1 + Z)
HAS_SPECTRUM = np.arange(N) % 10 == 0
# A name's suffix in the lists below says what its column holds. Any other holds numbers that could be redshifts.
KINDS = {"z": Z, "err": np.full(N, 0.02), "low": Z - 0.02, "high": Z + 0.02, "mag": Z + 20, "v": Z * LIGHT_SPEED}
SURVEYS = {
    "DES Y3": "MAG_AUTO_Z:mag SOF_CM_FLUX_Z DNF_ZMC_SOF DNF_ZMEAN_SOF:z DNF_ZSIGMA_SOF:err DNF_ZMEAN_MOF "
    "DNF_ZSIGMA_MOF A_SED_SFD98_Z SPREAD_MODEL_Z",
    "DES Y6": "BDF_MAG_Z:mag DNF_ZN DNF_D1 DNF_Z:z DNF_ZSIGMA:err DNF_ZERR_FIT DNF_ZERR_PARAM",
    "HSC": "z_cmodel_mag:mag z_cmodel_flux a_z photoz_mean photoz_mode photoz_median photoz_mc photoz_conf_best "
    "photoz_risk_best photoz_best:z photoz_std_mean photoz_std_best:err photoz_err68_min photoz_err68_max",
    "HSC shapes": "photoz_err95_min photoz_err95_max photoz_best:z photoz_err68_min:low photoz_err68_max:high",
    "KiDS": "MAG_GAAP_Z:mag EXTINCTION_Z Z_ML Z_B:z Z_B_MIN:low Z_B_MAX:high T_B ODDS COLOUR_GAAP_Z_Y",
    "Euclid": "flux_z_ext_decam_templfit phz_mode_1 phz_mode_1_area phz_mode_2 phz_median:z phz_90_int1 phz_90_int2 "
    "phz_70_int1:low phz_70_int2:high phz_weight phz_flags",
    "Euclid spectra": "spe_z_prob spe_z_rel spe_z:z spe_z_err:err",
    "LSST": "z_psfFlux z_cModelMag:mag z_extendedness z_ra z_dec z_ixx bpz_z_mode:z bpz_z_err68_low:low "
    "bpz_z_err68_high:high bpz_z_err95_low",
    "LSST photo-z": "fzboost_z_mode fzboost_z_mean fzboost_z_median fzboost_z_best:z fzboost_z_err68_low:low "
    "fzboost_z_err68_high:high fzboost_z_err95_low fzboost_z_err95_high",
    "KiDS bright": "MAG_AUTO_CALIB:mag zphot_ANNz2:z",
    "a match with NED": "z_sdss:mag z_NED:z e_z_NED:err",
    "Legacy Surveys": "FLUX_Z MW_TRANSMISSION_Z FRACFLUX_Z PSFSIZE_Z Z_PHOT_MEAN Z_PHOT_MEDIAN:z Z_PHOT_STD:err "
    "Z_PHOT_L68 Z_PHOT_U68 Z_PHOT_L95 Z_PHOT_U95 Z_PHOT_MEDIAN_I",
    "COSMOS2020": "HSC_z_MAG:mag HSC_z_FLUX lp_zPDF lp_zBEST:z lp_zPDF_l68:low lp_zPDF_u68:high lp_zMinChi2 lp_zp_2 "
    "lp_zq ez_z_phot ez_z_phot_chi2 ez_z025 ez_z160 ez_z500 ez_z840 ez_z975",
    "EAZY": "ez_z_phot_risk ez_z_min_risk ez_z_raw_chi2 ez_z025 ez_z160:low ez_z_phot:z ez_z840:high",
    "redMaPPer": "ZRED_UNCORR:z ZRED_UNCORR_E:err Z_LAMBDA",
    "Flagship": "true_redshift_gal observed_redshift_gal:z",
    "a mock": "z_true z_phot:z",
    "SIMBAD": "FLUX_z:mag rvz_radvel rvz_err rvz_redshift_prec rvz_redshift:z",
    "SIMBAD's scripts": "RV_VALUE Z_VALUE:z",
    "NED": "Redshift_Points Redshift_Flag Redshift:z Redshift_Uncertainty:err",
    "VizieR": "q_zspec b_zphot e_zmag zspec:z e_zspec:err",
    "SDSS": "z:mag z_err redshift:z",
    "RadVel": "Vmag sV Vmax Vrot RadVel:v",
    "Cosmicflows": "Vpec Vls:v",
    "Local Volume": "V1 VLG:v",
}


def sky(**columns):
    return Table({"ra": np.linspace(10, 11, N), "dec": np.linspace(1, 2, N), **columns})


@pytest.mark.parametrize("survey", SURVEYS)
def test_a_surveys_redshift_and_error_are_found_in_any_order(survey):
    kinds = dict(word.partition(":")[::2] for word in SURVEYS[survey].split())
    columns = {name: KINDS.get(kind, RNG.uniform(0.1, 0.9, N)) for name, kind in kinds.items()}
    # The two photometries of DES Y3 rank alike, so the first is taken.
    for order in [list(columns)] if survey == "DES Y3" else [list(columns), list(columns)[::-1]]:
        read = positions(sky(**{name: columns[name] for name in order}), True)
        np.testing.assert_allclose(read.columns["z"], Z)
        if {"err", "low"} & {*kinds.values()}:
            np.testing.assert_allclose(read.columns["z_err"], 0.02)
        else:
            assert "z_err" not in read.columns


DECOYS = "mag_z zmag z_mag_mean FLUX_Z z_psf A_z r_z i-z z-H M_z zApFlux z_phot_err photoz_risk_best z_phot_l68 q_z "
DECOYS += "z_spec_flag ZWARN z_min zmax Z_gas vz pos_z size zone z_photo_quality redshift_err delta_z_phot ez_z025"
DECOYS += " zz Z_sun z_seeing_median z_sky_mean z_fwhm_mean specz_ra z_spec_sep z_spec_source redshift_distance"


@pytest.mark.parametrize("name", DECOYS.split())
def test_no_other_quantity_passes_whatever_its_values(name):
    assert "z" not in positions(sky(**{name: Z})).columns


@pytest.mark.parametrize(
    "name", ["z", "z_best", "z_mean", "z_obs", "z_app", "phot_z", "z_phot", "Z_VALUE", "z_s", "z_sdss"]
)
def test_a_z_band_never_passes_whatever_its_name(name):
    for magnitudes in (Z + 14, Z - 21, np.where(HAS_SPECTRUM, Z + 22, -99), np.where(HAS_SPECTRUM, Z + 22, 99)):
        assert "z" not in positions(sky(**{name: magnitudes})).columns
    fluxes = {name.replace("z", band).replace("Z", band): Z * 0.8 for band in "gr"}
    assert "z" not in positions(sky(**{name: Z}, **fluxes)).columns


def test_a_name_that_could_be_anything_is_pointed_out():
    assert "z_qso is a redshift; if so, give it to --z" in positions(sky(z_qso=Z)).notes[0]


def test_errors_given_as_distances_from_the_redshift():
    read = positions(sky(zphot=Z, zphot_err_lo=np.full(N, -0.01), zphot_err_hi=np.full(N, 0.03)))
    np.testing.assert_allclose(read.columns["z_err"], 0.02)


def test_a_surveys_reach_is_no_error():
    assert "z_err" not in positions(sky(z=Z, z_min=Z / 2, z_max=Z * 2)).columns


@pytest.mark.parametrize(("sharp", "rough"), [("z_spec", "z_phot"), ("z", "photoz"), ("zspec", "z"), ("cz", "Z_B")])
def test_each_galaxy_has_its_better_redshift_and_an_error_of_that_kind(sharp, rough):
    spectra = np.where(HAS_SPECTRUM, Z * (LIGHT_SPEED if sharp == "cz" else 1), -99)
    read = positions(sky(**{rough: ROUGH, sharp: spectra}), True)
    np.testing.assert_allclose(read.columns["z"], np.where(HAS_SPECTRUM, Z, ROUGH))
    errors = read.columns["z_err"] / (1 + read.columns["z"])
    assert errors[HAS_SPECTRUM].max() < 2e-4
    np.testing.assert_allclose(errors[~HAS_SPECTRUM], 0.02, rtol=0.25)


def test_stated_and_given_errors_go_with_their_own_column():
    table = sky(specz=np.where(HAS_SPECTRUM, Z, np.nan), specz_err=np.full(N, 3e-4), photoz=ROUGH, spread=Z / 10)
    np.testing.assert_allclose(positions(table, z_err=0.05).columns["z_err"], np.where(HAS_SPECTRUM, 3e-4, 0.05))
    np.testing.assert_allclose(
        positions(table, z_phot_err="spread").columns["z_err"], np.where(HAS_SPECTRUM, 3e-4, Z / 10)
    )
    assert np.isfinite(positions(table, z="specz").columns["z"]).sum() == HAS_SPECTRUM.sum()


def test_a_column_that_is_nearly_blank_does_not_win():
    few = np.where(np.arange(N) % 50, np.nan, Z)
    for full in ({"z_helio": Z}, {"cz": Z * LIGHT_SPEED}, {"z_mean": Z}):
        np.testing.assert_allclose(positions(sky(z=few, **full), True).columns["z"], Z)


def test_complete_spectra_need_no_photometric_redshifts():
    assert positions(sky(photoz=ROUGH, specz=Z), True).chosen == {"ra": "ra", "dec": "dec", "z": "specz"}


def test_gaps_are_not_filled_with_the_redshift_of_a_group():
    z = np.where(HAS_SPECTRUM, np.nan, Z)
    np.testing.assert_array_equal(positions(sky(z=z, z_median=ROUGH, cluster_zphot=ROUGH)).columns["z"], z)


def test_a_flux_called_v_is_not_taken_over_photometric_redshifts():
    assert positions(sky(V=Z * 500, z_phot=Z)).chosen["z"] == "z_phot"


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_blueshifts_are_velocities_and_codes_are_not(dtype):
    real, codes = [-730, -258, -16.5, -2, 1100], [0, -1, -9, -9.99, -99, -99.9, -999, -9999, -32768, 99999]
    read = positions(sky(cz=np.resize(real + codes, N).astype(dtype)))
    np.testing.assert_allclose(read.columns["z"][:15] * LIGHT_SPEED, real + [np.nan] * 10)


def test_a_group_that_approaches_as_a_whole_has_redshifts():
    for columns in ({"cz": -400 * Z}, {"z": -400 * Z / LIGHT_SPEED}):
        np.testing.assert_allclose(positions(sky(**columns)).columns["z"] * LIGHT_SPEED, -400 * Z)
    assert "z" not in positions(sky(V=Z - 21)).columns


def test_only_a_spectrum_shows_a_blueshift():
    z = np.append(-0.001, Z[1:])
    assert positions(sky(z=z)).columns["z"][0] == -0.001
    assert np.isnan(positions(sky(z_phot=z)).columns["z"][0])
