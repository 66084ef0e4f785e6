"""Groups, roles and masses beside their targets: python -m benchmarks.masses [cone|photometric|eco|sdss|gama ...]"""

import sys

import numpy as np
from astropy.table import Table

import cluster_cli
from benchmarks.harness import Skipped, real_catalog
from cluster_cli.report.halo_scores import mass_scores, wrong_roles
from cluster_cli.report.scores import score
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.haloes import Haloes
from cluster_cli.sky.sphere import unit_vectors

CONE, ECO, SDSS = "H0=100,Om0=0.25", "H0=100,Om0=0.31", "H0=100,Om0=0.3"


def find(name, cosmology, mass_def="200m", **reading):
    method = cluster_cli.Finder(min_members=2, mass_def=mass_def)
    return cluster_cli.cluster(real_catalog(f"truth/{name}"), method, cosmology=cosmology, **reading)


def show(measure, value, target=""):
    print(f"  {measure:<52} {value:<44} {target}", flush=True)


def plain(table, *names):
    return [np.ma.filled(np.ma.asarray(table[name]).astype(float), np.nan) for name in names]


def in_bins(by, count):
    return np.array_split(np.argsort(by), count)


def medians_by_redshift(z, offsets):
    return " ".join(f"{np.median(z[rows]):.2f}: {np.nanmedian(offsets[rows]):+.2f}" for rows in in_bins(z, 4))


def simulated(result, f1, roles, error):
    catalog = result.catalog
    truth = np.unique(catalog["TRUE_ID"], return_inverse=True)[1]
    true_central, true_mass, central, mass, z = plain(catalog, "TRUE_CENTRAL", "TRUE_LOG_M", "CENTRAL", "LOG_MASS", "Z")
    groups = (score(truth, catalog["ID_CLUSTER"], least).f1 for least in (5, 2))
    masses = mass_scores(truth, true_central, true_mass, mass)
    show("F1, 5 or more / 2 or more", " / ".join(f"{value:.3f}" for value in groups), f1)
    show("Wrong roles", f"{wrong_roles(true_central, central):.1%}", roles)
    show("Mass error; bias", f"{masses['mass_error']:.3f}; {masses['mass_bias']:+.3f}", f"{error}; within 0.1")
    judged = (true_central == 1) & (true_mass > 13) & (np.bincount(truth)[truth] >= 5)
    show("Bias by redshift", medians_by_redshift(z[judged], (mass - true_mass)[judged]), "flat")
    calibration(result)


def calibration(result):
    """Each group is judged by the true halo of the galaxy that it names as its central."""
    rows = np.asarray(result.summary["CENTRAL_ROW"])
    n, z, mass, error, chance = plain(result.summary, "N", "Z", "LOG_MASS", "LOG_MASS_ERR", "P_CENTRAL")
    true_mass, is_right = (column[rows] for column in plain(result.catalog, "TRUE_LOG_M", "TRUE_CENTRAL"))
    show(
        "Bias by redshift, of found groups of 5 or more",
        medians_by_redshift(z[n >= 5], (mass - true_mass)[n >= 5]),
        "flat",
    )
    sizes = np.digitize(n, [3, 5, 10, 20])
    within = (np.mean((np.abs(mass - true_mass) < error)[sizes == size]) for size in range(5))
    show("Within LOG_MASS_ERR: N = 2, 3-4, 5-9, 10-19, 20+", " ".join(f"{share:.2f}" for share in within), "0.68")
    pairs = (f"{chance[rows].mean():.2f}: {is_right[rows].mean():.2f}" for rows in in_bins(chance, 4))
    show("P_CENTRAL: the share that is right", " ".join(pairs), "equal")


