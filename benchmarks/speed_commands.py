"""Whole commands, start to exit with their files, against a script on the best library for the work."""

import compileall
import subprocess
from dataclasses import replace
from functools import partial
from operator import ge, le
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from astropy.table import Table

from benchmarks.harness import Case, Skipped, real_catalog
from benchmarks.scripts import FirstRun, Ours, Script, mock, sklearn
from benchmarks.speed_startup import RIVALS
from cluster_cli.report.scores import score
from cluster_cli.sky.sphere import unit_vectors

RELEASE = "bd9830f"

# The scale of redshift and the least size are HDBSCAN's best in benchmarks.accuracy.
HDBSCAN = """
from fast_hdbscan import HDBSCAN
points = np.column_stack([points, 0.9 * np.log1p(np.asarray(table["Z"], float))])
labels = HDBSCAN(min_cluster_size=14).fit_predict(points)
"""
# b0 and R are Nessie's best against the truth.
NESSIE = """
from nessie import FlatCosmology, RedshiftCatalog
from nessie.helper_funcs import create_density_function
z, cosmology = np.asarray(table["Z"], float), FlatCosmology(1, 0.25)
sky_share = np.ptp(ra) / 360 * np.ptp(np.sin(np.radians(dec))) / 2
catalog = RedshiftCatalog(ra, dec, z, create_density_function(z, len(z), sky_share, cosmology), cosmology)
catalog.set_completeness()
catalog.run_fof(0.11, 14)
labels = catalog.group_ids
"""
# JAX compiles for each shape of array, so a whole first run is let off. It is told the redshifts' errors and range.
REMA = """
import time
from rema.config import RemaConfig
from rema.pscd.run import run_pscd
z, magnitudes = np.asarray(table["Z_PHOT"], float), np.asarray(table["MAG_R"], float)
galaxies = {"ID": np.arange(len(z)), "RA": ra, "DEC": dec, "ZPHOT": z, "ZPHOT_STD": 0.015 * (1 + z)}
galaxies |= {"REFMAG": magnitudes, "REFMAG_ERR": np.zeros(len(z))}
model = {"zrange": [0.05, 0.5], "mstar": "lsst_r03"}
config = RemaConfig.from_dict({"survey": {"ref_band": "r"}, "model": model, "cosmology": {"Omega_m": 0.25}})
started = time.process_time()
run_pscd(galaxies, config, area_deg2=30)
report["compiling"] = time.process_time() - started
members, labels = run_pscd(galaxies, config, area_deg2=30)[1], np.full(len(z), -1)
labels[members["ID"][members["P"] > 0.5]] = members["MEM_MATCH_ID"][members["P"] > 0.5]
"""
FAISS = """
import faiss
points, model = points.astype(np.float32), faiss.Kmeans(2, 1000)
model.train(points)
labels = model.assign(points)[1]
"""
QUITEFASTMST = """
from quitefastmst import mst_euclid
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
lengths, ends = mst_euclid(points)
ends = ends[lengths <= np.percentile(lengths, 60)]
labels = connected_components(coo_array((np.ones(len(ends)), ends.T), (len(points),) * 2), directed=False)[1]
labels[np.bincount(labels)[labels] < 2] = -1
"""
MLPACK = """
from mlpack import mean_shift
labels = mean_shift(points, radius=0.02, labels_only=True)["output"].ravel().astype(int)
"""
MIXTURE = """
from sklearn.mixture import GaussianMixture
model = GaussianMixture(50, max_iter=30, tol=0, random_state=0)
labels = model.fit_predict(points)
report["log_likelihood"] = model.lower_bound_ * len(points)
"""


def cone(below_ra=360):
    table, folder = Table.read(real_catalog("truth/cone.parquet")), TemporaryDirectory()
    table[table["RA"] < below_ra].write(Path(folder.name) / "field.parquet")
    return folder


def labels(table, _):
    return np.asarray(table["ID_CLUSTER"], int)


def f1(table, report, min_members=1):
    return score(np.asarray(table["TRUE_ID"], int), labels(table, report), min_members).f1


