"""Many fields against a loop of astropy and scikit-learn, and one very large catalog in tiles."""

import json
import math
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import CLUSTER_CLI, Case, Timed, command

FIELDS, GALAXIES, K, BANDWIDTH = 1000, 1000, 10, 0.05
SIZES = (1_000_000, 3_000_000, 10_000_000, 30_000_000)
_BLOCK = 1_000_000


def fields():
    from astropy.table import Table

    from cluster_cli.sky.mock import MockSettings, mock_catalog

    folder = TemporaryDirectory()
    for number in range(FIELDS):
        mock = mock_catalog(MockSettings(galaxies=GALAXIES, clusters=K, size=(1, 1), ra=0.3 * number + 5, seed=number))
        Table({"RA": mock.ra, "DEC": mock.dec, "Z": mock.z}).write(Path(folder.name) / f"field{number:04}.fits")
    return folder


def batch(words, folder):
    def run():
        with TemporaryDirectory() as out:
            done = command(*CLUSTER_CLI, *words, *sorted(Path(folder.name).iterdir()), "--out-dir", out, "--json")
        return replace(done, result=np.mean([json.loads(line).get("inertia", 0) for line in done.result.splitlines()]))

    return run


def loop(method, count, folder):
    """The script that an astronomer would write, without its start-up, on `count` fields and scaled to all."""
    from astropy.table import Table, vstack
    from sklearn.cluster import KMeans, MeanShift
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)  # On fields this small, its threads only wait for one another.
    model = KMeans(K, n_init=1, random_state=0) if method == "kmeans" else MeanShift(bandwidth=BANDWIDTH)

    def run():
        summaries, inertias = [], []
        with TemporaryDirectory() as out:
            started = time.perf_counter()
            for path in sorted(Path(folder.name).iterdir())[:count]:
                table = Table.read(path)
                ra, dec = (np.asarray(table[name], float) for name in ("RA", "DEC"))
                stretch = np.cos(np.radians(dec.mean()))
                points = np.column_stack([ra * stretch, dec])
                labels, centres = model.fit(points).labels_, model.cluster_centers_
                table["ID_CLUSTER"], table["SEP"] = labels, np.hypot(*(points - centres[labels]).T)
                table.write(Path(out) / path.name)
                sizes = np.bincount(labels, minlength=len(centres))
                summaries.append(Table({"N": sizes, "RA": centres[:, 0] / stretch, "DEC": centres[:, 1]}))
                summaries[-1].write(Path(out) / f"{path.stem}.summary.ecsv")
                inertias.append(getattr(model, "inertia_", 0))
            vstack(summaries).write(Path(out) / "clusters.ecsv")
            return Timed((time.perf_counter() - started) * FIELDS / count, np.mean(inertias))

    return run


def write_survey(path, rows):
    """10,000 galaxies a square degree, a third of them in clumps of 30, in a band about the equator."""
    rng, side = np.random.default_rng(0), math.sqrt(rows / 10_000)
    dtype = np.dtype([("RA", "f8"), ("DEC", "f8"), ("Z", "f4")])
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype.descr, "fortran_order": False, "shape": (rows,)})
        for _ in range(rows // _BLOCK):
            places = rng.uniform(-side / 2, side / 2, (_BLOCK, 2))
            clumped = _BLOCK // 90 * 30
            places[:clumped] = np.repeat(places[:clumped:30], 30, axis=0) + rng.normal(0, 0.003, (clumped, 2))
            np.rec.fromarrays([*places.T, rng.uniform(0.1, 1, _BLOCK)], dtype).tofile(file)


def tiled(sizes):
    def run():
        measured = {}
        for rows in sizes:
            with TemporaryDirectory() as folder:
                write_survey(path := Path(folder) / "survey.npy", rows)
                words = "--length", "10arcsec", "--min-members", 5, "--tile-size", "15deg", "--out-dir", folder
                measured[rows] = command(*CLUSTER_CLI, "mst", path, *words, "--quiet")
        return replace(measured[sizes[-1]], result={rows: (run.seconds, run.peak_mb) for rows, run in measured.items()})

    return run


def growth(measured):
    return "; ".join(
        f"{rows:.0e} rows: {seconds:.1f} s, {1e9 * seconds / (rows * math.log2(rows)):.0f} ns / (N log2 N), "
        f"largest process {megabytes:,.0f} MB"
        for rows, (seconds, megabytes) in measured.items()
    )


CASES = [
    Case(
        "1,000 fields of 1,000 galaxies, kmeans, one start",
        fields,
        partial(batch, ("kmeans", "-k", K, "--restarts", 1)),
        {"astropy + scikit-learn": partial(loop, "kmeans", FIELDS)},
        target=2,
        as_good=lambda ours, theirs: ours <= 1.01 * theirs,
    ),
    Case(
        "1,000 fields of 1,000 galaxies, flat meanshift",
        fields,
        partial(batch, ("meanshift", "--kernel", "flat", "--bandwidth", BANDWIDTH)),
        {"astropy + scikit-learn (10 fields, times 100)": partial(loop, "meanshift", 10)},
        target=20,
    ),
    Case("Tiled mst --length, 3 x 10^7 galaxies", partial(tuple, SIZES), tiled, remark=growth),
]
