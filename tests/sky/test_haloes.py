import os
import subprocess
import sys

import numpy as np
import pytest
from astropy import units as u
from astropy.cosmology import Planck18
from scipy.interpolate import RegularGridInterpolator

from cluster_cli.arrays import bilinear
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.haloes import Haloes
from tests.support import ROOT

HALOES, MASSES = Haloes(Cosmology()), np.array([11.5, 13.0, 14.8])


@pytest.mark.parametrize("z", [0.0, 0.37, 1.2])
@pytest.mark.parametrize("definition", ["200c", "200m", "500c"])
def test_a_converted_mass_lies_on_the_same_profile_at_its_own_density(z, definition):
    mass = HALOES.converted(MASSES, z, definition)
    radius = HALOES.radius(mass, z, definition)
    density = Planck18.critical_density(z).to_value(u.Msun / u.Mpc**3) * (Planck18.Om(z) if "m" in definition else 1)
    assert 10**mass / (4 / 3 * np.pi * radius**3) == pytest.approx(int(definition[:3]) * density, rel=1e-3)

    concentration = HALOES.concentration(MASSES, z)
    within, whole = (
        np.log1p(x) - x / (1 + x) for x in (concentration * radius / HALOES.radius(MASSES, z), concentration)
    )
    assert mass == pytest.approx(MASSES + np.log10(within / whole), abs=0.003)
    assert HALOES.converted(mass, z, "200m", definition) == pytest.approx(MASSES, abs=1e-4)


def test_dispersions_are_munari_s():
    mass = HALOES.dynamical_mass(np.array([1177.0, 1177 / 10**0.364]), 0.3, "200c")
    assert 10**mass * Planck18.H(0.3).value / 100 == pytest.approx([1e15, 1e14], rel=1e-3)
    assert HALOES.dynamical_mass(HALOES.dispersion(MASSES, 0.3), 0.3) == pytest.approx(MASSES, abs=1e-4)


def test_the_mass_function_scales_with_h():
    at_100, at_50 = (Haloes(Cosmology(f"H0={hubble},Om0=0.3")) for hubble in (100, 50))
    # Only roughly, since h also bends the power spectrum.
    assert 8 * at_50.mass_function(14 + np.log10([2]), 0.1) == pytest.approx(at_100.mass_function(14.0, 0.1), rel=0.25)


@pytest.mark.parametrize(("name", "is_computed"), [("Planck18", "False"), ("WMAP9", "True")])
def test_only_a_cold_run_imports_colossus_and_none_writes_to_the_home_folder(tmp_path, name, is_computed):
    """The default cosmology's tables come with the package."""
    code = (
        "import sys; from cluster_cli.sky.haloes import Cosmology, Haloes;"
        f"print(Haloes(Cosmology({name!r})).mass_function(14.0, 0.1), 'colossus' in sys.modules)"
    )
    (home := tmp_path / "home").mkdir()
    environment = {**os.environ, "HOME": str(home), "CLUSTER_CLI_CACHE": str(tmp_path / "cache")}
    cold, warm = (
        subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=ROOT, text=True).split()
        for _ in range(2)
    )
    assert (cold[1], warm) == (is_computed, [cold[0], "False"])
    assert not [path for path in home.rglob("*") if "colossus" in path.name]


def test_bilinear_is_scipy_s_within_the_table_and_constant_beyond():
    rng = np.random.default_rng(0)
    table, rows, columns = rng.normal(size=(5, 7)), np.linspace(1, 2, 5), np.linspace(-3, 3, 7)
    x, y = np.append(rng.uniform(0.5, 2.5, 50), np.nan), rng.uniform(-4, 4, 51)
    expected = RegularGridInterpolator((rows, columns), table, bounds_error=False)((x.clip(1, 2), y.clip(-3, 3)))
    np.testing.assert_allclose(bilinear(table, rows, columns, x, y), expected)
