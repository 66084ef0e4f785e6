import numpy as np
import pytest
from astropy import units
from astropy.cosmology import Planck18

from cluster_cli.report.grouped import Grouped
from cluster_cli.report.haloes.motions import within_r200
from cluster_cli.report.kinematics import kinematics
from cluster_cli.sky.cosmology import LIGHT_SPEED
from cluster_cli.sky.field import SkyField
from cluster_cli.sky.sphere import unit_vectors

Z = 0.1


def r200(sigma):
    """Proper Mpc, by Munari et al. 2013."""
    mass = 1e15 * units.Msun * (sigma / 1177) ** (1 / 0.364) / (Planck18.H(Z).value / 100)
    return np.cbrt(mass / (800 / 3 * np.pi * Planck18.critical_density(Z))).to_value("Mpc")


def measured(mpc, speeds):
    degrees = mpc / Planck18.kpc_proper_per_arcmin(Z).to_value("Mpc/deg")
    field = SkyField.of(np.full(len(mpc), 150.0), degrees, Z + (1 + Z) * speeds / LIGHT_SPEED)
    places = Grouped(np.arange(len(mpc)), np.array([len(mpc)]))
    whole = kinematics(field.z, None, places, False)
    return whole, within_r200(field, places, unit_vectors([150.0], [0.0]), whole, False)


def test_cold_outskirts_do_not_lower_the_dispersion():
    rng = np.random.default_rng(0)
    mpc = rng.uniform(0, 2 * r200(800), 2000)
    whole, inner = measured(mpc, rng.normal(0, np.where(mpc < 1.1 * r200(800), 800, 300)))
    assert whole.sigma_v[0] < 650
    assert inner.sigma_v[0] == pytest.approx(800, rel=0.06)
    assert inner.n_z[0] == pytest.approx(np.sum(mpc < r200(inner.sigma_v[0])), rel=0.01)


@pytest.mark.parametrize(("members", "kept"), [(6, 6), (30, 10)])
def test_a_cold_group_keeps_its_innermost_members(members, kept):
    speeds = np.random.default_rng(0).normal(0, 20, members)
    assert measured(np.linspace(0.1, 1, members), speeds)[1].n_z[0] == kept
