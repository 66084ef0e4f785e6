"""What surrounds the methods, on mock surveys: the summary, the other commands and the Python entry point."""

import json
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks import harness
from benchmarks.harness import CLUSTER_CLI, Case

SIZES = {"10^3": 10**3, "10^5": 10**5, "10^7": 10**7}
MOST_FOR_SLOW = 10**5  # `compare`, and the peers that would take minutes
K = 20

READ = "import json\nfrom astropy.table import Table\ntable = Table.read('mock.mst.fits', memmap=True)\n"
ASTROPY_INFO = """
ranges = {f"{name.lower()}_range": [table[name].min(), table[name].max()] for name in ("RA", "DEC", "Z")}
print(json.dumps({"n_rows": len(table), **ranges}))
"""
SKLEARN_SCORES = """
from sklearn.metrics import adjusted_mutual_info_score as ami, adjusted_rand_score as ari
pair = table["TRUE_ID"], table["ID_CLUSTER"]
print(json.dumps({"ari": ari(*pair), "ami": ami(*pair)}))
"""
SCATTER = """
from matplotlib.figure import Figure
figure = Figure()
figure.add_subplot().scatter(table["RA"], table["DEC"], s=1, c=table["ID_CLUSTER"] % 10, cmap="tab10")
figure.savefig("figure.png", dpi=150)
"""


# Whole processes, start to exit


def process(words, look, folder):
    """The result is the JSON that it prints, or what `look` makes of the files that it leaves."""

    def run():
        done = harness.command(*words, folder=folder)
        return replace(done, result=look(folder) if look else json.loads(done.result))

    return run


def ours(line):
    return [*CLUSTER_CLI, *line.split()]


def command(line, look=None):
    return partial(process, ours(line), look)


def script(code, look=None):
    return partial(process, [sys.executable, "-c", READ + code], look)


def rows_made(rows, folder):
    from astropy.io import fits

    if (made := fits.getval(folder / "again.fits", "NAXIS2", 1)) != rows:
        raise RuntimeError(f"mock made {made:,} rows of {rows:,}")


def coloured_pixels(folder):
    from matplotlib.image import imread

    count = int(np.count_nonzero(np.ptp(imread(folder / "figure.png")[..., :3], axis=-1) > 0.2))
    if not count:
        raise RuntimeError("the figure shows no cluster")
    return count


def same_overview(facts, peer):
    return peer.items() <= facts.items()


def same_scores(scores, peer):
    return all(abs(scores[name] - peer[name]) < 1e-8 for name in peer)


def methods_share(facts):
    if failed := [entry["method"] for entry in facts["methods"] if "error" in entry]:
        raise RuntimeError(f"compare did not run {', '.join(failed)}")
    return f"the methods take {sum(entry['seconds'] for entry in facts['methods']):.1f} s of it"


# Within a process


def galaxies(folder):
    from astropy.io import fits

    data = fits.getdata(folder / "mock.fits", memmap=False)
    return {name: data[name].astype(data[name].dtype.newbyteorder("=")) for name in ("RA", "DEC", "Z", "TRUE_ID")}


def our_summary(columns):
    from cluster_cli.methods.clustering import Clustering
    from cluster_cli.report.summary import summarise
    from cluster_cli.report.view import by_name
    from cluster_cli.sky.field import SkyField

    field = SkyField.of(columns["RA"], columns["DEC"], columns["Z"])
    return lambda: by_name(summarise(field, Clustering(columns["TRUE_ID"])).columns)


def pandas_summary(columns):
    """Sizes, centres, radii and plain redshift statistics, with no shapes, interlopers or flags."""
    import pandas as pd

    ra, dec, axes = np.radians(columns["RA"]), np.radians(columns["DEC"]), ["x", "y", "z"]
    frame = pd.DataFrame({**columns, "x": np.cos(dec) * np.cos(ra), "y": np.cos(dec) * np.sin(ra), "z": np.sin(dec)})

    def run():
        members = frame[frame["TRUE_ID"] >= 0]
        centres = members.groupby("TRUE_ID")[axes].mean().to_numpy()
        centres = centres / np.linalg.norm(centres, axis=1, keepdims=True)
        chords = np.linalg.norm(members[axes].to_numpy() - centres[members["TRUE_ID"]], axis=1)
        groups = members.assign(SEP=np.degrees(2 * np.arcsin(chords / 2))).groupby("TRUE_ID")
        radii = {"R50": ("SEP", "median"), "R_MAX": ("SEP", "max")}
        return groups.agg(N=("SEP", "size"), **radii, Z=("Z", "median"), Z_SCATTER=("Z", "std"))

    return run


def same_summary(summary, peer):
    return all(np.allclose(summary[name], peer[name], rtol=1e-9, atol=0) for name in ("N", "R50", "R_MAX"))


def our_kmeans(columns):
    from cluster_cli import KMeans, cluster

    return lambda: cluster(columns, KMeans(K)).statistics["inertia"]


def sklearn_kmeans(columns):
    from astropy.table import Table
    from sklearn.cluster import KMeans

    def run():
        table, ra, dec = Table(columns), columns["RA"], columns["DEC"]
        points = np.column_stack([(ra - ra.mean()) * np.cos(np.radians(dec.mean())), dec - dec.mean()])
        model = KMeans(K, n_init=10, random_state=0).fit(points)
        table["ID_CLUSTER"] = model.labels_
        table.group_by("ID_CLUSTER").groups.aggregate(np.mean)
        return model.inertia_

    return run


def as_tight(inertia, peer):
    return inertia <= 1.01 * peer


def cases_of(size, rows, folder):
    files, in_memory = partial(Path, folder), partial(galaxies, folder)

    def slow(peers):
        return peers if rows <= MOST_FOR_SLOW else {}

    making = command(f"mock again.fits -n {rows} --overwrite -q", partial(rows_made, rows))
    yield Case(f"`mock`, {size} rows", files, making)
    info, peers = command("info mock.mst.fits --json"), {"astropy script": script(ASTROPY_INFO)}
    yield Case(f"`info`, {size} rows", files, info, peers, as_good=same_overview)
    score, peers = command("score mock.mst.fits --json"), slow({"scikit-learn script": script(SKLEARN_SCORES)})
    yield Case(f"`score`, {size} rows", files, score, peers, as_good=same_scores)
    plot = command("plot mock.mst.fits -o figure.png --overwrite -q", coloured_pixels)
    yield Case(f"`plot`, {size} rows", files, plot, slow({"one scatter plot": script(SCATTER, coloured_pixels)}))
    yield Case(f"The summary, {size} rows", in_memory, our_summary, {"pandas": pandas_summary}, as_good=same_summary)
    peers = slow({"astropy + scikit-learn": sklearn_kmeans})
    yield Case(f"`cluster(arrays, KMeans({K}))`, {size} rows", in_memory, our_kmeans, peers, as_good=as_tight)
    if rows <= MOST_FOR_SLOW:
        compare = command("compare mock.fits --truth TRUE_ID --overwrite --json -q")
        yield Case(f"`compare`, {size} rows", files, compare, remark=methods_share)


def cases():
    """Each size's files are made once, and here, so that making them counts in no contender's memory."""
    for size, rows in SIZES.items():
        with TemporaryDirectory() as folder:
            harness.command(*ours(f"mock mock.fits -n {rows} --z-err 0.0002 -q"), folder=folder)
            harness.command(*ours("mst mock.fits --length 20arcsec --min-members 10 -q"), folder=folder)
            yield from cases_of(size, rows, Path(folder))


CASES = cases()
