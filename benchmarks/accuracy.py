"""How right `find` is: python -m benchmarks.accuracy [PART...]"""

import sys
from functools import partial

from benchmarks.accuracy_flaws import print_errors, print_flaws, print_window
from benchmarks.accuracy_measure import print_measure
from benchmarks.accuracy_peers import print_false_clusters, print_targets, print_variations
from benchmarks.accuracy_real import print_real
from benchmarks.accuracy_unseen import print_unseen
from benchmarks.harness import Skipped
from benchmarks.sweep import print_sweep

PARTS = {
    "peers": print_targets,
    "mocks": print_variations,
    "false": print_false_clusters,
    "real": print_real,
    "flaws": print_flaws,
    "window": print_window,
    "errors": print_errors,
    "measure": print_measure,
    "sweep": partial(print_sweep, first_seed=1000),  # Lower seeds are for mending the model.
    "unseen": print_unseen,
}
USUAL_PARTS = [name for name in PARTS if name != "unseen"]  # What is looked at after every change is no longer unseen.


def main(names: list[str]) -> None:
    if unknown := [name for name in names if name not in PARTS]:
        sys.exit(f"No part is named {unknown[0]}; choose from {', '.join(PARTS)}")
    for name in names or USUAL_PARTS:
        try:
            PARTS[name]()
        except Skipped as reason:
            print(f"\nSkipped {name}: {reason}")


if __name__ == "__main__":
    main(sys.argv[1:])
