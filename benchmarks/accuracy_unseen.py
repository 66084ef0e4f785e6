"""`find` on data on which none of its constants was chosen. To tune on these figures would spend them."""

import numpy as np
from astropy.table import Table

from benchmarks.accuracy_real import CONE_SEEN_RA, cone_f1, read
from benchmarks.finding import f1, find, recovered
from benchmarks.harness import real_catalog
from benchmarks.tables import heading, row
from cluster_cli import Finder, cluster


def eco_f1(name: str) -> float:
    table = read(f"truth/eco_haloes_{name}.fits")
    return f1(table["TRUE_ID"], find(table["RA"], table["DEC"], table["Z"]), 5)


def recovery(known: Table, found: Table) -> str:
    """Of all the known clusters, and of the rich ones."""
    is_found, is_rich = recovered(known, found), np.asarray(known["LAMBDA"] >= 20)
    rich = f"{is_found[is_rich].sum()} of {is_rich.sum()} of richness 20"
    return f"{is_found.sum()} of {len(known)}, and {rich}, among {len(found)} found"


def print_unseen() -> None:
    heading("Unseen data", "Measured")
    for name in "bc":
        row(f"ECO mock {name}, haloes of 5 or more: F1", eco_f1(name))
    cone = read("truth/cone.parquet")
    row(f"The flux-limited cone beyond RA {CONE_SEEN_RA}: F1 (target: 0.91)", cone_f1(cone[cone["RA"] > CONE_SEEN_RA]))
    galaxies, known = real_catalog("truth/sdss_dr8_galaxies.fits"), read("truth/sdss_dr8_redmapper.ecsv")
    for name, mask in (("no mask", None), ("its mask", real_catalog("truth/sdss_dr8_mask_healsparse.fit"))):
        found = cluster(galaxies, Finder(), z="ZRED", z_err="ZRED_E", mask=mask).summary
        row(f"SDSS with {name}: redMaPPer's clusters within 0.5 Mpc and 0.02 (1 + z)", recovery(known, found))
