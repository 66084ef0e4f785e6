"""Friends-of-friends in redshift space. Both sides are handed the same density, so only linking is timed."""

import numpy as np

from benchmarks.harness import Case, real_catalog
from cluster_cli.methods.clustering import Clustering
from cluster_cli.methods.fof import FriendsOfFriends
from cluster_cli.report.scores import score
from cluster_cli.sky.cosmology import Cosmology
from cluster_cli.sky.field import SkyField


def gama():
    from astropy.io import fits

    table = fits.getdata(real_catalog("truth/gama_g09.fits"))
    columns = [np.array(table[name], float) for name in ("RA", "DEC", "Z")]
    # At h = 1 the extra 1/h in Nessie's lengths drops out.
    field = SkyField.of(*columns, cosmology=Cosmology("H0=100,Om0=0.3"))
    return columns, FriendsOfFriends().calibrate(field, len(table))


def ours(data):
    columns, rule = data
    return lambda: Clustering(rule.link(SkyField.of(*columns))).ranked(2).labels


def nessie(data):
    from nessie import FlatCosmology, RedshiftCatalog

    columns, rule = data
    catalog = RedshiftCatalog(*columns, lambda z: rule.density.spacing(z) ** -3, FlatCosmology(1.0, 0.3))
    catalog.set_completeness()

    def run():
        catalog.run_fof(rule.b0, rule.r0)
        return catalog.group_ids

    return run


CASES = [
    Case(
        "fof linking, gama_g09.fits",
        gama,
        ours,
        {"Nessie": nessie},
        target=10,
        as_good=lambda our_labels, their_labels: score(their_labels, our_labels).s > 0.999,
    )
]