def inertia(table, report):
    """On the sphere, so that neither side's projection has a say."""
    vectors, cluster = unit_vectors(*(np.asarray(table[name], float) for name in ("RA", "DEC"))), labels(table, report)
    sizes = np.maximum(np.bincount(cluster), 1)
    offsets = [along - (np.bincount(cluster, along) / sizes)[cluster] for along in vectors.T]
    return np.sum(np.degrees(offsets) ** 2)


def log_likelihood(_, report):
    return report["log_likelihood"]


def against(library, fit, options, size, data, target, judge=None, as_good=None, in_cpu_time=False):
    return Case(
        f"`{options}`, {size}{', in CPU time' * in_cpu_time}",
        data,
        Ours(judge, in_cpu_time, options=options),
        {library: Script(judge, in_cpu_time, library=library, fit=fit)},
        target,
        as_good,
    )


def released(ours, folder):
    (source := Path(folder.name) / "release").mkdir()
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        raise Skipped(f"no commit {RELEASE}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=source, check=True)
    compileall.compile_dir(source / "cluster_cli", quiet=1)
    return replace(ours, variables=(f"PYTHONPATH={source}", f"CLUSTER_CLI_CACHE={source}/cache"))(folder)


def beside_release(options, power=7):
    ours = Ours(f1, options=options)
    return Case(
        f"`{options}`, 10^{power} galaxies",
        partial(mock, 10**power),
        ours,
        {RELEASE: partial(released, ours)},
        target=2,
        as_good=lambda ours, theirs: ours >= theirs - 0.002,
    )


def are_alike(ours, theirs):
    """The two projections differ by parts in a thousand, and so do the edges that are cut."""
    return score(theirs, ours).ari > 0.98


def is_within_luck(ours, theirs):
    """The inertia of the best of ten starts varies by a percent with the seed."""
    return ours <= 1.02 * theirs


small, medium, large = (partial(mock, galaxies) for galaxies in (10**3, 10**5, 10**6))
# The scripts take the sky to be flat, so the classic methods get a field on which it nearly is.
compact, COMPACT = partial(mock, 10**6, "--size", 7), "10^6 galaxies in 7 x 7 degrees"
strip, halo_f1, IN_CONE = partial(cone, 23), partial(f1, min_members=5), "find --cosmology H0=100,Om0=0.25 --z"
KMEANS = sklearn("cluster", "KMeans", "20, n_init=10, random_state=0")

CASES = [
    against("fast_hdbscan", HDBSCAN, "find", "10^5 galaxies", medium, 2, f1, ge),
    against("fast_hdbscan", HDBSCAN, "find", "10^6 galaxies", large, 5, f1, ge),
    against("nessie", NESSIE, f"{IN_CONE} Z", "cone.parquet with masses", cone, 2, halo_f1, ge, in_cpu_time=True),
    against("rema", REMA, f"{IN_CONE} Z_PHOT", "30 square degrees of it", strip, 5, halo_f1, ge, in_cpu_time=True),
    against("faiss", FAISS, "kmeans -k 1000 --restarts 1", COMPACT, compact, 3, inertia, le),
    against("quitefastmst", QUITEFASTMST, "mst --percentile 60", COMPACT, compact, 2, labels, are_alike),
    # mlpack labels by the nearest mode and we by the basin, so the modes are checked in speed_meanshift.py.
    against("mlpack", MLPACK, "meanshift --kernel flat --bandwidth 0.02", COMPACT, compact, 12),
    against("sklearn", MIXTURE, "gmm -k 50 --model VVV", "10^5 galaxies", medium, 20, log_likelihood, ge),
    against("sklearn", KMEANS.fit, "kmeans -k 20", "1,000 galaxies", small, 4, inertia, is_within_luck),
    beside_release("meanshift"),
    beside_release("mst"),
    *(
        Case(f"First `{options}` on an empty cache", small, FirstRun(options=options), {"sklearn": script}, 1 / most)
        for options, script, most in [("kmeans -k 20", KMEANS, 1.5), ("find", RIVALS["find"], 3)]
    ),
]
