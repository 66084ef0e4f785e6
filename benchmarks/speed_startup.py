"""Start-up, which is most of a run on 1,000 galaxies. `speed_commands.py` has more of `kmeans` and `find`."""

import sys
from functools import partial

from benchmarks.harness import Case, command
from benchmarks.scripts import COMMAND, FirstRun, Ours, mock, sklearn

DBSCAN = sklearn("cluster", "DBSCAN", "eps=0.02, min_samples=1")
RIVALS = {
    "meanshift --kernel flat --bandwidth 0.05": sklearn("cluster", "MeanShift", "bandwidth=0.05, bin_seeding=True"),
    "gmm -k 20 --model VVV": sklearn("mixture", "GaussianMixture", "20"),
    "mst --length 0.02": DBSCAN,
    "fof --area 0.4": DBSCAN,
    "gap --k-max 10 --references 5 --reference box": sklearn("cluster", "KMeans", "10, n_init=50"),
    "find": sklearn("cluster", "HDBSCAN", "min_cluster_size=10, copy=True"),
}
field = partial(mock, 1000)


def process(words, _):
    return partial(command, *words)


CASES = [
    *(
        Case(f"Whole command: `{options}`", field, Ours(options=options), {"script": script}, target=2)
        for options, script in RIVALS.items()
    ),
    Case(
        "`--help`",
        field,
        partial(process, [COMMAND, "--help"]),
        {"`import click`": partial(process, [sys.executable, "-c", "import click"])},
        target=0.5,
    ),
    *(
        Case(f"First run on an empty cache: `{options}`", field, FirstRun(options=options))
        for options in ("meanshift", "gmm", "mst", "gap", "fof")
    ),
]
