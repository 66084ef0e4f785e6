"""Every command with its defaults, start to exit, on awkward catalogs: `python -m benchmarks.shapes 100000`."""

import argparse
import subprocess
import tempfile

import numpy as np
from astropy.table import Table

from benchmarks.harness import CLUSTER_CLI, TIMED_OUT, command
from cluster_cli.sky.mock import MockSettings, mock_catalog

COMMANDS = ("kmeans -k 100", "meanshift", "gmm", "mst", "gap", "fof", "find")
MOST_WIDE_ROWS = 10**6  # Ten times as many would take 12 GB.


def mock(count, rng, **settings):
    made = mock_catalog(MockSettings(galaxies=count, z_error=0.0002, **settings))
    return made.ra, made.dec, made.z


def spread(count, rng, width, height):
    return rng.uniform(10, 10 + width, count), rng.uniform(0, height, count), rng.uniform(0.05, 0.5, count)


def clumps(count, rng, members, scatter):
    centres = np.array(spread(max(count // members, 1), rng, 7, 7))
    return rng.normal(centres[:, np.arange(count) % centres.shape[1]], np.array(scatter)[:, None])


def lattice(count, rng):
    side = int(np.ceil(np.sqrt(count)))
    ra, dec = np.divmod(np.arange(count), side)
    return 10 + 5 * ra / side, 5 * dec / side, np.full(count, 0.1)


SHAPES = {
    "Mock survey": mock,
    "One huge cluster": lambda count, rng: clumps(count, rng, count, (0.1, 0.1, 0.003)),
    "Groups of ten": lambda count, rng: clumps(count, rng, 10, (0.001, 0.001, 0.0005)),
    "Uniform noise": lambda count, rng: spread(count, rng, 7, 7),
    "Thin strip": lambda count, rng: spread(count, rng, 100, 0.05),
    "Lattice": lattice,
    "100 copies of each": lambda count, rng: clumps(count, rng, 100, (0, 0, 0)),
    "300 columns": lambda count, rng: (*mock(count, rng), *rng.random((297, count), "f4")),
}


def run(options, folder, limit):
    try:
        done = command(*CLUSTER_CLI, *options.split(), "in.fits", "--overwrite", "--quiet", folder=folder, limit=limit)
    except subprocess.CalledProcessError as error:
        return f"over {limit:g} s" if error.returncode == TIMED_OUT else "refused"
    return f"{done.seconds:.1f} s, {done.peak_mb:,.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="+")
    parser.add_argument("--shape", default="", help="only the shapes whose name has this text")
    parser.add_argument("--command", action="append", help="in place of the usual ones; may be repeated")
    parser.add_argument("--limit", type=float, default=300, help="seconds to allow each run")
    arguments = parser.parse_args()
    commands = arguments.command or COMMANDS

    print(f"| Catalog | Rows | {' | '.join(f'`{options}`' for options in commands)} |")
    print("|---" * (len(commands) + 2) + "|")
    for count in arguments.rows:
        for name in filter(lambda name: arguments.shape in name, SHAPES):
            if name == "300 columns" and count > MOST_WIDE_ROWS:
                continue
            with tempfile.TemporaryDirectory() as folder:
                columns = SHAPES[name](count, np.random.default_rng(0))
                names = ["RA", "DEC", "Z", *(f"FLUX_{number}" for number in range(len(columns) - 3))]
                Table(list(columns), names=names).write(f"{folder}/in.fits")
                del columns
                cells = [run(options, folder, arguments.limit) for options in commands]
            print(f"| {name} | {count:,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
