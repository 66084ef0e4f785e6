"""Whole commands on 1,000 galaxies, start to exit, against the script that an astronomer would write."""

import compileall
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import cluster_cli
from benchmarks.harness import Case, command

COMMAND = str(Path(sys.executable).with_name("cluster-cli"))
SCRIPT = """
import numpy as np
from astropy.table import Table
from sklearn.{module} import {model}
table = Table.read("field.fits")
ra, dec = np.asarray(table["RA"], float), np.asarray(table["DEC"], float)
points = np.column_stack([(ra - ra.mean()) * np.cos(np.radians(dec.mean())), dec - dec.mean()])
table["ID_CLUSTER"] = {model}({settings}).fit_predict(points)
table.write("labelled.fits", overwrite=True)
summary = table["ID_CLUSTER", "RA", "DEC", "Z"].group_by("ID_CLUSTER").groups.aggregate(np.mean)
summary.write("summary.ecsv", overwrite=True)
"""
DBSCAN = ("cluster", "DBSCAN", "eps=0.02, min_samples=1")
RIVALS = {
    "kmeans -k 20": ("cluster", "KMeans", "20, n_init=10"),
    "meanshift --kernel flat --bandwidth 0.05": ("cluster", "MeanShift", "bandwidth=0.05, bin_seeding=True"),
    "gmm -k 20 --model VVV": ("mixture", "GaussianMixture", "20"),
    "mst --length 0.02": DBSCAN,
    "fof --area 0.4": DBSCAN,
    "gap --k-max 10 --references 5 --reference box": ("cluster", "KMeans", "10, n_init=50"),
    "find": ("cluster", "HDBSCAN", "min_cluster_size=10, copy=True"),
}


def field():
    compileall.compile_dir(Path(cluster_cli.__file__).parent, quiet=1)
    folder = tempfile.TemporaryDirectory()
    command(COMMAND, "mock", "field.fits", "--galaxies", 1000, folder=folder.name)
    return folder


def process(words, folder):
    return lambda: command(*words, folder=folder.name)  # Holds the folder, which goes with its last reference.


def ours(options):
    return [COMMAND, *options.split(), "field.fits", "--overwrite"]


def script(module, model, settings):
    return partial(process, [sys.executable, "-c", SCRIPT.format(module=module, model=model, settings=settings)])


def first_run(name, folder):
    def run():
        with tempfile.TemporaryDirectory() as os.environ["CLUSTER_CLI_CACHE"]:
            return process(ours(name), folder)()

    return run


CASES = [
    *(
        Case(f"Whole command: `{options}`", field, partial(process, ours(options)), {"script": script(*rival)}, 2)
        for options, rival in RIVALS.items()
    ),
    Case(
        "`--help`",
        field,
        partial(process, [COMMAND, "--help"]),
        {"`import click`": partial(process, [sys.executable, "-c", "import click"])},
        target=0.5,
    ),
    *(
        Case(f"First run on an empty cache: `{options}`", field, partial(first_run, options))
        for options in ("kmeans -k 20", "meanshift", "gmm", "mst", "gap", "fof", "find")
    ),
]
