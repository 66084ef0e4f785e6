"""Each feature on a flux-limited mock, from the shell and from Python: `python -m benchmarks.features 1000 100000`.

The shell is timed from start to exit. Python is timed for the call alone, on tables that it has already read.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy import units
from astropy.io import fits
from astropy.table import Table
from astropy_healpix import HEALPix

from benchmarks.harness import CLUSTER_CLI, TIMED_OUT, command
from cluster_cli.kernels.cache import cache_folder
from cluster_cli.sky.mock import SurveySettings, mock_survey

GALAXIES_A_SQUARE_DEGREE = 1000  # to the mock's flux limit, roughly
PATCH_ROWS, MOST_TARGETS, MOST_RANDOMS = 10**6, 1000, 10**7
WHERE = "0.02 < z < 0.6 and flags & 6 == 0 and kind in ['GALAXY', 'QSO'] and mag - 0.3 * sqrt(z) < 19.7"
SCRIPT = """
import time
from astropy.table import Table
from cluster_cli import *
tables = [Table.read(name) for name in {names}]
started = time.perf_counter()
{call}
print(time.perf_counter() - started)
"""


@dataclass(frozen=True)
class Feature:
    shell: str
    python: str  # in which `tables` are the first files that the shell is given
    n_tables: int = 1


FEATURES = {
    "`kmeans -k 100`": Feature("kmeans plain.fits -k 100", "cluster(*tables, KMeans(100))"),
    "`kmeans -k 100 --where`": Feature(
        f'kmeans lit.fits -k 100 --where "{WHERE}"', f'cluster(*tables, KMeans(100), where="{WHERE}")'
    ),
    "`fof`": Feature("fof plain.fits", "cluster(*tables, FriendsOfFriends())"),
    "`fof` with magnitudes": Feature("fof lit.fits", "cluster(*tables, FriendsOfFriends())"),
    "`fof --mask`, 8 x 10^5 pixels": Feature(
        "fof plain.fits --mask coarse.fits", "cluster(*tables, FriendsOfFriends(), mask='coarse.fits')"
    ),
    "`fof --mask`, 2 x 10^8 pixels": Feature(
        "fof plain.fits --mask fine.fits", "cluster(*tables, FriendsOfFriends(), mask='fine.fits')"
    ),
    "`fof --randoms`, ten a galaxy up to 10^7": Feature(
        "fof plain.fits --randoms randoms.fits", "cluster(*tables, FriendsOfFriends(), randoms='randoms.fits')"
    ),
    "`find --members` with magnitudes": Feature(
        "find lit.fits --members members.fits", "cluster(*tables, Finder(members=True))"
    ),
    "`measure`, up to 1,000 targets": Feature(
        "measure lit.fits --targets targets.fits", "cluster(tables[0], Measurer(targets=tables[1]))", 2
    ),
    "`match`, a cluster for ten rows": Feature("match found.fits known.fits", "match(*tables)", 2),
    "`plot --cluster 0-3`": Feature(
        "plot labelled.fits --cluster 0-3 -o portraits.pdf",
        "plot('labelled.fits', 'portraits.pdf', cluster='0-3', overwrite=True)",
        0,
    ),
}


def write_survey(folder, count):
    """Across RA 0, with holes and a few repeats. No mock is larger, so a patch is copied round the equator."""
    size, rng = min(count, PATCH_ROWS), np.random.default_rng(0)
    side = 1.1 * (size / GALAXIES_A_SQUARE_DEGREE) ** 0.5
    made = mock_survey(SurveySettings(size=(side, side), ra=0, dec=0, holes=5, repeats=0.01, seed=count))
    copies, rows = np.divmod(rng.permutation(count), min(size, len(made.ra)))
    columns = {"RA": made.ra, "DEC": made.dec, "Z": made.z, "Z_ERR": made.z_err, "MAG": made.mag, "COLOUR": made.colour}
    table = Table(columns)[rows]
    table["RA"] = (table["RA"] + side * copies) % 360
    table["FLAGS"] = rng.choice(np.array([0, 1, 2], "i2"), count, p=[0.8, 0.15, 0.05])
    table["KIND"] = rng.choice([b"GALAXY", b"QSO", b"STAR"], count, p=[0.9, 0.05, 0.05])
    table.write(folder / "lit.fits")
    table["RA", "DEC", "Z"].write(folder / "plain.fits")
    centrals = np.flatnonzero(made.is_central[rows] & (made.truth[rows] >= 0))
    richest = centrals[np.argsort(made.truth[rows[centrals]])][: min(count // 100, MOST_TARGETS)]
    table["RA", "DEC", "Z"][richest].write(folder / "targets.fits")


def write_lists(folder, count):
    """Of clusters where galaxies are. A fifth of each list is not in the other."""
    rng, places = np.random.default_rng(0), Table.read(folder / "plain.fits")[: count // 8]
    for name, rows in (("found", slice(count // 10)), ("known", slice(-count // 10, None))):
        listed = places[rows].copy()
        listed["DEC"] += rng.normal(0, 0.003, len(listed))
        listed["RICHNESS"] = 10 + 10 * rng.pareto(2, len(listed))
        listed.write(folder / f"{name}.fits")


def write_randoms(folder, count):
    """Over the coarse pixels that hold galaxies."""
    rng, galaxies = np.random.default_rng(0), Table.read(folder / "plain.fits")
    grid, size = HEALPix(256, "nested"), min(10 * count, MOST_RANDOMS)
    pixels = np.unique(grid.lonlat_to_healpix(*(np.asarray(galaxies[name]) * units.deg for name in ("RA", "DEC"))))
    ra, dec = grid.healpix_to_lonlat(rng.choice(pixels, size), *rng.random((2, size)))
    Table({"RA": ra.deg, "DEC": dec.deg}).write(folder / "randoms.fits")


def write_mask(path, nside):
    """As healpy writes a full map. Half of the pixels have a share of their own, so that it cannot be compressed."""
    shares = np.minimum(np.random.default_rng(0).random(12 * nside**2, "f4") + 0.5, 1).reshape(-1, 1024)
    fits.table_to_hdu(Table({"T": shares}, meta={"NSIDE": nside, "ORDERING": "RING"}, copy=False)).writeto(path)


def make(name, folder, count):
    """An input, unless it is there."""
    if (folder / name).exists():
        return
    if name in ("coarse.fits", "fine.fits"):
        write_mask(folder / name, 256 if name == "coarse.fits" else 4096)
    elif name in ("found.fits", "known.fits"):
        write_lists(folder, count)
    elif name == "randoms.fits":
        write_randoms(folder, count)
    elif name == "labelled.fits":
        command(*CLUSTER_CLI, "fof", "lit.fits", "-o", name, "--quiet", folder=folder)
    elif name == "lit.fits":
        write_survey(folder, count)


def run(words, folder, limit, times_itself=False):
    """Again, if it had to compile."""
    cached = set(cache_folder().iterdir())
    try:
        done = command(*words, folder=folder, limit=limit)
    except subprocess.CalledProcessError as error:
        return f"over {limit:g} s" if error.returncode == TIMED_OUT else f"failed: {error.stderr.splitlines()[-2]}"
    if set(cache_folder().iterdir()) != cached:
        return run(words, folder, limit, times_itself)
    return f"{float(done.result) if times_itself else done.seconds:.1f} s, {done.peak_mb:,.0f} MB"


def timings(feature, folder, count, limit):
    words = shlex.split(feature.shell)
    files = [word for word in words if word.endswith(".fits")]
    for name in ("lit.fits", *files):
        make(name, folder, count)
    script = SCRIPT.format(names=files[: feature.n_tables], call=feature.python)
    yield run([*CLUSTER_CLI, *words, "--overwrite", "--quiet"], folder, limit)
    yield run([sys.executable, "-c", script], folder, limit, times_itself=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--only", action="append", help="the features whose name has this text; may be repeated")
    parser.add_argument("--keep", type=Path, help="a folder in which inputs are kept for the next run")
    parser.add_argument("--limit", type=float, default=300, help="seconds to allow each run")
    arguments = parser.parse_args()

    print("| Work | Rows | Shell | Python |\n|---|---|---|---|")
    for count in arguments.rows:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(arguments.keep or scratch, str(count))
            folder.mkdir(parents=True, exist_ok=True)
            for name, feature in FEATURES.items():
                if any(text in name for text in arguments.only or [""]):
                    cells = timings(feature, folder, count, arguments.limit)
                    print(f"| {name} | {count:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