class Ranking:
    """A run's clusters, heaviest first."""

    def __init__(self, summary, cosmology):
        ra, dec, z, mass = plain(summary, "RA", "DEC", "Z", "LOG_MASS")
        order = np.argsort(-mass)
        self.vectors, self.z, self.cosmology = unit_vectors(ra, dec)[order], z[order], Cosmology(cosmology)

    def places(self, known):
        """Each known cluster in turn takes the best that is unused within 0.5 Mpc and 0.03 (1 + z); inf for none."""
        ra, dec, redshifts = plain(known, "RA", "DEC", "Z")
        places, is_free = np.full(len(known), np.inf), np.ones(len(self.z), bool)
        for row, (vector, z) in enumerate(zip(unit_vectors(ra, dec), redshifts, strict=True)):
            mpc = np.degrees(np.linalg.norm(self.vectors - vector, axis=1)) * self.cosmology.mpc_per_degree(z)
            if len(near := np.flatnonzero(is_free & (mpc < 0.5) & (np.abs(self.z - z) < 0.03 * (1 + z)))):
                places[row], is_free[near[0]] = near[0], False
        return places


def cone():
    simulated(find("cone.parquet", CONE, z="Z"), "0.92 / 0.84", "9%", 0.23)


def photometric():
    result = find("cone.parquet", CONE, z="Z_PHOT")
    haloes = result.catalog[result.catalog["TRUE_CENTRAL"] & (result.catalog["TRUE_LOG_M"] > 13.5)]
    haloes.sort("TRUE_LOG_M", reverse=True)
    places = Ranking(result.summary, CONE).places(haloes)
    taken = np.cumsum(np.isin(np.arange(len(result.summary)), places))
    last = np.flatnonzero(taken >= 0.8 * np.arange(1, len(taken) + 1)).max(initial=-1)
    wanted = (haloes["TRUE_LOG_M"] > 14) & (haloes["Z"] > 0.1) & (haloes["Z"] < 0.35)
    show("Completeness at 80% purity", f"{np.mean(places[wanted] <= last):.3f}", "0.88")
    calibration(result)


def eco(boxes="abc"):
    for box in boxes:
        print(f" eco_haloes_{box}")
        simulated(find(f"eco_haloes_{box}.fits", ECO), "0.88 / 0.85", "11.5%", 0.19)


def sdss():
    result = find("sdss_dr8_galaxies.fits", SDSS, mask=real_catalog("truth/sdss_dr8_mask_pixels.fit"))
    known = Table.read(real_catalog("truth/sdss_dr8_redmapper.ecsv"))
    places = Ranking(result.summary, SDSS).places(known[(known["LAMBDA"] > 20) & (known["Z"] < 0.55)])
    show("Our ranks of redMaPPer's five", " ".join(f"{place + 1:.0f}" for place in places), "all within 15")


def gama():
    """Each published group takes the median mass of its members."""
    catalog, known = find("gama_g09.fits", CONE, "200c").catalog, Table.read(real_catalog("truth/gama_g09_groups.fits"))
    known, (mass, group) = known[known["SIGMA_V"] > 0], plain(catalog, "LOG_MASS", "GROUP_ID")
    z, theirs, dispersion = plain(known, "Z", "MASS_DYN", "SIGMA_V")
    ours = np.array([np.nanmedian(mass[group == number]) for number in known["GROUP_ID"]])
    offsets, virial = ours - np.log10(theirs), Haloes(Cosmology(CONE)).dynamical_mass(dispersion, z, "200c")
    show("M200c less the published mass, by redshift", medians_by_redshift(z, offsets))
    show("Range of those", f"{np.ptp([np.nanmedian(offsets[rows]) for rows in in_bins(z, 4)]):.3f}", "0.15")
    show("M200c less that of the published dispersion", medians_by_redshift(z, ours - virial))


PARTS = {part.__name__: part for part in (cone, photometric, eco, sdss, gama)}

if __name__ == "__main__":
    if unknown := [name for name in sys.argv[1:] if name not in PARTS]:
        sys.exit(f"no part is named {unknown[0]}; choose among {', '.join(PARTS)}")
    for name in sys.argv[1:] or PARTS:
        print(name)
        try:
            PARTS[name]()
        except Skipped as reason:
            print(f"  skipped: {reason}")
