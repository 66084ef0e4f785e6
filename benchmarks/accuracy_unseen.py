"""`find` on data on which none of its constants was chosen. To tune on these figures would spend them."""

from functools import partial

import numpy as np
from astropy.table import Table

from benchmarks.accuracy_peers import PEER_SEEDS, Catalog, hdbscan, mean_shift, mocks, nessie, print_targets
from benchmarks.accuracy_real import CONE_SEEN_RA, read
from benchmarks.finding import recovered
from benchmarks.harness import real_catalog
from benchmarks.tables import heading, row
from cluster_cli import Finder, cluster
from cluster_cli.sky.field import SkyField

FRESH_SEED = 70_000


def haloes(name: str, beyond_ra: float = -np.inf) -> list[Catalog]:
    table = read(f"truth/{name}")
    table = table[table["RA"] > beyond_ra]
    field = SkyField.of(*(np.asarray(table[column], float) for column in ("RA", "DEC", "Z")))
    return [Catalog(field, np.asarray(table["TRUE_ID"], int), 5)]


UNSEEN = [
    (f"The cone beyond RA {CONE_SEEN_RA}", partial(haloes, "cone.parquet", CONE_SEEN_RA), "F1 0.91", (nessie,)),
    *((f"ECO mock {name}", partial(haloes, f"eco_haloes_{name}.fits"), "", (nessie,)) for name in "bc"),
    ("Fresh mocks, 60% field", partial(mocks, PEER_SEEDS, first_seed=FRESH_SEED), "", (mean_shift, hdbscan)),
]


def recovery(known: Table, found: Table) -> str:
    """Of all the known clusters, and of the rich ones."""
    is_found, is_rich = recovered(known, found), np.asarray(known["LAMBDA"] >= 20)
    rich = f"{is_found[is_rich].sum()} of {is_rich.sum()} of richness 20"
    return f"{is_found.sum()} of {len(known)}, and {rich}, among {len(found)} found"


def print_unseen() -> None:
    print_targets(UNSEEN)
    heading("Unseen data", "Measured")
    galaxies, known = real_catalog("truth/sdss_dr8_galaxies.fits"), read("truth/sdss_dr8_redmapper.ecsv")
    for name, mask in (("no mask", None), ("its mask", real_catalog("truth/sdss_dr8_mask_healsparse.fit"))):
        found = cluster(galaxies, Finder(), z="ZRED", z_err="ZRED_E", mask=mask).summary
        row(f"SDSS with {name}: redMaPPer's clusters within 0.5 Mpc and 0.02 (1 + z)", recovery(known, found))
