"""`find` with no options on catalogs as people have them. Its constants were chosen with all of these in view."""

import numpy as np
from astropy.table import Table

from benchmarks.finding import f1, find, labels_of, mpc_from, places, recovered
from benchmarks.harness import Skipped, real_catalog
from benchmarks.tables import judged, row, targets_heading
from cluster_cli import Finder, Result, cluster
from cluster_cli.sky.sphere import unit_vectors

ABELL = {"Abell 2052": (229.190, 7.000), "Abell 2063": (230.758, 8.639)}
ABELL_Z = 0.035
CONE_SEEN_RA = 23  # degrees: the rest is kept unseen
WHOLE = 0.8  # of a cut-out's rows, some of which are not members
MOVED_SEEDS, THINNED_SEEDS = 8, 4


def read(name: str) -> Table:
    return Table.read(real_catalog(name), **({"unit_parse_strict": "silent"} if name.endswith("fits") else {}))


def abell_cutout(name: str) -> Table:
    """All within 1 Mpc on the sky."""
    table = read("fields/A2052_nsa.fits")["RA", "DEC", "Z"]
    return table[mpc_from(places(table), unit_vectors(*np.transpose([ABELL[name]])), ABELL_Z) < 1]


def is_one_whole_cluster(result: Result) -> bool:
    return len(result.summary) == 1 and np.mean(labels_of(result) == 0) >= WHOLE


def _judge_cutout(name: str, table: Table) -> None:
    result = cluster(table, Finder())
    sizes = np.bincount(np.maximum(labels_of(result), -1) + 1)[1:].tolist()
    judged(f"Cut-out: {name}", f"{sizes} of {len(table)} rows", "One, whole", is_one_whole_cluster(result))
    draws = (np.random.default_rng(seed).choice(len(table), 30, replace=False) for seed in range(THINNED_SEEDS))
    whole = sum(is_one_whole_cluster(cluster(table[rows], Finder())) for rows in draws)
    judged("The same, 30 of its rows", f"{whole} of {THINNED_SEEDS} draws", "One, whole", whole == THINNED_SEEDS)


def _abell_2255() -> None:
    _judge_cutout("Abell 2255", Table.read(real_catalog("wild/sdss_skyserver.csv"), format="ascii.csv", comment="#"))


def _lone_cluster() -> None:
    _judge_cutout("a made-up cluster", read("../cases/lone_cluster.csv"))


def _abell_cutouts() -> None:
    for name in ABELL:
        _judge_cutout(name, abell_cutout(name))


def moved_together(members: Table, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """RA and Dec of 24 of the clusters, each at a random place in 0.8 x 0.8 degrees, and the truth."""
    rng, positions, truth = np.random.default_rng(seed), [], []
    for number in rng.choice(np.unique(members["cluster_id"]), 24, replace=False):
        ra, dec = (np.asarray(members[name][members["cluster_id"] == number], float) for name in ("ra", "dec"))
        offsets = np.column_stack([(ra - ra.mean()) * np.cos(np.radians(dec.mean())), dec - dec.mean()])
        positions.append(offsets + rng.uniform(0, 0.8, 2) + [150, 0])
        truth.append(np.full(len(ra), number))
    return np.vstack(positions).T, np.concatenate(truth)


def _member_tables() -> None:
    members = read("truth/sva1_members.fits")
    in_place = f1(members["cluster_id"], find(members["ra"], members["dec"]))
    judged("Members of 40 redMaPPer clusters: F1", in_place, "0.98", in_place >= 0.98)
    fields = (moved_together(members, seed) for seed in range(MOVED_SEEDS))
    moved = float(np.mean([f1(truth, find(*positions)) for positions, truth in fields]))
    judged("24 of them moved into one field: F1", moved, "0.93", moved >= 0.93)


def _pointings() -> None:
    result = find(*np.loadtxt(real_catalog("fields/sfof_phot.dat"), usecols=(1, 2, 3), unpack=True))
    share, largest = np.mean(labels_of(result) >= 0), np.max(result.summary["N"], initial=0)
    measured = f"{len(result.summary)} groups of up to {largest} hold {share:.1%}"
    judged("Strips of pointings", measured, "Small groups in a field", share < 0.5 and largest < 100)


def _gama() -> None:
    def count(galaxies: Table) -> int:
        return int(np.sum(find(*galaxies.itercols()).summary["N"] >= 5))

    table = read("truth/gama_g09.fits")["RA", "DEC", "Z"]
    patch = 2 * np.clip((table["RA"] - 129) // 2, 0, 5) + (table["DEC"] > 0.5)
    whole, parts = count(table), sum(count(table[patch == number]) for number in range(12))
    is_close = abs(whole - parts) <= 0.1 * min(whole, parts)
    judged("GAMA G09 whole, and in twelve patches: groups of 5", f"{whole} and {parts}", "Within 10%", is_close)


def _cone() -> None:
    table = read("truth/cone.parquet")
    table = table[table["RA"] <= CONE_SEEN_RA]
    reached = f1(table["TRUE_ID"], find(table["RA"], table["DEC"], table["Z"]), 5)
    judged(f"A flux-limited cone, to RA {CONE_SEEN_RA}: F1", reached, "0.91", reached >= 0.91)


def _cosmos() -> None:
    galaxies, groups = read("truth/cosmos_photoz.fits"), read("truth/cosmos_xray_south.ecsv")
    result = find(*galaxies.itercols())
    summary = result.summary
    count = int(recovered(groups, summary[np.argsort(-summary["SIGNIFICANCE"])[:400]]).sum())
    judged("COSMOS: X-ray groups among the 400 most significant", f"{count} of {len(groups)}", "27", count >= 27)
    members = unit_vectors(*(np.asarray(galaxies[name], float)[labels_of(result) == 0] for name in ("ra", "dec")))
    reach = mpc_from(members, places(summary[:1]), summary["Z"][0]).max()
    row(f"Its richest, at z = {summary['Z'][0]:.2f}", f"{summary['N'][0]} members out to {reach:.1f} Mpc", "", "")
    count = int(np.isfinite(np.ma.filled(summary["SIGMA_V"], np.nan)).sum())
    judged("Its clusters with a SIGMA_V", count, "0", count == 0)


def _redshift_grids() -> None:
    table = read("truth/cosmos_photoz.fits")
    ra, dec, z = (np.asarray(column, float) for column in table[table["photo_z"] < 0.5].itercols())
    plain = find(ra, dec, z).summary["N"]
    for step in (0.01, 0.02):
        sizes = find(ra, dec, (np.rint(z / step) * step).round(2)).summary["N"]
        measured = f"{len(sizes)} clusters hold {sizes.sum()}"
        is_alike = np.allclose([len(sizes), sizes.sum()], [len(plain), plain.sum()], rtol=0.2)
        judged(f"COSMOS to z = 0.5, on a grid of {step}", measured, f"{len(plain)} and {plain.sum()}, to 20%", is_alike)


def print_real() -> None:
    targets_heading("Real catalogs")
    cutouts = _abell_2255, _lone_cluster, _abell_cutouts
    for print_rows in (*cutouts, _member_tables, _pointings, _redshift_grids, _gama, _cone, _cosmos):
        try:
            print_rows()
        except Skipped as reason:
            row(f"Skipped: {reason}", "", "", "")
