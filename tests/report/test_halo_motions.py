import numpy as np
import pytest
from astropy import units
from astropy.cosmology import Planck18

from cluster_cli.report.grouped import Grouped
from cluster_cli.report.haloes.motions import within_r200
from cluster_cli.report.kinematics import kinematics
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.cylinders import Cylinders
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.sphere import separation, unit_vectors

Z = 0.1


def r200(sigma):
    """Proper Mpc, by Munari et al. 2013."""
    mass = 1e15 * units.Msun * (sigma / 1177) ** (1 / 0.364) / (Planck18.H(Z).value / 100)
    return np.cbrt(mass / (800 / 3 * np.pi * Planck18.critical_density(Z))).to_value("Mpc")


def measured(mpc, speeds, is_member=None):
    """If only some are members, the others are at hand."""
    degrees = mpc / Planck18.kpc_proper_per_arcmin(Z).to_value("Mpc/deg")
    field = SkyField.of(np.full(len(mpc), 150.0), degrees, Z + (1 + Z) * speeds / LIGHT_SPEED)
    rows, others = (np.arange(len(mpc)), None) if is_member is None else (np.flatnonzero(is_member), Cylinders(field))
    places = Grouped(rows, np.array([len(rows)]))
    whole = kinematics(field.z, None, places, False)
    return whole, within_r200(field, places, unit_vectors([150.0], [0.0]), whole, False, others)


def test_cold_outskirts_do_not_lower_the_dispersion():
    rng = np.random.default_rng(0)
    mpc = rng.uniform(0, 2 * r200(800), 2000)
    whole, inner = measured(mpc, rng.normal(0, np.where(mpc < 1.1 * r200(800), 800, 300)))
    assert whole.sigma_v[0] < 650
    assert inner.sigma_v[0] == pytest.approx(800, rel=0.06)
    assert inner.n_z[0] == pytest.approx(np.sum(mpc < r200(inner.sigma_v[0])), rel=0.02)


def test_fast_galaxies_count_though_they_are_labelled_otherwise():
    rng = np.random.default_rng(0)
    mpc, speeds = rng.uniform(0, 3, 3000), np.append(rng.normal(0, 800, 2900), rng.uniform(4000, 9000, 100))
    whole, inner = measured(mpc, speeds, is_member=(abs(speeds) < 1300) & (mpc < 1))
    assert whole.sigma_v[0] < 700
    assert inner.sigma_v[0] == pytest.approx(800, rel=0.05)


@pytest.mark.parametrize("members", [6, 30])
def test_a_group_with_too_few_in_its_aperture_keeps_all_members(members):
    speeds = np.random.default_rng(0).normal(0, 20, members)
    assert measured(np.linspace(0.1, 1, members), speeds)[1].n_z[0] == members


@pytest.mark.parametrize("width", [2, 170])
def test_cylinders_hold_what_a_brute_force_does(width):
    rng = np.random.default_rng(0)
    field = SkyField.of(rng.uniform(-width, width, 3000) % 360, rng.uniform(-width, width, 3000) / 2, rng.random(3000))
    centres, z = field.vectors[:20], field.z[:20]
    found, counts = Cylinders(field).around(centres, np.full(20, width / 5), z, np.full(20, 0.3))
    for rows, centre, middle in zip(np.split(found, counts.cumsum()[:-1]), centres, z, strict=True):
        assert np.all(np.diff(field.z[rows]) > 0)
        radii = np.where(abs(field.z - middle) < 0.3, separation(field.vectors, centre) / (width / 5), np.inf)
        assert set(np.flatnonzero(radii < 0.99)) <= set(rows) <= set(np.flatnonzero(radii < 1.01))
