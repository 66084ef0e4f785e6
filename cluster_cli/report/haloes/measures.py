"""The summary's columns of mass and light."""

import numpy as np

from cluster_cli.arrays import Floats
from cluster_cli.catalog.schema import Column, Columns
from cluster_cli.report.haloes.census import Census, lambda_luminosity
from cluster_cli.report.haloes.constants import LAMBDA_RADIUS
from cluster_cli.report.haloes.light import Light, Schechter
from cluster_cli.report.haloes.masses import MassModel, dynamical_masses
from cluster_cli.report.haloes.shells import log_redshift

_GROWTH = 0.6  # on the sky, an NFW halo's members grow about as this power of the radius
_COLUMNS = {
    "LOG_MASS": ("", "phys.mass", "log10 of the halo's M{} in solar masses"),
    "LOG_MASS_ERR": ("", "stat.error;phys.mass", "Standard error of LOG_MASS"),
    "R_HALO_MPC": ("Mpc", "phys.size.radius", "R{}, the proper radius that holds LOG_MASS"),
    "LOG_MASS_DYN": ("", "phys.mass", "log10 of M{} in solar masses, from SIGMA_V alone"),
    "LOG_MASS_DYN_ERR": ("", "stat.error;phys.mass", "Standard error of LOG_MASS_DYN"),
    "LOG_LUM": ("", "phys.luminosity", "log10 of the light of all members, seen or not, in solar luminosities"),
    "MAG_GAP": ("mag", "phot.mag;arith.diff", "By how much the brightest member outshines the second"),
    "LAMBDA": ("", "meta.number", "Members above 0.2 L* within 1 Mpc / h, seen or not"),
}


def group_columns(model: MassModel | None, census: Census, definition: str) -> Columns:
    """LOG_MASS is the first."""
    measures, blank = {"MAG_GAP": census.gap}, np.full(len(census.z), np.nan)
    if model:
        haloes, (native, spread) = model.shells.haloes, model.of_groups(census)
        measures["LOG_MASS"] = mass = haloes.converted(native, census.z, definition)
        measures["LOG_MASS_ERR"] = np.hypot(spread, model.satellites.doubt)
        measures["R_HALO_MPC"] = haloes.radius(mass, np.maximum(census.z, 0), definition)
        measures["LOG_MASS_DYN"], measures["LOG_MASS_DYN_ERR"] = dynamical_masses(census, model.shells, definition)
        if model.light and np.isfinite(census.brightest).any():
            measures["LOG_LUM"], measures["LAMBDA"] = _light_and_number(model, model.light, census, native)
    n_sigma = np.where(np.isfinite(census.dispersion), census.n_z, 0).astype(np.int64)
    return [
        *(
            Column(name, measures.get(name, blank), unit, ucd, description.format(definition))
            for name, (unit, ucd, description) in _COLUMNS.items()
        ),
        Column("SIGMA_V", census.dispersion),  # in place of that of all members
        Column("SIGMA_V_ERR", census.dispersion_error),
        Column("N_SIGMA", n_sigma, "", "meta.number", "Galaxies within R200c, which are behind SIGMA_V"),
    ]


def _light_and_number(model: MassModel, light: Light, census: Census, mass: Floats) -> tuple[Floats, Floats]:
    """Satellites below the limit are as many as the mass calls for, since too few may be seen to scale up."""
    haloes, log_z, is_lit = model.shells.haloes, log_redshift(census.z), np.isfinite(census.brightest)
    limits, least, lit = light.limit(log_z), lambda_luminosity(haloes.little_h), census.take(is_lit)
    function = Schechter.fitted(lit.n_lit, lit.satellite_light, limits[is_lit], haloes.little_h)
    # How many a mass calls for is read where the survey needs least extrapolation.
    reference = np.nanargmin(np.abs(limits - least))
    amplitude = model.satellites_seen(mass, log_z[reference]) / function.number_above(limits[reference])

    total = 10**census.brightest + census.satellite_light / census.coverage + amplitude * function.light_below(limits)
    within = np.minimum(LAMBDA_RADIUS / haloes.little_h / haloes.radius(mass, census.z), 1) ** _GROWTH
    unseen = amplitude * within * np.maximum(function.number_above(least) - function.number_above(limits), 0)
    number = (census.brightest > least) + census.n_lambda / census.coverage + unseen
    return np.log10(total), np.where(is_lit, number, np.nan)
